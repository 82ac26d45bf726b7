// Signs in with a token, or with the code of a link.
import { call, messageOf, sessionPath, setSession } from "./api.js";
import { h } from "./dom.js";
import { copyable, field, form, heading } from "./widgets.js";

/** @param {Visit} visit */
export async function show({ root, query }) {
  const mistake = h("p", { class: "mistake", role: "alert" });
  /** @param {API["SignInRequest"]} request */
  async function signIn(request) {
    try {
      setSession(await call("POST", sessionPath, request));
    } catch (error) {
      mistake.textContent = messageOf(error);
      return false;
    }
    if (location.hash.startsWith("#/sign-in")) history.replaceState(null, "", "#/jobs");
    return dispatchEvent(new Event("hashchange"));
  }
  const code = query.get("code");
  if (code) {
    history.replaceState(null, "", "#/sign-in");
    const signedIn = await signIn({ code });
    if (signedIn) return;
  }
  root.append(h("section", { class: "sign-in" }, heading("Sign in"),
    h("p", {}, "This command prints a link that signs you in:"), copyable("candor console"),
    form("stack", ({ token }) => signIn({ token }),
      field("Or paste a token", h("input", { name: "token", type: "password", required: true, maxlength: 16384, autocomplete: "off" })),
      mistake, h("button", { class: "primary" }, "Sign in"))));
}

// Signs in with a token, or with the code of a link.
import { call, messageOf, otherTabs, sessionPath, setSession } from "./api.js";
import { h } from "./dom.js";
import { copyable, field, form, heading } from "./widgets.js";

// A sign-in link may be opened in another tab, so the page that was asked for is noted where all tabs find it.
const wantedKey = "wanted page";
const wantedLifetime = 60 * 60_000;

const isSignInURL = () => location.hash.startsWith("#/sign-in");

function noteWantedPage() {
  if (!isSignInURL()) localStorage.setItem(wantedKey, JSON.stringify({ hash: location.hash, time: Date.now() }));
}

function takeWantedPage() {
  /** @type {{hash?: string, time?: number}} */
  const { hash, time = 0 } = JSON.parse(localStorage.getItem(wantedKey) ?? "{}");
  localStorage.removeItem(wantedKey);
  return hash && Date.now() - time < wantedLifetime ? hash : "#/jobs";
}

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
    otherTabs.postMessage(null);
    const wanted = takeWantedPage();
    if (isSignInURL()) history.replaceState(null, "", wanted);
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
  noteWantedPage();
}

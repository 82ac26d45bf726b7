// The entry point. It finds out who is signed in, and shows the page that the URL names.
import { call, callerKey, connection, get, may, otherTabs, session, sessionPath, setSession } from "./api.js";
import { notify, report } from "./dialogs.js";
import { h, patch } from "./dom.js";
import { live, refresh } from "./live.js";
import { ignoreRepeatedPresses } from "./presses.js";
import { button, empty, heading, muted } from "./widgets.js";

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** Each page's code loads when it is first needed. @param {string[]} path @returns {Promise<{show: (visit: Visit) => unknown}>} */
async function pageFor([first, ...rest]) {
  if (first === "sign-in") return import("./signin.js");
  if (first === "jobs" && rest.length === 0) return import("./jobs.js");
  if (first === "jobs" && rest.length === 3) return import("./job.js");
  if (first === "jobs" && rest.length === 4) return import("./task.js");
  if (first === "new") return import("./newjob.js");
  if (first === "cluster") return import("./cluster.js");
  if (first === "nodes" && rest.length === 1) return import("./node.js");
  if (first === "usage") return import("./usage.js");
  if (first === "access") return import("./access.js");
  if (first === "api") return import("./reference.js");
  return { show: ({ root }) => root.append(heading("No such page"), empty(h("a", { href: "#/jobs" }, "See all jobs"))) };
}

const themes = ["auto", "light", "dark"];
const page = document.documentElement;
page.dataset.theme = localStorage.getItem("theme") ?? "auto";

/** @param {string} current */
function showHeader(current) {
  const nextTheme = () => {
    page.dataset.theme = themes[(themes.indexOf(page.dataset.theme ?? "") + 1) % themes.length];
    localStorage.setItem("theme", page.dataset.theme);
    showHeader(current);
    refresh();
  };
  const signOut = async () => {
    if (!(await report(call("DELETE", sessionPath), "Signed out."))) return;
    otherTabs.postMessage(null);
    history.replaceState(null, "", "#/jobs"); // Whoever signs in next is not led to this user's page.
    sessionIsKnown = false; // With --no-auth, signing out leaves the admin's session, so ask the server again.
    setSession({ operations: [] });
    route();
  };
  const links = { jobs: "Jobs", new: may("createJob") && "New job", cluster: "Cluster", usage: "Usage", access: may("listTokens") && "Access", api: "API" };
  const who = session.caller;
  patch(element("top"),
    button("Skip to the page", () => element("page").focus(), "skip"),
    h("a", { class: "brand", href: "#/jobs" }, h("img", { src: new URL("icon.svg", import.meta.url).href, alt: "" }), "Candor"),
    who && h("nav", { "aria-label": "Pages" },
      Object.entries(links).map(([name, text]) => text && h("a", { href: `#/${name}`, "aria-current": name === current && "page" }, text))),
    h("div", { class: "actions" },
      who && muted(`${who.user} · ${who.role}${who.project ? ` of ${who.project}` : ""}`),
      h("button", { type: "button", class: "quiet", "data-repeatable": true, onclick: nextTheme }, `Theme: ${page.dataset.theme}`),
      may("signOut") && button("Sign out", signOut, "quiet")));
}

/** @param {string} part */
function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

let visit = new AbortController();
let sessionIsKnown = false;

function route() {
  visit.abort();
  visit = new AbortController();
  document.querySelector("dialog")?.close();
  const [, place, search] = /^#?\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  const path = (place || "jobs").split("/").map(decoded);
  const { signal } = visit;
  const root = h("div");
  element("page").replaceChildren(root);
  element("page").focus({ preventScroll: true });
  scrollTo(0, 0);
  live({ root, signal }, async () => {
    if (!sessionIsKnown) {
      // The page's script is fetched at the same time. If that fails, the error is handled below.
      const [current] = await Promise.all([get(sessionPath, signal), pageFor(path).catch(() => {})]);
      setSession(current);
      sessionIsKnown = true;
    }
    showHeader(path[0] === "nodes" ? "cluster" : path[0]);
    const code = await pageFor(session.caller ? path : ["sign-in"]).catch(() => reloadWhenBack(signal));
    if (!signal.aborted) await code?.show({ root, path: path.slice(1), query: new URLSearchParams(search), signal });
    return "done";
  });
}

/**
 * Reloads the page if the server answers. Only a reload makes a browser retry a module that failed to load.
 * @param {AbortSignal} signal
 */
async function reloadWhenBack(signal) {
  await get(sessionPath, signal);
  location.reload();
}

/** Shows the page anew if the cookie no longer stands for the user in the header. */
async function followSession() {
  /** @type {API["Session"] | undefined} */
  const current = await get(sessionPath, visit.signal).catch(() => undefined); // The next refusal brings another try.
  if (!current || callerKey(current) === callerKey()) return;
  setSession(current);
  notify(current.caller ? `This browser is now signed in as ${current.caller.user}.` : "Your session has ended.");
  route();
}

connection.addEventListener("lost", () => patch(element("connection"), h("p", {}, "The connection to the server is lost. What you see may be old. Trying again…")));
connection.addEventListener("found", () => patch(element("connection")));
connection.addEventListener("session-changed", followSession);
otherTabs.addEventListener("message", followSession);
ignoreRepeatedPresses();
addEventListener("hashchange", route);
route();

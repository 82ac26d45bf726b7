// Keeps pages current by polling, which holds no connection and needs no resuming.
import { isTransient, messageOf } from "./api.js";
import { h } from "./dom.js";

/** A slow server is asked less often: a page waits this many times as long as the last answer took. */
const pauseFactor = 20;
const maxPause = 15_000;

const wakers = new EventTarget();

/** Makes every live part of the page poll again now. */
export const refresh = () => wakers.dispatchEvent(new Event("wake"));

document.addEventListener("visibilitychange", () => {
  if (!document.hidden) refresh();
});
addEventListener("online", refresh);

/**
 * Runs a step repeatedly until it returns "done". If it returns "more", the next run starts at once.
 * A hidden tab does not poll. An error that will not pass replaces the root's content.
 * @param {{root: HTMLElement, signal: AbortSignal}} visit @param {(woken: boolean) => Promise<"done" | "more" | void>} step
 */
export async function live({ root, signal }, step, interval = 2000) {
  let woken = true;
  let endPause = () => {};
  const wake = () => {
    woken = true;
    endPause();
  };
  wakers.addEventListener("wake", wake, { signal });
  signal.addEventListener("abort", wake);
  while (!signal.aborted) {
    const began = performance.now();
    const wasWoken = woken;
    let pause = interval;
    woken = false;
    try {
      const result = wasWoken || !document.hidden ? await step(wasWoken) : undefined;
      if (result === "done") return;
      if (result === "more") continue;
      if (!wasWoken) pause = Math.min(Math.max(interval, pauseFactor * (performance.now() - began)), maxPause);
    } catch (error) {
      if (signal.aborted) return;
      if (!isTransient(error)) return showRefusal(root, error);
    }
    if (woken) continue;
    await new Promise((resolve) => {
      endPause = () => resolve(null);
      setTimeout(endPause, pause);
    });
  }
}

/** @param {HTMLElement} root @param {unknown} error */
function showRefusal(root, error) {
  root.replaceChildren(h("div", { class: "empty", role: "alert" }, h("p", {}, messageOf(error)), h("a", { href: "#/jobs" }, "See all jobs")));
  if (error instanceof TypeError) throw error; // This is a bug in the page, so let the browser report it.
}

// Questions before a change, and notices after it.
import { messageOf } from "./api.js";
import { h } from "./dom.js";
import { refresh } from "./live.js";

/** @param {string} text */
export function notify(text, failed = false) {
  /** @type {HTMLElement} */
  const notice = h("div", { class: failed ? "toast bad" : "toast" }, h("span", {}, text), h("button", { onclick: () => notice.remove() }, "Close"));
  document.getElementById("notices")?.replaceChildren(notice);
  if (!failed) setTimeout(() => notice.remove(), 5000);
}

/**
 * Asks for confirmation. It resolves to the values of any fields, or to null if the user declines.
 * @param {string} question @param {string} yes @param {Content[]} content @returns {Promise<FormData | null>}
 */
export function ask(question, yes, ...content) {
  if (document.querySelector("dialog[open]")) return Promise.resolve(null);
  /** @type {HTMLFormElement} */
  const form = h("form", {}, h("h2", { id: "question" }, question), content,
    h("div", { class: "actions" }, h("button", { type: "button", onclick: () => dialog.close() }, "Go back"), h("button", { class: "primary" }, yes)));
  const dialog = h("dialog", { "aria-labelledby": "question" }, form);
  form.onsubmit = (event) => {
    event.preventDefault();
    dialog.close("yes");
  };
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes" ? new FormData(form) : null);
    };
  });
}

/**
 * Shows how a change went, and resolves to whether it succeeded.
 * @template T @param {Promise<T>} change @param {string | ((answer: T) => string)} done
 */
export async function report(change, done) {
  try {
    const answer = await change;
    notify(typeof done === "string" ? done : done(answer));
    return true;
  } catch (error) {
    notify(messageOf(error), true);
    return false;
  } finally {
    refresh();
  }
}

// Keeps a user's unsubmitted job in the browser.
import { session } from "./api.js";
import { notify } from "./dialogs.js";
import { blankFile } from "./examples.js";

/**
 * @typedef {object} Draft
 * @property {Record<string, string>} name The job's id, project and location.
 * @property {string} file The file as it last was in the editor.
 * @property {Record<string, string>} changes What has been typed in the form since.
 * @property {boolean} [inEditor]
 * @property {boolean} [isEdited] Whether the file holds the user's own work.
 * @property {string} [original] The id of the job that this is a clone of.
 * @property {string} [warning] How a clone differs from its original.
 * @property {{id: string, job: string}} [request] A submission that has had no answer.
 */

const maxReplaced = 10;

/** @returns {Draft} */
export const blankDraft = () => ({ name: { id: "", project: session.caller?.project || "default", location: "local" }, file: blankFile, changes: {} });

/** Browsers offer crypto.randomUUID only over HTTPS. */
function randomUUID() {
  const digits = [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  return digits.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

/**
 * The signed-in user's draft, and those that it has replaced. Each tab has its own copy, so that
 * two tabs do not overwrite each other. A new tab begins with the one that was saved last.
 */
export class Drafts {
  #key = `drafts of ${session.caller?.user}`;
  #saved;
  current = blankDraft();
  /** @type {Draft[]} */
  replaced = [];

  constructor() {
    Object.assign(this, JSON.parse(sessionStorage.getItem(this.#key) ?? localStorage.getItem(this.#key) ?? "{}"));
    this.#saved = JSON.stringify(this);
  }

  save() {
    const text = JSON.stringify(this);
    if (text === this.#saved) return;
    try {
      sessionStorage.setItem(this.#key, text);
      // A clone may hold a job's environment. Until it is edited, nothing is lost if it goes with the tab.
      const { original, isEdited, changes } = this.current;
      const isPlainClone = original && !isEdited && Object.keys(changes).length === 0;
      if (!isPlainClone) localStorage.setItem(this.#key, text);
      this.#saved = text;
    } catch {
      notify("The browser has no room for this draft, so copy it before you leave the page.", true);
    }
  }

  /** Sets the current draft aside, unless nothing of the user's would be lost with it. @param {Draft} next */
  replace(next) {
    const { isEdited, request, name } = this.current;
    const losesName = name.id !== "" && name.id !== next.name.id;
    if (isEdited || request || losesName) this.replaced = [this.current, ...this.replaced].slice(0, maxReplaced);
    this.current = next;
    this.save();
  }

  /** Brings back the draft that was replaced last. The current one goes to the end of the line. */
  restore() {
    const [latest, ...older] = this.replaced;
    this.replaced = [];
    this.replace(latest);
    this.replaced.unshift(...older);
    this.save();
  }

  discardReplaced() {
    this.replaced.shift();
    this.save();
  }

  /** The same job gets the same id until it has had an answer, so that a repeat makes no second job. @param {string} job */
  requestId(job) {
    if (this.current.request?.job !== job) this.current.request = { id: randomUUID(), job };
    this.save();
    return this.current.request.id;
  }

  /** Forgets a draft that has become a job. */
  finish() {
    this.current = blankDraft();
    this.save();
  }
}

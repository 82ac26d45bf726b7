// The parts that pages share.
import { pathOf } from "./api.js";
import { notify } from "./dialogs.js";
import { h } from "./dom.js";
import { ago, moment, number, phrase } from "./format.js";

/** Each tone has a mark of its own, so that no state is told by colour alone. */
const marks = { good: "✓", bad: "✕", busy: "▸", wait: "◔", idle: "–" };

/** @typedef {keyof typeof marks} Tone */

/** @type {Record<string, Tone>} */
const tones = {
  SUCCEEDED: "good", READY: "good", HEALTHY: "good", UP: "good",
  FAILED: "bad", LOST: "bad", NOT_RESPONDING: "bad", UNHEALTHY: "bad",
  RUNNING: "busy", SCHEDULED: "busy", ASSIGNED: "busy", SETTING_UP: "busy",
  QUEUED: "wait", PENDING: "wait", DRAINING: "wait", DRAINED: "wait", ORDERED: "wait", SET_ASIDE: "wait",
};

/** @param {string} state */
export const toneOf = (state) => tones[state] ?? "idle";

/** @param {string} state */
export const badge = (state, text = phrase(state), tone = toneOf(state)) =>
  h("span", { class: `badge ${tone}` }, h("span", { "aria-hidden": "true" }, marks[tone]), text);

/** @param {Content[]} content */
export const muted = (...content) => h("span", { class: "muted" }, content);

/** @param {string} time */
export const when = (time) => h("time", { datetime: time, title: moment(time) }, ago(time));

/** @param {string} text @param {() => unknown} onclick */
export const button = (text, onclick, kind = "") => h("button", { type: "button", class: kind, onclick }, text);

/** @param {string} name a job's full name */
export const jobHref = (name) => `#/jobs/${name.split("/").filter((_, i) => i % 2).join("/")}`;

/** @param {string} name a job's full name */
export const idOf = (name) => name.slice(name.lastIndexOf("/") + 1);

/** @param {string} name a job's full name */
export const jobLink = (name) => h("a", { href: jobHref(name) }, idOf(name));

/** @param {string} name */
export const nodeLink = (name) => h("a", { href: `#/nodes/${pathOf(name)}` }, name);

/** @param {Content} title @param {Content[]} content */
export const section = (title, ...content) => h("section", {}, h("h2", {}, title), content);

/** @param {Content[]} content */
export const empty = (...content) => h("p", { class: "empty" }, content);

/** @param {string} title @param {Content} [beside] @param {Content} [actions] */
export function heading(title, beside, actions) {
  document.title = `${title} · Candor`;
  return h("div", { class: "heading" }, h("h1", {}, title), beside, h("div", { class: "actions" }, actions));
}

/** Leaves out the facts that have no value. @param {Record<string, Content>} values */
export const facts = (values) =>
  h("dl", { class: "facts" }, Object.entries(values).map(([name, value]) => (value || value === 0) && h("div", {}, h("dt", {}, name), h("dd", {}, value))));

/**
 * A table whose rows become cards on a phone.
 * @template T @param {T[]} rows @param {Record<string, (row: T) => Content>} columns
 * @param {{key?: (row: T) => string | number, heads?: Record<string, Content>, kind?: string}} options
 */
export function table(rows, columns, { key, heads = {}, kind } = {}) {
  const entries = Object.entries(columns);
  return h("table", { class: kind },
    h("thead", {}, h("tr", {}, entries.map(([name]) => h("th", { scope: "col" }, heads[name] ?? name)))),
    h("tbody", {}, rows.map((row) => h("tr", { "data-key": key?.(row) }, entries.map(([name, cell]) => h("td", { "data-label": name }, cell(row)))))));
}

/** A bar of parts, with the same in words. @param {[number, string][]} parts amounts with their classes @param {number} whole @param {Content} words */
export const meter = (parts, whole, words) =>
  h("div", { class: "meter" },
    h("div", { class: "bar", "aria-hidden": "true" }, parts.map(([amount, kind]) => amount > 0 && h("i", { class: kind, style: `width:${(100 * amount) / (whole || amount)}%` }))),
    h("small", {}, words));

/** @param {API["JobSummary"]} job */
export const isCancelled = ({ state }) => state === "CANCELLED" || state === "CANCELLATION_IN_PROGRESS";

/** @param {API["TaskCounts"]} counts */
export function taskBar(counts) {
  const tasks = { ...counts, failed: counts.failed - counts.cancelled }; // Google's API counts a cancelled task as failed.
  const states = /** @type {const} */ (["succeeded", "failed", "cancelled", "running", "assigned", "unexecuted", "pending"]).filter((state) => tasks[state]);
  const total = states.reduce((sum, state) => sum + tasks[state], 0);
  return meter(states.map((state) => [tasks[state], state === "pending" ? "" : toneOf(state.toUpperCase())]), total,
    states.map((state) => `${number(tasks[state])} ${state}`).join(", "));
}

/** Text to copy. @param {string} text @param {Content} [action] */
export function copyable(text, action) {
  const code = h("code", {}, text);
  /** @param {Event} event */
  const onclick = async ({ target }) => {
    try {
      await navigator.clipboard.writeText(text);
      notify("Copied.");
    } catch { // Browsers offer no clipboard over plain HTTP.
      getSelection()?.selectAllChildren(/** @type {Element} */ (target).previousSibling ?? code);
      notify("Selected: copy it with your keyboard or menu.");
    }
  };
  return h("div", { class: "copyable" }, code, h("button", { type: "button", onclick }, "Copy"), action);
}

/** @param {string} label @param {Content} control @param {Content} [below] */
export const field = (label, control, below) => h("label", { class: "field" }, h("span", {}, label), control, below);

/** @param {string} name @param {Record<string, string>} options texts by value @param {string | null} [chosen] */
export const select = (name, options, chosen) =>
  h("select", { name }, Object.entries(options).map(([value, text]) => h("option", { value, selected: value === chosen }, text)));

/** @param {HTMLFormElement} form @returns {Record<string, string>} */
export const valuesOf = (form) => Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value).trim()]));

/** A form that stays on its page. @param {string} kind @param {(values: Record<string, string>) => unknown} submit @param {Content[]} content */
export function form(kind, submit, ...content) {
  const element = h("form", { class: kind }, content);
  element.onsubmit = (event) => {
    event.preventDefault();
    submit(valuesOf(element));
  };
  return element;
}

/** @param {API["StatusEvent"][]} events */
export const eventTable = (events) =>
  table(events, { Time: (e) => e.eventTime && h("time", {}, moment(e.eventTime)), Event: (e) => e.description }, { kind: "events" });

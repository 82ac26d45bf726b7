// A task's log. It keeps only one page and a bounded number of lines in memory, however large the log is.
import { get, queryOf } from "./api.js";
import { h, patch } from "./dom.js";
import { plural, size } from "./format.js";
import { live } from "./live.js";
import { Lines, plainText } from "./loglines.js";
import { field, form, section } from "./widgets.js";

const maxLines = 2000;
const maxLineLength = 2000;

/** @typedef {import("./loglines.js").Line} Line */

/** Matches a text as it is written, in any letter case. @param {string} text */
const patternOf = (text) => new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "iu");

/** @param {Line} line @param {RegExp} [sought] */
function lineOf(line, sought) {
  const { stream, attempt } = line;
  const plain = plainText(line);
  const whole = sought ? plain : plain.slice(plain.lastIndexOf("\r") + 1); // Show only the last state of a progress bar.
  const match = sought?.exec(whole);
  const from = match && match.index > maxLineLength / 2 ? match.index - 100 : 0;
  const end = Math.min(whole.length, from + maxLineLength);
  const shown = match ? [whole.slice(from, match.index), h("mark", {}, match[0]), whole.slice(match.index + match[0].length, end)] : whole.slice(0, end);
  const tag = [attempt > 0 && `attempt ${attempt}`, stream !== "stdout" && stream].filter(Boolean).join(" ");
  return h("div", { class: stream, "data-tag": tag || undefined }, from > 0 && "…", shown, end < whole.length && "…");
}

/** @param {string} base the job's path @param {string} task @param {string | null} attempt null for all @param {AbortSignal} visiting */
export function logViewer(base, task, attempt, visiting) {
  const file = `${base}/tasks/${task}/log`;
  const ofAttempt = attempt ? `?${queryOf({ attempt })}` : "";
  const follow = h("input", { type: "checkbox", checked: true });
  const status = h("small", { class: "muted" });
  const view = h("div", { class: "log", tabindex: 0, role: "log", "aria-live": "off", "aria-label": "Output" });
  const toEnd = () => follow.checked && view.scrollTo(0, view.scrollHeight);
  let reading = new AbortController();
  let lastTop = 0;
  let lastSought = "";
  follow.onchange = toEnd;
  view.onscroll = () => {
    if (view.scrollTop < lastTop && view.scrollHeight - view.scrollTop - view.clientHeight > 40) follow.checked = false;
    lastTop = view.scrollTop;
  };

  /** Follows the log from its last page, or searches all of it. @param {string} text */
  function read(text) {
    reading.abort();
    reading = new AbortController();
    lastSought = text;
    const sought = text ? patternOf(text) : undefined;
    const signal = AbortSignal.any([visiting, reading.signal]);
    const lines = new Lines();
    const ended = h("div");
    const unfinished = h("div");
    /** @param {Line} line */
    const matches = (line) => !sought || sought.test(plainText(line));
    /** @type {Line[]} */
    let waiting = [];
    let cursor = sought ? "0" : ""; // A search starts at the beginning. Otherwise the server says where the tail starts.
    let isPart = false;
    let count = 0;
    let bytes = 0;

    /** @param {number} total @param {boolean} done */
    function summary(total, done) {
      if (sought) return `${plural(total, "matching line")}${count > maxLines ? "; these are the last" : ""}.`;
      if (isPart || count > maxLines) return "This is the log's end. Search and download cover all of it.";
      if (total) return plural(total, "line");
      return done ? `The ${attempt ? "attempt" : "task"} printed nothing.` : "Nothing is printed yet.";
    }

    view.replaceChildren(ended, unfinished);
    live({ root: view, signal }, async () => {
      if (!cursor) {
        /** @type {API["LogTail"]} */
        const tail = await get(`${file}:tail${ofAttempt}`, signal);
        cursor = tail.cursor;
        isPart = cursor !== "0";
      }
      /** @type {API["LogPage"]} */
      const page = await get(`${base}/logs?${queryOf({ task, attempt, cursor })}`, signal);
      const found = page.entries.flatMap((entry) => lines.add(entry)).filter(matches);
      cursor = page.cursor;
      count += found.length;
      waiting = waiting.concat(found).slice(-maxLines);
      for (const entry of page.entries) bytes += entry.data.length * 0.75; // The data is in base64.
      if (page.more) {
        patch(status, `Read ${size(bytes / 2 ** 20)}…`);
        return "more";
      }
      // While the user has scrolled back, new lines wait, since adding them would remove those being read.
      const isPaused = !follow.checked && ended.childElementCount > 0 && ended.childElementCount + waiting.length > maxLines;
      const open = lines.unfinished && matches(lines.unfinished) ? [lines.unfinished] : [];
      if (!isPaused) {
        ended.append(...waiting.splice(0).map((line) => lineOf(line, sought)));
        while (ended.childElementCount > maxLines) ended.firstChild?.remove();
        patch(unfinished, open.map((line) => lineOf(line, sought)));
      }
      patch(status, isPaused ? "Follow to see newer lines." : summary(count + open.length, page.done));
      if (page.entries.length > 0 || count > 0) toEnd();
      return page.done && !isPaused ? "done" : undefined;
    }, 1000);
  }

  const search = h("input", { name: "text", type: "search", maxlength: 200 });
  search.oninput = () => {
    if (!search.value) read("");
  };
  read("");
  const element = section(attempt ? `Log of attempt ${attempt}` : "Log", h("div", { class: "split" },
    form("inline", ({ text }) => read(text), field("Find", search), h("button", {}, "Search"), status),
    h("div", { class: "actions" }, h("label", { class: "line" }, follow, "Follow"), h("a", { class: "button", download: true, href: file + ofAttempt }, "Download log"))), view);
  return { element, reread: () => read(lastSought) };
}

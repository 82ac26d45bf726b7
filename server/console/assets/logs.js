// A task's log. It keeps only one page and a bounded number of lines in memory, however large the log is.
import { get } from "./api.js";
import { h, patch } from "./dom.js";
import { plural, size } from "./format.js";
import { live } from "./live.js";
import { field, form, section } from "./widgets.js";

const maxLines = 2000;
const maxLineLength = 2000;

/** @typedef {{text: string, stream: string, attempt: number}} Line */

/** Puts lines together from chunks, which may end within a line or a character. */
class Lines {
  /** @type {Map<string, Line & {decoder: TextDecoder}>} */
  open = new Map();

  /** @param {API["LogEntry"]} entry @returns {Line[]} the lines that this entry completes */
  add({ attempt, runnable, stream, data }) {
    const key = String([attempt, runnable, stream]);
    const open = this.open.get(key) ?? { text: "", stream, attempt, decoder: new TextDecoder() };
    const binary = atob(data);
    const bytes = new Uint8Array(binary.length);
    for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
    const texts = (open.text + open.decoder.decode(bytes, { stream: true })).split("\n");
    // The last piece is unfinished. It waits for the next chunk, unless it has grown too long to keep.
    const isTooLong = (texts.at(-1) ?? "").length > 32 * maxLineLength;
    open.text = isTooLong ? "" : (texts.pop() ?? "");
    this.open.set(key, open);
    return texts.map((text) => ({ text, stream, attempt }));
  }

  get unfinished() {
    return [...this.open.values()].filter((line) => line.text);
  }
}

// eslint-disable-next-line no-control-regex -- a terminal's colours and movements
const escapes = /\x1b\[[0-9;?]*[A-Za-z]/g;

/** @param {Line} line @param {string} sought in lower case */
function lineOf({ text, stream, attempt }, sought) {
  const plain = text.replace(escapes, "").replace(/\r$/, "");
  const whole = sought ? plain : plain.slice(plain.lastIndexOf("\r") + 1); // Show only the last state of a progress bar.
  const at = sought ? whole.toLowerCase().indexOf(sought) : -1;
  const from = at > maxLineLength / 2 ? at - 100 : 0;
  const end = Math.min(whole.length, from + maxLineLength);
  return h("div", { class: stream, "data-tag": [attempt > 0 && `attempt ${attempt}`, stream !== "stdout" && stream].filter(Boolean).join(" ") || undefined },
    from > 0 && "…", at < 0 ? whole.slice(0, end) : [whole.slice(from, at), h("mark", {}, whole.slice(at, at + sought.length)), whole.slice(at + sought.length, end)], end < whole.length && "…");
}

/** @param {string} base the job's path @param {string} task @param {AbortSignal} visiting */
export function logViewer(base, task, visiting) {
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

  /** Follows the log from its last page, or searches all of it. @param {string} sought */
  function read(sought) {
    reading.abort();
    reading = new AbortController();
    lastSought = sought;
    const signal = AbortSignal.any([visiting, reading.signal]);
    const lines = new Lines();
    const ended = h("div");
    const unfinished = h("div");
    /** @param {Line} line */
    const matches = (line) => !sought || line.text.toLowerCase().includes(sought);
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
      return done ? "The task printed nothing." : "Nothing is printed yet.";
    }

    view.replaceChildren(ended, unfinished);
    live({ root: view, signal }, async () => {
      if (!cursor) {
        /** @type {API["LogTail"]} */
        const tail = await get(`${base}/tasks/${task}/log:tail`, signal);
        cursor = tail.cursor;
        isPart = cursor !== "0";
      }
      /** @type {API["LogPage"]} */
      const page = await get(`${base}/logs?task=${task}&cursor=${cursor}`, signal);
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
      const open = lines.unfinished.filter(matches);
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
  const element = section("Log", h("div", { class: "split" },
    form("inline", ({ text }) => read(text.toLowerCase()), field("Find", search), h("button", {}, "Search"), status),
    h("div", { class: "actions" }, h("label", { class: "line" }, follow, "Follow"), h("a", { class: "button", download: true, href: `${base}/tasks/${task}/log` }, "Download log"))), view);
  return { element, reread: () => read(lastSought) };
}

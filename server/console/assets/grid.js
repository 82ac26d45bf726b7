// A job's tasks by state, on a canvas: 100,000 elements would stall the page.
import { h, patch } from "./dom.js";
import { number, phrase } from "./format.js";
import { badge, field, form, toneOf } from "./widgets.js";

/** @type {Record<string, string>} */
const states = { F: "FAILED", C: "CANCELLED", R: "RUNNING", A: "ASSIGNED", S: "SUCCEEDED", P: "PENDING", U: "UNEXECUTED" };
/** @type {Record<string, string>} */
const marks = { F: "✕", C: "■", R: "▸", A: "▹", S: "✓", P: "", U: "–" };
// These three sizes are in pixels.
const maxHeight = 400;
const maxCell = 26;
const minMarkedCell = 12;

// The legend shows a page of links for each state.
const failuresPerPage = 50;
const runsPerPage = 12;

/** @typedef {{letter: string, first: number, count: number}} Run */

/** Reads run-length encoded states, such as "S2F1P97". @param {string} text @returns {Run[]} */
function runsIn(text) {
  const runs = [];
  let first = 0;
  for (const [, letter, digits] of text.matchAll(/(\D)(\d+)/g)) {
    const count = Number(digits);
    runs.push({ letter, first, count });
    first += count;
  }
  return runs;
}

/** Reads a list of indexes, such as "4-7,9,11-99:2". @param {string} text */
function indexesIn(text) {
  /** @type {Set<number>} */
  const indexes = new Set();
  for (const [, first, last = first, step = 1] of text.matchAll(/(\d+)(?:-(\d+))?(?::(\d+))?/g)) {
    for (let index = Number(first); index <= Number(last); index += Number(step)) indexes.add(index);
  }
  return indexes;
}

/** Splits a run into its tasks. @param {Run} run @returns {Run[]} */
const tasksOf = ({ letter, first, count }) => Array.from({ length: count }, (_, i) => ({ letter, first: first + i, count: 1 }));

/** Gives cancelled tasks a letter of their own, since Google's API has them as failed. @param {API["TaskStates"]} read */
function runsOf(read) {
  const cancelled = indexesIn(read.cancelled ?? "");
  /** @type {Run[]} */
  const runs = [];
  for (const run of runsIn(read.runs).flatMap((run) => (run.letter === "F" ? tasksOf(run) : run))) {
    const letter = run.letter === "F" && cancelled.has(run.first) ? "C" : run.letter;
    const last = runs.at(-1);
    // Failed tasks stay apart, so that each has a link.
    if (letter === "C" && last?.letter === "C") last.count++;
    else runs.push({ ...run, letter });
  }
  return runs;
}

/** @param {Run} run @param {string} href */
const linkTo = ({ first, count }, href) =>
  h("a", { href: `${href}/${first}`, "data-key": first, "aria-label": count === 1 && `Task ${first}`, title: `Open task ${first}` },
    count > 1 ? `${first}–${first + count - 1}` : String(first));

/** Lists what the canvas shows, in words and links. @param {string} href */
function legend(href) {
  const element = h("div", { class: "legend" });
  /** @type {Record<string, number>} */
  const pages = {};

  /** @param {Run[]} runs @param {string} letter */
  function line(runs, letter) {
    const own = runs.filter((run) => run.letter === letter);
    if (own.length === 0) return null;
    const state = states[letter].toLowerCase();
    const perPage = letter === "F" ? failuresPerPage : runsPerPage;
    const pageCount = Math.ceil(own.length / perPage);
    const page = Math.min(pages[letter] ?? 0, pageCount - 1);
    /** The pages form a ring, so that neither button ever goes away with the focus. @param {string} text @param {string} word @param {number} step */
    const turn = (text, word, step) => h("button", { type: "button", "data-repeatable": true, "aria-label": `${word} ${state} tasks`, onclick() {
      pages[letter] = (page + step + pageCount) % pageCount;
      draw(runs);
    } }, text);
    return h("div", { class: "line", "data-key": letter },
      badge(states[letter], `${number(own.reduce((sum, run) => sum + run.count, 0))} ${state}`, letter === "P" ? "idle" : undefined),
      pageCount > 1 && h("span", { class: "line", "data-key": "pages" },
        turn("‹", "Previous", -1), h("small", { class: "muted" }, `${page + 1} of ${number(pageCount)}`), turn("›", "Next", 1)),
      own.slice(page * perPage, (page + 1) * perPage).map((run) => linkTo(run, href)));
  }

  /** @param {Run[]} runs */
  function draw(runs) {
    patch(element, Object.keys(states).map((letter) => line(runs, letter)));
  }
  return { element, draw };
}

/** @param {string} href of the job @param {AbortSignal} signal */
export function taskGrid(href, signal) {
  const canvas = h("canvas", { role: "img", "aria-label": "The tasks by state, as listed below", height: 0 });
  const words = legend(href);
  const index = h("input", { name: "task", type: "number", min: 0, required: true });
  const element = h("div", {}, canvas, h("div", { class: "split" }, words.element,
    form("inline", ({ task }) => location.assign(`${href}/${Number(task)}`), field("Task", index), h("button", {}, "Open"))));
  /** @type {Run[]} */
  let runs = [];
  /** @type {API["TaskStates"] | undefined} */
  let shown;
  let cell = 1;
  let columns = 1;
  let painted = ""; // The canvas was last painted for this width and theme.

  function paint() {
    const width = element.clientWidth;
    const last = runs.at(-1);
    const pen = canvas.getContext("2d");
    const look = String([width, getComputedStyle(element).color]);
    if (!width || !last || !pen || look === painted) return;
    const total = last.first + last.count;
    painted = look;
    index.max = String(total - 1);
    cell = Math.max(1, Math.min(maxCell, Math.floor(Math.sqrt((width * maxHeight) / total))));
    columns = Math.floor(width / cell);
    const height = Math.ceil(total / columns) * cell;
    let side = cell; // Larger cells leave a gap between them.
    if (cell >= minMarkedCell) side -= 2;
    else if (cell > 3) side -= 1;
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    canvas.style.height = `${height}px`;
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font: `${side * 0.6}px sans-serif`, textAlign: "center", textBaseline: "middle" });
    /** @param {string} name */
    const colour = (name) => {
      canvas.style.color = `var(--${name})`;
      return getComputedStyle(canvas).color;
    };
    const ink = colour("card");
    for (const [letter, state] of Object.entries(states)) {
      const fill = colour(letter === "P" ? "line" : toneOf(state));
      pen.fillStyle = fill;
      for (const { first, count } of runs.filter((run) => run.letter === letter)) {
        for (let task = first, cells = 1; task < first + count; task += cells) {
          const [x, y] = [(task % columns) * cell, Math.floor(task / columns) * cell];
          if (side === cell) cells = Math.min(first + count - task, columns - (task % columns)); // Cells without gaps are drawn a row at a time.
          pen.fillRect(x, y, side * cells, side);
          if (cell < minMarkedCell) continue;
          pen.fillStyle = ink;
          pen.fillText(marks[letter], x + side / 2, y + side / 2 + 1);
          pen.fillStyle = fill;
        }
      }
    }
  }

  /** @param {MouseEvent} event */
  function taskAt({ offsetX, offsetY }) {
    const task = Math.floor(offsetY / cell) * columns + Math.min(columns - 1, Math.floor(offsetX / cell));
    return { task, run: runs.find((run) => task < run.first + run.count) };
  }
  canvas.onmousemove = (event) => {
    const { task, run } = taskAt(event);
    canvas.title = run ? `Task ${task}: ${phrase(states[run.letter])}` : "";
  };
  canvas.onclick = (event) => {
    const { task, run } = taskAt(event);
    if (run) location.assign(`${href}/${task}`);
  };
  addEventListener("resize", paint, { signal });

  /** @param {API["TaskStates"]} read */
  function update(read) {
    if (read !== shown) {
      shown = read;
      runs = runsOf(read);
      painted = "";
      words.draw(runs);
    }
    paint();
  }
  return { element, update };
}

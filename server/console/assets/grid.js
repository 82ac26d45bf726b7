// A job's tasks by state, on a canvas: 100,000 elements would stall the page.
import { h, patch } from "./dom.js";
import { number, phrase } from "./format.js";
import { badge, field, form, toneOf } from "./widgets.js";

/** @type {Record<string, string>} */
const states = { F: "FAILED", R: "RUNNING", A: "ASSIGNED", S: "SUCCEEDED", P: "PENDING", U: "UNEXECUTED" };
/** @type {Record<string, string>} */
const marks = { F: "✕", R: "▸", A: "▹", S: "✓", P: "", U: "–" };
// These three sizes are in pixels.
const maxHeight = 400;
const maxCell = 26;
const minMarkedCell = 12;
const listedRuns = 12;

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

/** Lists what the canvas shows, in words and links. @param {Run[]} runs @param {string} href */
const legend = (runs, href) =>
  Object.entries(states).map(([letter, state]) => {
    const own = runs.filter((run) => run.letter === letter);
    return own.length > 0 && h("div", { class: "line", "data-key": letter },
      badge(state, `${number(own.reduce((sum, run) => sum + run.count, 0))} ${state.toLowerCase()}`, letter === "P" ? "idle" : undefined),
      own.slice(0, listedRuns).map(({ first, count }) =>
        h("a", { href: `${href}/${first}`, "aria-label": count === 1 && `Task ${first}`, title: `Open task ${first}` }, count > 1 ? `${first}–${first + count - 1}` : String(first))),
      own.length > listedRuns && "…");
  });

/** @param {string} href of the job @param {AbortSignal} signal */
export function taskGrid(href, signal) {
  const canvas = h("canvas", { role: "img", "aria-label": "The tasks by state, as listed below", height: 0 });
  const words = h("div", { class: "legend" });
  const index = h("input", { name: "task", type: "number", min: 0, required: true });
  const element = h("div", {}, canvas, h("div", { class: "split" }, words,
    form("inline", ({ task }) => location.assign(`${href}/${Number(task)}`), field("Task", index), h("button", {}, "Open"))));
  /** @type {Run[]} */
  let runs = [];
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

  /** @param {string} [text] the runs, if they have changed */
  function update(text) {
    if (text !== undefined) {
      runs = runsIn(text);
      painted = "";
    }
    patch(words, legend(runs, href));
    paint();
  }
  return { element, update };
}

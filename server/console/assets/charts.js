// What a task used over time, beside what it was given.
import { h, svg } from "./dom.js";
import { cpus, devices, exactSize, instant, number, plural, size, span } from "./format.js";
import { empty } from "./widgets.js";

/**
 * @typedef {object} Measure
 * @property {string} title
 * @property {string} series
 * @property {Record<string, string>} items the items to draw, by their names in the legend
 * @property {(value: number, seconds: number) => number} [scale] converts a sample that covers so many seconds
 * @property {(value: number) => string} words
 * @property {(run: Run) => Share | undefined} [share]
 * @property {(run: Run) => number | undefined} [peak] the peak that was counted for the attempt, which samples can miss
 */

/**
 * @typedef {object} Run An attempt, and what its charts are drawn against.
 * @property {API["Attempt"]} attempt
 * @property {API["JobStep"][]} steps
 * @property {API["Resources"]} request
 * @property {API["Defaults"]} defaults
 */

/** @typedef {{amount: number, words: string}} Share What a task was given of a resource. */

/** @param {number} amount @param {string} words @param {boolean} [isDefault] @returns {Share} */
const share = (amount, words, isDefault) => ({ amount, words: `${isDefault ? "default" : "requested"} ${words}` });

/** An sbatch job without --mem holds a nominal 1 MiB, which nobody chose and which limits nothing. @param {API["Resources"]} request @param {API["Defaults"]} defaults */
export const holdsMemory = (request, defaults) => !defaults.memory || request.memoryMib > 1;

/** @param {API["Attempt"]} attempt */
const peakMib = ({ usage }) => (usage?.peakMemoryBytes ? usage.peakMemoryBytes / 2 ** 20 : undefined);

/** @type {Pick<Measure, "scale" | "words">} */
const rate = { scale: (mib, seconds) => mib / seconds, words: (value) => `${size(value)}/s` };

/** @type {Measure[]} */
const measures = [
  {
    title: "CPU", series: "Tasks", items: { used: "CPUUtilization" }, scale: (percent) => percent / 100, words: (count) => plural(Number(count.toFixed(2)), "CPU"),
    share: ({ request, defaults }) => share(request.cpuMilli / 1000, cpus(request.cpuMilli), defaults.cpu),
  },
  {
    title: "Memory", series: "Tasks", items: { used: "RSS" }, scale: (kib) => kib / 1024, words: size, peak: ({ attempt }) => peakMib(attempt),
    share: ({ request, defaults }) => (holdsMemory(request, defaults) ? share(request.memoryMib, exactSize(request.memoryMib), defaults.memory) : undefined),
  },
  { title: "I/O", series: "Tasks", items: { read: "ReadMB", written: "WriteMB" }, ...rate },
  { title: "Network", series: "Network", items: { in: "InMB", out: "OutMB" }, ...rate },
  {
    title: "GPU", series: "GPU", items: { used: "GPUUtilization" }, words: (percent) => `${number(Number(percent.toFixed(1)))}%`,
    share: ({ request }) => share(100, `100% of ${devices(request).join(", ")}`),
  },
  { title: "GPU memory", series: "GPU", items: { used: "GPUMemMB" }, words: size },
];

/** Returns how many seconds after its attempt a series began. @param {API["Series"]} series @param {Run} run */
function offsetOf(series, { attempt, steps }) {
  const step = steps.find(({ id }) => id === series.step);
  return step ? Math.max(0, instant(step.startTime) - instant(attempt.startTime)) / 1000 : 0;
}

/**
 * Returns two points for each sample, so that its value is drawn across its whole interval.
 * @param {API["Series"]} series @param {string} item @param {Measure} measure @param {number} offset in seconds
 */
function pointsOf({ items = [], rows = [] }, item, { scale = (value) => value }, offset) {
  return rows.flatMap((row, i) => {
    const before = rows[i - 1]?.[0] ?? 0;
    if (row[0] <= before) return []; // An interval without length has no rate.
    const y = scale(row[items.indexOf(item)], row[0] - before);
    return [{ x: offset + before, y }, { x: offset + row[0], y }];
  });
}

/** @param {Measure} measure @param {API["Series"][]} series @param {Run} run */
function chart(measure, series, run) {
  const lines = Object.entries(measure.items).map(([name, item]) => {
    const parts = series.map((s) => pointsOf(s, item, measure, offsetOf(s, run)));
    const highest = parts.flat().reduce((most, { y }) => Math.max(most, y), 0);
    return { name, parts, highest, peak: measure.peak ? measure.peak(run) : highest };
  });
  const given = measure.share?.(run);
  const top = Math.max(given?.amount ?? 0, ...lines.map((line) => line.highest)) * 1.1 || 1;
  const end = lines[0].parts.flat().reduce((most, { x }) => Math.max(most, x), 0) || 1;
  /** @param {{x: number, y: number}[]} points @param {string} kind */
  const stroke = (points, kind) => svg("polyline", { class: kind, points: points.map(({ x, y }) => `${(100 * x) / end},${99 - (98 * y) / top}`).join(" ") });
  return h("figure", {},
    h("figcaption", {}, h("b", {}, measure.title),
      lines.map((line, i) => h("small", { class: `key line${i}` }, line.name, line.peak !== undefined && `, peak ${measure.words(line.peak)}`)),
      given && h("small", { class: "key requested" }, given.words)),
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
      given && stroke([{ x: 0, y: given.amount }, { x: end, y: given.amount }], "requested"),
      lines.map((line, i) => line.parts.map((points) => stroke(points, `line${i}`)))),
    h("div", { class: "split", "aria-hidden": "true" }, h("small", {}, "0"), h("small", {}, span(end * 1000))));
}

/** @param {API["Series"][]} all of one attempt @param {Run} run */
export function charts(all, run) {
  const drawn = measures.flatMap((measure) => {
    const series = all.filter((s) => s.name === measure.series && s.rows?.length);
    return series.length ? [chart(measure, series, run)] : [];
  });
  const lacking = new Set(all.filter((s) => s.unavailable && measures.some((m) => m.series === s.name)).map((s) => `${s.name} is not measured: ${s.unavailable}`));
  return [
    drawn.length ? h("div", { class: "charts" }, drawn) : empty("There are no samples. To take one each second, give the job ", h("code", {}, "candor: {profile: all, profileInterval: 1s}"), "."),
    [...lacking].map((text) => h("p", { class: "muted" }, text)),
  ];
}

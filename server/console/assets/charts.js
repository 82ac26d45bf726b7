// What a task used over time, beside what it asked for.
import { h, svg } from "./dom.js";
import { devices, number, plural, size, span } from "./format.js";
import { empty } from "./widgets.js";

/**
 * @typedef {object} Measure
 * @property {string} title
 * @property {string} series
 * @property {Record<string, string>} items the items to draw, by their names in the legend
 * @property {(value: number, seconds: number) => number} [scale] converts a sample that covers so many seconds
 * @property {(value: number) => string} words
 * @property {(request: API["Resources"]) => number} [requested]
 * @property {(request: API["Resources"]) => string} [whole] what a percentage is of
 */

/** @type {Pick<Measure, "scale" | "words">} */
const rate = { scale: (mib, seconds) => mib / seconds, words: (value) => `${size(value)}/s` };

/** @type {Measure[]} */
const measures = [
  { title: "CPU", series: "Tasks", items: { used: "CPUUtilization" }, scale: (percent) => percent / 100, words: (cpus) => plural(cpus, "CPU"), requested: (r) => r.cpuMilli / 1000 },
  { title: "Memory", series: "Tasks", items: { used: "RSS" }, scale: (kib) => kib / 1024, words: size, requested: (r) => r.memoryMib },
  { title: "I/O", series: "Tasks", items: { read: "ReadMB", written: "WriteMB" }, ...rate },
  { title: "Network", series: "Network", items: { in: "InMB", out: "OutMB" }, ...rate },
  { title: "GPU", series: "GPU", items: { used: "GPUUtilization" }, words: (percent) => `${number(percent)}%`, requested: () => 100, whole: (r) => devices(r).join(", ") },
  { title: "GPU memory", series: "GPU", items: { used: "GPUMemMB" }, words: size },
];

/**
 * Returns two points for each sample, so that its value is drawn across its whole interval.
 * @param {API["Series"]} series @param {string} item @param {Measure} measure @param {number} start in seconds
 */
function pointsOf({ items = [], rows = [] }, item, { scale = (value) => value }, start) {
  const offset = Math.max(0, rows[0][1] - rows[0][0] - start);
  return rows.flatMap((row, i) => {
    const before = rows[i - 1]?.[0] ?? 0;
    const y = scale(row[items.indexOf(item)], Math.max(row[0] - before, 1));
    return [{ x: offset + before, y }, { x: offset + row[0], y }];
  });
}

/** @param {Measure} measure @param {API["Series"][]} series @param {API["Resources"]} request @param {number} start */
function chart(measure, series, request, start) {
  const lines = Object.entries(measure.items).map(([name, item]) => {
    const parts = series.map((s) => pointsOf(s, item, measure, start));
    return { name, parts, peak: parts.flat().reduce((most, { y }) => Math.max(most, y), 0) };
  });
  const requested = measure.requested?.(request) ?? 0;
  const whole = measure.whole?.(request);
  const top = Math.max(requested, ...lines.map((line) => line.peak)) * 1.1 || 1;
  const end = lines[0].parts.flat().reduce((most, { x }) => Math.max(most, x), 1);
  /** @param {{x: number, y: number}[]} points @param {string} kind */
  const stroke = (points, kind) => svg("polyline", { class: kind, points: points.map(({ x, y }) => `${(100 * x) / end},${99 - (98 * y) / top}`).join(" ") });
  return h("figure", {},
    h("figcaption", {}, h("b", {}, measure.title),
      lines.map((line, i) => h("small", { class: `key line${i}` }, `${line.name}, peak ${measure.words(line.peak)}`)),
      requested > 0 && h("small", { class: "key requested" }, `requested ${measure.words(requested)}`, whole && ` of ${whole}`)),
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
      requested > 0 && stroke([{ x: 0, y: requested }, { x: end, y: requested }], "requested"),
      lines.map((line, i) => line.parts.map((points) => stroke(points, `line${i}`)))),
    h("div", { class: "split", "aria-hidden": "true" }, h("small", {}, "0"), h("small", {}, span(end * 1000))));
}

/** @param {API["Series"][]} all of one attempt @param {API["Resources"]} request @param {number} startTime in milliseconds */
export function charts(all, request, startTime) {
  const drawn = measures.flatMap((measure) => {
    const series = all.filter((s) => s.name === measure.series && s.rows?.length);
    return series.length ? [chart(measure, series, request, Math.floor(startTime / 1000))] : [];
  });
  const lacking = new Set(all.filter((s) => s.unavailable && measures.some((m) => m.series === s.name)).map((s) => `${s.name} is not measured: ${s.unavailable}`));
  return [
    drawn.length ? h("div", { class: "charts" }, drawn) : empty("There are no samples. To take one each second, give the job ", h("code", {}, "candor: {profile: all, profileInterval: 1s}"), "."),
    [...lacking].map((text) => h("p", { class: "muted" }, text)),
  ];
}

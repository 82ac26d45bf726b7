// Usage over time, as a stacked bar for each period.
import { h } from "./dom.js";

/** So many groups have a colour of their own. The others share one. */
const namedGroups = 5;

const twoDecimals = new Intl.NumberFormat(undefined, { minimumFractionDigits: 2, maximumFractionDigits: 2 });

/** Writes seconds as hours, and never rounds some use down to none. @param {number} seconds */
export function hours(seconds) {
  if (seconds === 0) return "0";
  return seconds < 18 ? `<${twoDecimals.format(0.01)}` : twoDecimals.format(seconds / 3600);
}

/** Lists the keys that have any of a measure, with the most first. @param {API["UsageRow"][]} rows @param {(row: API["UsageRow"]) => number} seconds */
function rankedKeys(rows, seconds) {
  /** @type {Map<string, number>} */
  const sums = new Map();
  for (const row of rows) sums.set(row.key, (sums.get(row.key) ?? 0) + seconds(row));
  return [...sums].filter(([, sum]) => sum > 0).sort((a, b) => b[1] - a[1]).map(([key]) => key);
}

/**
 * @param {API["UsageRow"][]} rows @param {Date[]} edges the start of each period, and the end of the last
 * @param {(row: API["UsageRow"]) => number} seconds @param {string} title
 */
export function usageChart(rows, edges, seconds, title) {
  const keys = rankedKeys(rows, seconds);
  const named = keys.slice(0, namedGroups);
  const names = named.map((key) => key || "None");
  if (keys.length > namedGroups) names.push("Others");
  const stacks = edges.slice(1).map(() => names.map(() => 0));
  for (const row of rows.filter((row) => seconds(row) > 0)) {
    stacks[row.period ?? 0][named.includes(row.key) ? named.indexOf(row.key) : namedGroups] += seconds(row);
  }
  const top = Math.max(...stacks.map((stack) => stack.reduce((sum, part) => sum + part, 0)));
  const isHourly = edges[1].getTime() - edges[0].getTime() <= 3_600_000;
  const times = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: isHourly ? "short" : undefined });
  /** @param {number[]} stack @param {number} period */
  const bar = (stack, period) => h("div", {}, stack.map((part, i) => part > 0 &&
    h("i", { class: `group${i}`, style: `height:${(100 * part) / top}%`, title: `${times.format(edges[period])}, ${names[i]}: ${hours(part)} hours` })));
  return h("figure", {},
    h("figcaption", {}, names.map((name, i) => h("small", { class: `key group${i}` }, name))),
    h("small", { class: "muted" }, `${hours(top)} hours`),
    h("div", { class: "stacks", role: "img", "aria-label": `${title} over time` }, stacks.map(bar)),
    h("div", { class: "split" }, [0, stacks.length - 1].map((period) => h("small", {}, times.format(edges[period])))));
}

// Who has reserved and used what, in a range of days.
import { get, queryOf } from "./api.js";
import { h, patch } from "./dom.js";
import { number } from "./format.js";
import { live } from "./live.js";
import { hours, usageChart } from "./usagechart.js";
import { empty, field, form, heading, muted, section, select, table } from "./widgets.js";

/** @typedef {API["UsageRow"]} Row */
/** @typedef {Record<string, (row: Row) => number>} Measures Each gives seconds, under the title of its column. */

/** @type {Record<string, string>} */
const groupings = { user: "User", project: "Project", queue: "Queue", pool: "Pool", label: "Label" };
const maxPeriods = 93;
const maxTableRows = 200;
const hourMillis = 3_600_000;

/** @param {Date} date @param {number} days */
const addDays = (date, days) => new Date(date.getFullYear(), date.getMonth(), date.getDate() + days);

/** Writes a local day as a date field holds it. @param {Date} date */
const dayOf = (date) => new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);

/** The days that people ask for most, each as its first and its last. @returns {Record<string, {from: string, to: string}>} */
function usualRanges() {
  const today = new Date();
  const first = (months = 0) => new Date(today.getFullYear(), today.getMonth() + months, 1);
  return {
    Today: { from: dayOf(today), to: dayOf(today) },
    "Last 30 days": { from: dayOf(addDays(today, -29)), to: dayOf(today) },
    "This month": { from: dayOf(first()), to: dayOf(today) },
    "Last month": { from: dayOf(first(-1)), to: dayOf(addDays(first(), -1)) },
  };
}

/** Divides a range into hours, or into as few days each as keep the chart's bars apart. @param {Date} since @param {Date} until */
function edgesOf(since, until) {
  const days = Math.round((until.getTime() - since.getTime()) / (24 * hourMillis));
  /** @param {number} n */
  const edge = (n) => (days <= 2 ? new Date(since.getTime() + n * hourMillis) : addDays(since, n * Math.ceil(days / maxPeriods)));
  const edges = [];
  while (edge(edges.length) < until) edges.push(edge(edges.length));
  return [...edges, until];
}

/** @param {Row[]} rows @returns {Measures} */
function measuresOf(rows) {
  /** @type {Measures} */
  const measures = { "CPU hours reserved": (row) => row.cpuSeconds, "CPU hours used": (row) => row.cpuUsedSeconds };
  /** @param {"deviceSeconds" | "vmSeconds"} part */
  const namesIn = (part) => [...new Set(rows.flatMap((row) => Object.keys(row[part])))].sort();
  /** @param {Record<string, number>} sums @param {string} name */
  const secondsOf = (sums, name) => (Object.hasOwn(sums, name) ? sums[name] : 0);
  for (const name of namesIn("deviceSeconds")) measures[`${name} hours`] = (row) => secondsOf(row.deviceSeconds, name);
  for (const name of namesIn("vmSeconds")) measures[`${name} VM hours`] = (row) => secondsOf(row.vmSeconds, name);
  return measures;
}

/** @param {Row[]} rows @param {string} title of the first column @param {Measures} measures */
function usageTable(rows, title, measures) {
  /** @typedef {{name: Content, rows: Row[]}} Line */
  /** @param {Line} line @param {(row: Row) => number} value */
  const sum = (line, value) => line.rows.reduce((total, row) => total + value(row), 0);
  /** @type {Line[]} */
  const lines = rows.slice(0, maxTableRows).map((row) => ({ name: row.key || muted("None"), rows: [row] }));
  if (rows.length > maxTableRows) lines.push({ name: muted(`${number(rows.length - maxTableRows)} more, which the CSV lists`), rows: rows.slice(maxTableRows) });
  if (rows.length > 1) lines.push({ name: h("b", {}, "Total"), rows });
  /** @type {Record<string, (line: Line) => Content>} */
  const columns = { [title]: (line) => line.name, Attempts: (line) => number(sum(line, (row) => row.attempts)) };
  for (const [name, seconds] of Object.entries(measures)) columns[name] = (line) => hours(sum(line, seconds));
  return table(lines, columns, { kind: "usage" });
}

/** @param {Row[]} totals @param {Row[]} byPeriod @param {Date[]} edges @param {string} title */
function report(totals, byPeriod, edges, title) {
  if (totals.length === 0) return empty("Nothing ran on these days.");
  const measures = measuresOf(totals);
  const chart = h("div");
  const choice = select("measure", Object.fromEntries(Object.keys(measures).map((name) => [name, name])));
  const draw = () => patch(chart, usageChart(byPeriod, edges, measures[choice.value], choice.value));
  choice.onchange = draw;
  draw();
  return [section("Over time", h("div", { class: "inline" }, field("Show", choice)), chart), section("Totals", usageTable(totals, title, measures))];
}

/** @param {Record<string, string>} choices */
const hrefOf = (choices) => `#/usage?${queryOf(choices)}`;

/** @param {Record<string, string>} choices */
function choiceForm(choices) {
  /** @param {string} name */
  const day = (name) => h("input", { name, type: "date", required: true, min: "2000-01-01", max: "2999-12-31", value: choices[name] });
  const by = select("by", groupings, choices.by);
  const label = h("input", { name: "label", required: true, maxlength: 63, value: choices.label, autocapitalize: "off", disabled: choices.by !== "label" });
  by.onchange = () => (label.disabled = by.value !== "label");
  return form("filters range", (values) => location.assign(hrefOf(values)),
    field("From", day("from")), field("To", day("to")), field("Group by", by), field("Label's key", label), h("button", { class: "primary" }, "Show usage"));
}

/** @param {Visit} visit */
export function show({ root, query, signal }) {
  const ranges = usualRanges();
  const choices = { ...ranges["Last 30 days"], by: "user", label: "account", ...Object.fromEntries(query) };
  const [since, last] = [choices.from, choices.to].map((day) => new Date(`${day}T00:00`));
  const until = addDays(last, 1);
  const isRange = since < until;
  const by = choices.by === "label" ? `label:${choices.label}` : choices.by;
  const path = isRange && `/candor/v1/usage?${queryOf({ by, since: since.toISOString(), until: until.toISOString() })}`;
  const result = h("div");
  root.append(
    heading("Usage", h("div", { class: "line ranges" }, Object.entries(ranges).map(([name, range]) => h("a", { href: hrefOf({ ...choices, ...range }) }, name))),
      path && h("a", { class: "button", href: `${path}&format=csv`, download: true }, "Download CSV")),
    choiceForm(choices), result);
  if (!path) return patch(result, empty("Choose a first day, and a last day that is not before it."));

  const edges = edgesOf(since, until);
  const cuts = new URLSearchParams(edges.slice(1, -1).map((edge) => ["cut", edge.toISOString()]));
  // A report may read millions of records, so the page does not poll.
  live({ root: result, signal }, async () => {
    /** @type {API["UsageReport"][]} */
    const [totals, byPeriod] = await Promise.all([get(path, signal), get(`${path}&${cuts}`, signal)]);
    patch(result, report(totals.rows, byPeriod.rows, edges, choices.by === "label" ? `Label ${choices.label}` : groupings[choices.by]));
    return "done";
  });
}

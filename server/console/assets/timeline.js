// Spans and limits on one axis of time, and the spans of a job's history.
import { h } from "./dom.js";
import { instant, millis, phrase, span } from "./format.js";
import { toneOf } from "./widgets.js";

/**
 * @typedef {{at: number, text: string, fired: boolean}} Limit
 * @typedef {{from: number, to: number}} Span
 * @typedef {Span & {label: Content, kind: string, note: Content, limit?: Limit, parts?: Span[]}} Lane If it has parts, only those are drawn.
 * @typedef {Span & {started?: number, result?: string}} Run A job's life from its submission, or from a retry, to its end or to now.
 */

/** A limit beyond this multiple of the time spent is drawn at the edge, so that it does not squeeze the spans. */
const furthestLimit = 4;

/** @param {Lane[]} lanes */
export function timeline(lanes) {
  const start = Math.min(...lanes.map((lane) => lane.from));
  const busy = Math.max(1, ...lanes.map((lane) => lane.to - start));
  const length = Math.max(busy, ...lanes.map(({ limit }) => (limit ? limit.at - start : 0)).filter((at) => at <= furthestLimit * busy));
  /** @param {number} time */
  const place = (time) => Math.min(100, (100 * (time - start)) / length);
  /** @param {Limit} limit */
  const mark = ({ at, text, fired }) =>
    h("span", { class: `limit${fired ? " fired" : ""}${place(at) > 50 ? " late" : ""}`, style: `left:${place(at)}%` },
      h("span", {}, text, fired ? " fired" : at - start > length && " →"));
  /** @param {Span} part @param {string} kind */
  const bar = ({ from, to }, kind) => h("i", { class: kind, style: `left:${place(from)}%;width:${place(to) - place(from)}%` });
  return h("div", { class: "timeline" },
    lanes.map(({ label, from, to, kind, note, limit, parts = [{ from, to }] }) => h("div", { class: "lane" },
      h("span", {}, label),
      h("div", { class: limit ? "track limited" : "track" }, parts.map((part) => bar(part, kind)), limit && mark(limit)),
      h("small", {}, note))),
    h("div", { class: "lane axis", "aria-hidden": "true" }, h("span"), h("div", {}, [0, 1, 2, 3, 4].map((n) => h("small", {}, n ? span((length * n) / 4) : "0")))));
}

/** @param {string} state */
const isFinished = (state) => ["SUCCEEDED", "FAILED", "CANCELLED"].includes(state);

/**
 * Reads a job's runs from its events, since the job itself has the times of its latest run only.
 * @param {API["JobSummary"]} job @param {API["StatusEvent"][]} events
 */
function runsOf(job, events) {
  const now = Date.now();
  /** @type {Run[]} */
  const runs = [{ from: instant(job.createTime), to: now }];
  let isCut = false; // The events that would tell of the present run were removed from a long history.
  for (const { description = "", eventTime } of events) {
    const [, before, after] = description.match(/^Job state is set from (\w+) to (\w+) /) ?? [];
    const time = instant(eventTime);
    if (description.startsWith("Events were removed here")) {
      isCut = true;
      if (!runs.at(-1)?.result) runs.pop();
    } else if (isFinished(before)) {
      isCut = false;
      runs.push({ from: time, to: now });
    } else if (!isCut && after === "RUNNING") {
      runs[runs.length - 1].started = time;
    } else if (!isCut && isFinished(after)) {
      Object.assign(runs[runs.length - 1], { to: time, result: after });
    }
  }
  if (!isCut) return runs;
  const from = instant(runs.length ? (job.startTime ?? job.endTime) : job.createTime);
  return [...runs, { from, to: instant(job.endTime), started: job.startTime ? instant(job.startTime) : undefined, result: job.endTime && job.state }];
}

/** @param {Run} run @param {boolean} isFirst @param {boolean} isOnly @returns {Lane[]} */
function runLanes({ from, started, to, result }, isFirst, isOnly) {
  const again = isFirst ? "" : " again";
  const ending = result && !isOnly ? `, then ${phrase(result).toLowerCase()}` : "";
  const queued = { label: `Queued${again}`, from, to: started ?? to, kind: "idle", note: span((started ?? to) - from) + (started ? "" : ending) };
  if (!started) return [queued];
  return [queued, { label: `Running${again}`, from: started, to, kind: toneOf(result ?? "RUNNING"), note: span(to - started) + ending }];
}

/** A blocker's lane, without the times between the job's runs. @param {API["Wait"]} wait @param {API["Explanation"]} why @param {Run[]} runs @returns {Lane} */
function waitLane(wait, why, runs) {
  const goesOn = why.blockers.some((b) => b.code === wait.code && b.resource === wait.resource);
  const from = instant(wait.firstTime);
  const last = instant(wait.lastTime);
  const to = goesOn ? Math.max(last, runs[runs.length - 1].to) : last;
  return {
    label: phrase(wait.code) + (wait.resource ? ` (${wait.resource})` : ""), from, to, kind: wait.count > 1 ? "wait hatched" : "wait",
    parts: runs.map((run) => ({ from: Math.max(from, run.from), to: Math.min(to, run.to) })).filter((part) => part.from <= part.to),
    note: span(millis(wait.waited) + to - last) + (wait.count > 1 ? `, in ${wait.count} spells` : ""),
  };
}

/** A job's runs, and what it has waited for, in the order of time. @param {API["JobSummary"]} job @param {API["Job"]} stored @param {API["Explanation"]} why */
export function jobLanes(job, stored, why) {
  const runs = runsOf(job, stored.status?.statusEvents ?? []);
  const ofRuns = runs.flatMap((run, i) => runLanes(run, i === 0, runs.length === 1));
  return [...ofRuns, ...why.history.map((wait) => waitLane(wait, why, runs))].sort((a, b) => a.from - b.from);
}

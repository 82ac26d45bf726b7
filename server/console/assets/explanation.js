// Why a job waits and why its tasks failed. What the summary has said is not said again.
import { h } from "./dom.js";
import { fix } from "./fixes.js";
import { phrase, plural } from "./format.js";
import { badge, jobHref, muted, nodeLink } from "./widgets.js";

const actors = { TIME: "Clears with time", OWNER: "The job's owner can clear it", ADMIN: "An admin can clear it" };

/** This many blockers of one kind are shown at first. A job may wait for a thousand others. */
const mostAlike = 3;

/** @param {API["Blocker"]} blocker @returns {(string | undefined)[]} */
const fixesBelow = (blocker) => (blocker.causes ?? []).flatMap((cause) => [cause.fix, ...fixesBelow(cause)]);

/**
 * Returns a blocker's fix, unless it is already shown or a cause below has it too. So each fix
 * appears once: among the remedies, or else at its root cause.
 * @param {API["Blocker"]} blocker @param {Set<string | undefined>} shown
 */
function fixOnce(blocker, shown) {
  if (!blocker.fix || shown.has(blocker.fix) || fixesBelow(blocker).includes(blocker.fix)) return null;
  shown.add(blocker.fix);
  return fix(blocker.fix, blocker.edit);
}

/** Keeps the first few blockers of each kind. @param {API["Blocker"][]} blockers */
function fewOfEachKind(blockers) {
  const kinds = Map.groupBy(blockers, (b) => [b.code, b.resource, b.waitingHelps].join());
  return [...kinds.values()].flatMap((alike) => alike.slice(0, mostAlike));
}

/** @param {API["Blocker"][]} blockers @param {Set<string | undefined>} shown @returns {HTMLElement} */
function tree(blockers, shown) {
  const few = fewOfEachKind(blockers);
  const items = few.map((b) => h("li", {},
    h("div", { class: "line" }, badge("QUEUED", phrase(b.code)), muted(b.waitingHelps ? "Waiting helps" : actors[b.clearedBy])),
    !b.inSummary && h("p", {}, b.message),
    fixOnce(b, shown),
    b.causes && tree(b.causes, shown)));
  const left = blockers.length - few.length;
  return h("ul", { class: "tree" }, items, left > 0 && h("li", {}, muted(`And ${plural(left, "more blocker")} like these.`)));
}

/** @param {API["Estimate"]} estimate */
function estimateOf({ startTime, message }) {
  if (!startTime) return h("p", { class: "muted" }, message);
  const start = h("time", { datetime: startTime }, new Date(startTime).toLocaleString());
  return h("p", {}, "It should start by ", start, ". ", muted(message));
}

/** @param {API["Remedy"]} remedy @param {number} index */
const remedyOf = (remedy, index) => [
  h("h3", {}, remedy.starts ? (index ? "Or this would start it" : "This would start it") : remedy.thenWaits ? "This would let it go on" : "This would help"),
  h("ol", { class: "steps" }, remedy.steps.map((step) => h("li", {},
    h("p", {}, step.by === "ADMIN" ? "An admin: " : step.by === "OWNER" && "The owner: ", step.action, step.action && step.command && ", then ", step.command && "run"),
    step.command && fix(step.command, step.edit)))),
  remedy.remaining?.slice(0, mostAlike).map((message) => h("p", { class: "muted" }, "What would remain: ", message)),
  (remedy.remaining?.length ?? 0) > mostAlike && h("p", { class: "muted" }, `And ${(remedy.remaining?.length ?? 0) - mostAlike} more.`),
];

/** Returns the end of a failure's log, with the line of the error if that came earlier. @param {API["Failure"]} f */
const quotedLog = ({ errorLine, logTail }) => (errorLine && !logTail.includes(errorLine) ? [errorLine, "…", ...logTail] : logTail).join("\n");

/** @param {string} job @param {API["Failure"]} f */
const failureOf = (job, f) =>
  h("li", {},
    h("div", { class: "line" }, badge("FAILED", phrase(f.cause)),
      h("a", { href: `${jobHref(job)}/${f.task}?attempt=${f.attempt}` }, (f.taskName ?? `task ${f.task}`).replace(/^./, (c) => c.toUpperCase())),
      f.node && muted("on ", nodeLink(f.node)), f.count > 1 && muted(`${plural(f.count, "attempt")} failed alike`), !f.final && muted("queued again")),
    !f.inSummary && h("p", {}, f.message),
    f.pattern && h("p", {}, "Hint: ", f.pattern),
    f.logTail.length > 0 && h("pre", {}, quotedLog(f)),
    f.fix && fix(f.fix));

/** @param {API["Explanation"]} why */
export function explanation(why) {
  const remedies = why.remedies ?? [];
  const shown = new Set(remedies.flatMap((remedy) => remedy.steps.flatMap((step) => [step.command, step.action])));
  return [
    h("p", { class: "summary" }, why.summary),
    why.blockers.length > 0 && tree(why.blockers, shown),
    why.estimate && why.blockers.every((b) => b.waitingHelps) && estimateOf(why.estimate),
    remedies.map(remedyOf),
    why.failures.length > 0 && h("ul", { class: "tree" }, why.failures.map((failure) => failureOf(why.job, failure))),
    why.moreFailures !== undefined && h("p", { class: "muted" }, `Kinds of failure that are not listed: ${why.moreFailures}.`),
  ];
}

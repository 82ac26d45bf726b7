// Why a job waits and why its tasks failed.
import { h } from "./dom.js";
import { fix } from "./fixes.js";
import { phrase, plural } from "./format.js";
import { badge, jobHref, muted, nodeLink } from "./widgets.js";

const actors = { TIME: "Clears with time", OWNER: "The job's owner can clear it", ADMIN: "An admin can clear it" };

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
  return fix(blocker.fix);
}

/** @param {API["Blocker"][]} blockers @param {Set<string | undefined>} shown @returns {HTMLElement} */
const tree = (blockers, shown) =>
  h("ul", { class: "tree" }, blockers.map((b) => h("li", {},
    h("div", { class: "line" }, badge("QUEUED", phrase(b.code)), muted(b.waitingHelps ? "Waiting helps" : actors[b.clearedBy])),
    h("p", {}, b.message),
    fixOnce(b, shown),
    b.causes && tree(b.causes, shown))));

/** @param {API["Remedy"]} remedy @param {number} index */
const remedyOf = (remedy, index) => [
  h("h3", {}, remedy.starts ? (index ? "Or this would start it" : "This would start it") : "This would help"),
  h("ol", { class: "steps" }, remedy.steps.map((step) => h("li", {},
    h("p", {}, step.by === "ADMIN" ? "An admin: " : step.by === "OWNER" && "The owner: ", step.action, step.action && step.command && ", then ", step.command && "run"),
    step.command && fix(step.command)))),
  remedy.remaining?.map((message) => h("p", { class: "muted" }, "What would remain: ", message)),
];

/** @param {string} job @param {API["Failure"]} f */
const failureOf = (job, f) =>
  h("li", {},
    h("div", { class: "line" }, badge("FAILED", phrase(f.cause)), h("a", { href: `${jobHref(job)}/${f.task}?attempt=${f.attempt}` }, `Task ${f.task}`),
      f.node && muted("on ", nodeLink(f.node)), f.count > 1 && muted(`${plural(f.count, "attempt")} failed alike`)),
    h("p", {}, f.message, " ", f.pattern),
    f.logTail.length > 0 && h("pre", {}, f.logTail.join("\n")),
    f.fix && fix(f.fix));

/** @param {API["Explanation"]} why */
export function explanation(why) {
  const remedies = why.remedies ?? [];
  const shown = new Set(remedies.flatMap((remedy) => remedy.steps.flatMap((step) => [step.command, step.action])));
  return [
    h("p", { class: "summary" }, why.summary),
    why.blockers.length > 0 && tree(why.blockers, shown),
    why.estimate && h("p", { class: "muted" }, why.estimate.message),
    remedies.map(remedyOf),
    why.failures.length > 0 && h("ul", { class: "tree" }, why.failures.map((failure) => failureOf(why.job, failure))),
    why.moreFailures !== undefined && h("p", { class: "muted" }, `Kinds of failure that are not listed: ${why.moreFailures}.`),
  ];
}

// One task: its attempts, its runnables against their limits, its log and its use.
import { get, jobName, pathOf } from "./api.js";
import { charts } from "./charts.js";
import { h, patch } from "./dom.js";
import { instant, millis, moment, phrase, resources, size, span } from "./format.js";
import { live } from "./live.js";
import { logViewer } from "./logs.js";
import { timeline } from "./timeline.js";
import { badge, empty, eventTable, facts, heading, jobHref, jobLink, nodeLink, section, table } from "./widgets.js";

const chartPoints = 200;

/** @param {API["Outcome"]} [outcome] */
function stateOf(outcome) {
  if (!outcome) return "RUNNING";
  if (outcome.cause) return "FAILED";
  return outcome.stopped ? "STOPPED" : "SUCCEEDED";
}

/** @param {API["Outcome"]} [outcome] */
const ending = (outcome) =>
  badge(stateOf(outcome), outcome?.cause === "EXIT_CODE" ? `Exit code ${outcome.exitCode}` : phrase(outcome?.cause ?? outcome?.stopped ?? stateOf(outcome)));

/** @param {API["Attempt"]} attempt @param {API["JobStep"][]} recorded @param {API["TaskSpec"]} [spec] */
function lanes(attempt, recorded, spec) {
  const { startTime = attempt.assignTime, endTime, outcome } = attempt;
  const runnables = spec?.runnables ?? [];
  const steps = recorded.length === 0 && runnables.length === 1 ? [{ id: "0", name: undefined, startTime, endTime, outcome }] : recorded;
  /** @param {Content} label @param {{startTime: string, endTime?: string, outcome?: API["Outcome"]}} run @param {string} kind @param {string | undefined} limit @param {boolean} fired */
  function lane(label, run, kind, limit, fired) {
    const from = instant(run.startTime);
    const to = instant(run.endTime ?? endTime);
    const end = run.outcome ?? outcome;
    const allowed = millis(fired ? (end?.limit ?? limit) : limit);
    return {
      label, from, to, kind: { RUNNING: "busy", FAILED: "bad", STOPPED: "idle", SUCCEEDED: "good" }[stateOf(end)], note: [ending(end), " ", span(to - from)],
      limit: allowed ? { at: from + allowed, text: `${kind} ${span(allowed)}`, fired } : undefined,
    };
  }
  return [
    lane(h("b", {}, "Task"), { startTime, endTime, outcome }, "maxRunDuration", spec?.maxRunDuration, outcome?.cause === "TASK_TIMEOUT"),
    ...steps.map((step) => {
      const runnable = "tasks" in step ? undefined : runnables[Number(step.id)]; // The id of an srun step is not a runnable's index.
      const name = step.name ?? runnable?.displayName;
      return lane(`${runnable ? "Runnable" : "Step"} ${step.id}${name ? `: ${name}` : ""}`, step, "timeout", runnable?.timeout, step.outcome?.cause === "RUNNABLE_TIMEOUT");
    }),
  ];
}

/** @param {API["Attempt"][]} attempts @param {API["Attempt"]} shown @param {string} href */
const attemptTable = (attempts, shown, href) =>
  table(attempts, {
    Attempt: (a) => (a === shown ? h("b", {}, `Attempt ${a.attempt}`) : h("a", { href: `${href}?attempt=${a.attempt}` }, `Attempt ${a.attempt}`)),
    Result: (a) => [a.outcome || a.startTime ? ending(a.outcome) : badge("ASSIGNED"), " ", a.outcome?.signal, a.outcome?.detail],
    Node: (a) => a.node && [nodeLink(a.node), " ", a.devices?.join(", ")],
    Started: (a) => a.startTime && moment(a.startTime),
    Ran: (a) => a.startTime && span(instant(a.endTime) - instant(a.startTime)),
    "CPU time": (a) => a.outcome?.usage?.cpuTime && span(millis(a.outcome.usage.cpuTime)),
    "Peak memory": (a) => a.outcome?.usage?.peakMemoryBytes && size(a.outcome.usage.peakMemoryBytes / 2 ** 20),
  });

/** @param {Visit} visit */
export async function show(visit) {
  const { root, signal, query } = visit;
  const name = jobName(visit.path);
  const index = pathOf(visit.path[3]);
  const base = `/candor/v1/${name}`;
  /** @type {API["Job"]} */
  const job = await get(`/v1/${name}`, signal);
  const top = h("div");
  const bottom = h("div");
  const log = logViewer(base, index, signal);
  root.append(top, log.element, bottom);

  let drawn = "";
  let hadEnded = false;
  live(visit, async () => {
    /** @type {API["Task"]} */
    const task = await get(`/v1/${name}/taskGroups/group0/tasks/${index}`, signal);
    if (task.status?.state !== "RUNNING" && JSON.stringify(task) === drawn) return;
    /** @type {[API["AttemptPage"], API["StepList"], API["Profile"]]} */
    const [{ attempts, request }, { steps }, profile] = await Promise.all([
      get(`${base}/attempts?task=${index}&pageSize=1000`, signal), get(`${base}/steps?task=${index}`, signal), get(`${base}/profile?task=${index}&points=${chartPoints}`, signal),
    ]);
    if (hadEnded) log.reread(); // The task has been retried, and the viewer stopped polling when the log ended.
    drawn = JSON.stringify(task);
    hadEnded = !["PENDING", "ASSIGNED", "RUNNING"].includes(task.status?.state ?? "PENDING");
    const shown = attempts.find((a) => String(a.attempt) === query.get("attempt")) ?? attempts.at(-1);
    const series = profile.series.filter((s) => s.attempt === shown?.attempt);
    const events = task.status?.statusEvents ?? [];
    /** @param {string} format */
    const download = (format) => h("a", { class: "button", download: true, href: `${base}/tasks/${index}/profile?format=${format.toLowerCase()}` }, `Download ${format}`);
    patch(top, heading(`Task ${index}`, badge(task.status?.state ?? "PENDING")), facts({ Job: jobLink(name), Request: resources(request) }),
      !shown ? empty("This task has not started. ", h("a", { href: jobHref(name) }, "See why")) : [
        section("Attempts", attemptTable(attempts, shown, `${jobHref(name)}/${index}`)),
        shown.startTime && section(`Runnables of attempt ${shown.attempt}`, timeline(lanes(shown, steps.filter((s) => s.attempt === shown.attempt), job.taskGroups?.[0].taskSpec))),
      ]);
    patch(bottom,
      shown?.startTime && section("Use", charts(series, request, instant(shown.startTime)),
        shown === attempts.at(-1) && series.length > 0 && h("div", { class: "actions" }, download("HDF5"), download("CSV"))),
      events.length > 0 && section("Events", eventTable(events)));
  }, 3000);
}

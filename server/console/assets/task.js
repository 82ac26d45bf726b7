// One task: its attempts, its runnables against their limits, its outputs, its log and its use.
import { get, jobName, pathOf } from "./api.js";
import { charts, holdsMemory } from "./charts.js";
import { h, patch } from "./dom.js";
import { cpus, devices, exactSize, exactSpan, instant, millis, moment, phrase, size, span } from "./format.js";
import { live } from "./live.js";
import { logViewer } from "./logs.js";
import { outputList } from "./outputs.js";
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
    const allowed = (fired ? (end?.limit ?? limit) : limit) ?? "0s";
    return {
      label, from, to, kind: { RUNNING: "busy", FAILED: "bad", STOPPED: "idle", SUCCEEDED: "good" }[stateOf(end)], note: [ending(end), " ", span(to - from)],
      limit: millis(allowed) ? { at: from + millis(allowed), text: `${kind} ${exactSpan(allowed)}`, fired } : undefined,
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

/** @param {API["Attempt"][]} attempts @param {API["Attempt"] | undefined} chosen @param {string} href */
const attemptTable = (attempts, chosen, href) =>
  table(attempts, {
    Attempt: (a) => (a === chosen ? h("b", {}, `Attempt ${a.attempt}`) : h("a", { href: `${href}?attempt=${a.attempt}` }, `Attempt ${a.attempt}`)),
    Result: (a) => [a.outcome || a.startTime ? ending(a.outcome) : badge("ASSIGNED"), " ", a.outcome?.signal, a.outcome?.detail],
    Node: (a) => a.node && [nodeLink(a.node), " ", a.devices?.join(", ")],
    Started: (a) => a.startTime && moment(a.startTime),
    Ran: (a) => a.startTime && span(instant(a.endTime) - instant(a.startTime)),
    "CPU time": (a) => a.usage?.cpuTime && span(millis(a.usage.cpuTime)),
    "Peak memory": (a) => a.usage?.peakMemoryBytes && size(a.usage.peakMemoryBytes / 2 ** 20),
  });

/** Sets what the job asked for apart from what it got by default. @param {API["Resources"]} request @param {API["Defaults"]} defaults */
function amounts(request, defaults) {
  const all = [
    { words: cpus(request.cpuMilli), isDefault: defaults.cpu },
    ...(holdsMemory(request, defaults) ? [{ words: exactSize(request.memoryMib), isDefault: defaults.memory }] : []),
    ...devices(request).map((words) => ({ words, isDefault: false })),
  ];
  /** @param {boolean} wanted */
  const listed = (wanted) => all.filter(({ isDefault = false }) => isDefault === wanted).map(({ words }) => words).join(", ");
  return { Request: listed(false), Default: listed(true) };
}

/** Google's API has a cancelled task as failed. @param {API["Task"]} task @param {API["Attempt"]} [last] */
function stateOfTask(task, last) {
  const state = task.status?.state ?? "PENDING";
  return state === "FAILED" && last?.outcome?.stopped === "CANCELLED" ? "CANCELLED" : state;
}

/** @param {Visit} visit */
export async function show(visit) {
  const { root, signal, query } = visit;
  const name = jobName(visit.path);
  const index = pathOf(visit.path[3]);
  const base = `/candor/v1/${name}`;
  const href = `${jobHref(name)}/${index}`;
  const wanted = query.get("attempt") || null;
  /** @type {[API["Job"], API["JobSummary"]]} */
  const [job, { defaults = {} }] = await Promise.all([get(`/v1/${name}`, signal), get(`${base}:wait?timeout=0s`, signal)]);
  const top = h("div");
  const bottom = h("div");
  const log = logViewer(base, index, wanted, signal);
  const outputs = outputList(name, index, job.candor?.outputs ?? [], signal);
  root.append(top, outputs.element, log.element, bottom);

  /** @param {API["Attempt"][]} attempts @param {API["Attempt"] | undefined} chosen */
  function attemptSection(attempts, chosen) {
    if (attempts.length === 0) return empty("This task has not started. ", h("a", { href: jobHref(name) }, "See why"));
    const all = h("a", { href }, "Show the log of all attempts");
    return section("Attempts", attemptTable(attempts, chosen, href),
      wanted && !chosen && h("p", {}, `This task has no attempt ${wanted}. `, all),
      chosen && attempts.length > 1 && h("p", {}, all));
  }

  /** @param {API["Attempt"]} shown @param {string} format */
  const download = (shown, format) =>
    h("a", { class: "button", download: true, href: `${base}/tasks/${index}/profile?format=${format.toLowerCase()}&attempt=${shown.attempt}` }, `Download ${format}`);

  let drawn = "";
  let hadEnded = false;
  live(visit, async () => {
    /** @type {API["Task"]} */
    const task = await get(`/v1/${name}/taskGroups/group0/tasks/${index}`, signal);
    if (task.status?.state !== "RUNNING" && JSON.stringify(task) === drawn) return;
    /** @type {[API["AttemptPage"], API["StepList"], API["Profile"]]} */
    const [{ attempts, request }, recorded, profile] = await Promise.all([
      get(`${base}/attempts?task=${index}&pageSize=1000`, signal), get(`${base}/steps?task=${index}`, signal), get(`${base}/profile?task=${index}&points=${chartPoints}`, signal),
    ]);
    // The viewer stops polling when the log ends, or if its attempt does not exist. A retry can change both.
    if (hadEnded || log.element.hidden) log.reread();
    hadEnded = !["PENDING", "ASSIGNED", "RUNNING"].includes(task.status?.state ?? "PENDING");
    const chosen = attempts.find((a) => String(a.attempt) === wanted);
    log.element.hidden = wanted !== null && !chosen;
    const shown = wanted ? chosen : attempts.at(-1);
    const steps = recorded.steps.filter((s) => s.attempt === shown?.attempt);
    const series = profile.series.filter((s) => s.attempt === shown?.attempt);
    const events = task.status?.statusEvents ?? [];
    patch(top, heading(`Task ${index}`, badge(stateOfTask(task, attempts.at(-1)))), facts({ Job: jobLink(name), ...amounts(request, defaults) }),
      attemptSection(attempts, chosen),
      shown?.startTime && section(`Runnables of attempt ${shown.attempt}`, timeline(lanes(shown, steps, job.taskGroups?.[0].taskSpec))));
    patch(bottom,
      shown?.startTime && section(`Use of attempt ${shown.attempt}`, charts(series, { attempt: shown, steps, request, defaults }),
        series.length > 0 && h("div", { class: "actions" }, download(shown, "HDF5"), download(shown, "CSV"))),
      events.length > 0 && section("Events", eventTable(events)));
    const lastBegun = attempts.findLast((a) => a.startTime);
    outputs.element.hidden = log.element.hidden || (hadEnded && !lastBegun);
    await outputs.show(chosen ?? (hadEnded ? lastBegun : undefined));
    drawn = JSON.stringify(task);
  }, 3000);
}

// The page of one job: its explanation, its timeline and its tasks.
import { controlJob, isActive } from "./actions.js";
import { get, jobName, may, queryOf } from "./api.js";
import { cancelJobs, deleteJobs } from "./bulk.js";
import { h, patch } from "./dom.js";
import { explanation } from "./explanation.js";
import { moment } from "./format.js";
import { taskGrid } from "./grid.js";
import { live } from "./live.js";
import { specOf } from "./spec.js";
import { jobLanes, timeline } from "./timeline.js";
import { signalJob, updateJob } from "./update.js";
import { badge, button, copyable, eventTable, facts, heading, idOf, isCancelled, jobHref, section, toneOf } from "./widgets.js";

/** What a job waits for can change while the job does not, so its details are fetched at least this often. */
const detailsMaxAge = 15_000;

/** @param {API["JobSummary"]} job @param {API["Job"]} stored @param {API["Explanation"]} why */
function actions(job, stored, why) {
  const { name, state, tasks } = job;
  const retry = state === "CANCELLED" ? "Retry unfinished tasks" : "Retry failed tasks";
  const canBeRetried = ["FAILED", "CANCELLED"].includes(state) && !stored.candor?.clientTimeout;
  const held = why.blockers.some((blocker) => blocker.code === "HELD");
  return [
    isActive(state) && held && may("releaseJob") && button("Release", () => controlJob(name, "release")),
    isActive(state) && !held && tasks.pending > 0 && may("holdJob") && button("Hold", () => controlJob(name, "hold")),
    isActive(state) && may("updateJob") && button("Update", () => updateJob(job, stored)),
    tasks.running > 0 && may("signalJob") && button("Signal", () => signalJob(job)),
    canBeRetried && may("retryJob") && button(retry, () => controlJob(name, "retry")),
    may("createJob") && h("a", { class: "button", href: `#/new?${queryOf({ clone: name })}` }, "Clone"),
    isActive(state) && may("cancelJob") && button("Cancel", () => cancelJobs([job]), "danger"),
    may("deleteJob") && button("Delete", async () => (await deleteJobs([job])) && location.assign("#/jobs"), "danger"),
  ];
}

/** @param {API["JobSummary"]} job @param {API["Job"]} stored */
function factsOf(job, stored) {
  const [, project, , location] = job.name.split("/");
  /** @param {string} filter @param {string} value */
  const alike = (filter, value) => h("a", { href: `#/jobs?${queryOf({ [filter]: value })}` }, value);
  const labels = Object.entries(stored.labels ?? {}).map(([key, value]) => [alike("label", `${key}=${value}`), " "]);
  return facts({
    Number: job.number, Project: alike("project", project), Location: location, Queue: alike("queue", job.queue), Owner: alike("owner", job.owner),
    Priority: job.priority, Created: moment(job.createTime), [isCancelled(job) ? "Cancelled by" : "Tasks cancelled by"]: job.cancelledBy,
    Labels: labels.length > 0 && labels,
  });
}

/** @param {Visit} visit */
export function show(visit) {
  const { root, signal } = visit;
  const name = jobName(visit.path);
  const top = h("div");
  const bottom = h("div");
  const grid = taskGrid(jobHref(name), signal);
  const tasks = section("Tasks", grid.element);
  /** @type {API["Explanation"]} */
  let why;
  /** @type {API["Job"]} */
  let stored;
  /** @type {API["TaskStates"]} */
  let states;
  let detailedKey = ""; // This sums up the job as it was when its spec and events were fetched.
  let detailedAt = 0;
  let explainedVersion = -1; // The explanation is known to be no older than this version of the job.

  /** @returns {Promise<API["JobSummary"]>} */
  const getJob = () => get(`/candor/v1/${name}:wait?timeout=0s`, signal);
  const readStates = async () => void (states = await get(`/candor/v1/${name}/taskStates`, signal));
  const readWhy = async () => void (why = await get(`/candor/v1/${name}:explain`, signal));
  const readStored = async () => void (stored = await get(`/v1/${name}`, signal));

  /** Reads everything at once, which is quickest. The parts may differ in age, so the next round reads the details again. */
  async function readAll() {
    const [job] = await Promise.all([getJob(), readStates(), readWhy(), readStored()]);
    detailedKey = "";
    return job;
  }

  /**
   * Reads what has changed. The explanation costs the engine time, so it follows the states, which
   * the server renews less often for a large job. It is read after them, and so is never behind the grid.
   */
  async function readChanges() {
    const job = await getJob();
    const key = String([job.uid, job.state, job.startTime, job.endTime, job.reason, job.queue, job.priority, job.tasks.failed > 0, job.tasks.pending > 0]);
    const isStale = key !== detailedKey || (!job.endTime && Date.now() - detailedAt > detailsMaxAge);
    if (key !== detailedKey || job.version !== states.version) await readStates();
    await Promise.all([(isStale || states.version !== explainedVersion) && readWhy(), isStale && readStored()]);
    explainedVersion = states.version;
    if (isStale) {
      detailedKey = key;
      detailedAt = Date.now();
    }
    return job;
  }

  live(visit, async (woken) => {
    const job = woken || !why || !stored || !states ? await readAll() : await readChanges();
    patch(top, heading(idOf(name), badge(job.state), actions(job, stored, why)), factsOf(job, stored),
      h("section", { class: `why ${toneOf(job.state)}`, "aria-label": "Explanation" }, explanation(why)), section("Timeline", timeline(jobLanes(job, stored, why))));
    patch(bottom, section("Events", eventTable(stored.status?.statusEvents ?? [])),
      h("section", {}, h("details", {}, h("summary", {}, h("h2", {}, "Effective spec")), copyable(specOf(stored)))));
    if (!top.isConnected) root.append(top, tasks, bottom);
    grid.update(states);
  });
}

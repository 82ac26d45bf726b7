// The page of one job: its explanation, its timeline and its tasks.
import { cancelJobs, controlJob, deleteJobs, isActive } from "./actions.js";
import { get, jobName, may, queryOf } from "./api.js";
import { h, patch } from "./dom.js";
import { explanation } from "./explanation.js";
import { instant, millis, moment, phrase, span } from "./format.js";
import { taskGrid } from "./grid.js";
import { live } from "./live.js";
import { specOf } from "./spec.js";
import { timeline } from "./timeline.js";
import { badge, button, copyable, eventTable, facts, heading, idOf, jobHref, section, toneOf } from "./widgets.js";

/** An explanation costs the engine time, so it is refreshed only this often while a job merely makes progress. */
const explanationMaxAge = 15_000;

/** @param {API["JobSummary"]} job @param {API["Explanation"]} why */
function actions({ name, state, tasks }, why) {
  const held = why.blockers.some((blocker) => blocker.code === "HELD");
  return [
    isActive(state) && held && may("releaseJob") && button("Release", () => controlJob(name, "release")),
    isActive(state) && !held && tasks.pending > 0 && may("holdJob") && button("Hold", () => controlJob(name, "hold")),
    ["FAILED", "CANCELLED"].includes(state) && may("retryJob") && button("Retry failed tasks", () => controlJob(name, "retry")),
    may("createJob") && h("a", { class: "button", href: `#/new?${queryOf({ clone: name })}` }, "Clone"),
    isActive(state) && may("cancelJob") && button("Cancel", () => cancelJobs([name]), "danger"),
    may("deleteJob") && button("Delete", async () => (await deleteJobs([name])) && location.assign("#/jobs"), "danger"),
  ];
}

/** @param {API["JobSummary"]} job @param {API["Explanation"]} why */
function lanes(job, why) {
  const [created, started, ended] = [job.createTime, job.startTime ?? job.endTime, job.endTime].map(instant);
  const waits = why.history.map((wait) => {
    const goesOn = why.blockers.some((b) => b.code === wait.code && b.resource === wait.resource);
    const to = goesOn ? ended : instant(wait.lastTime);
    return {
      label: phrase(wait.code) + (wait.resource ? ` (${wait.resource})` : ""), from: instant(wait.firstTime), to, kind: wait.count > 1 ? "wait hatched" : "wait",
      note: span(millis(wait.waited) + to - instant(wait.lastTime)) + (wait.count > 1 ? `, in ${wait.count} spells` : ""),
    };
  });
  return [
    { label: "Queued", from: created, to: started, kind: "idle", note: span(started - created) },
    ...waits,
    ...(job.startTime ? [{ label: "Running", from: started, to: ended, kind: toneOf(job.state), note: span(ended - started) }] : []),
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
    Priority: job.priority, Created: moment(job.createTime), Labels: labels.length > 0 && labels,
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
  /** @type {[API["Explanation"], API["Job"]]} */
  let details;
  let explainedKey = ""; // This sums up the job as it was when the details were fetched.
  let explainedAt = 0;
  let gridVersion = -1;

  /** @returns {Promise<typeof details>} */
  const getDetails = () => Promise.all([get(`/candor/v1/${name}:explain`, signal), get(`/v1/${name}`, signal)]);

  /** @returns {Promise<API["TaskStates"]>} */
  const getStates = () => get(`/candor/v1/${name}/taskStates`, signal);

  live(visit, async (woken) => {
    const early = woken && getStates().catch(() => undefined); // If this early request fails, it is repeated below.
    /** @type {[API["JobSummary"], typeof details | false]} */
    const [job, fresh] = await Promise.all([get(`/candor/v1/${name}:wait?timeout=0s`, signal), woken && getDetails()]);
    const key = String([job.uid, job.state, job.reason, job.tasks.failed > 0, job.tasks.pending > 0]);
    const isStale = !job.endTime && Date.now() - explainedAt > explanationMaxAge;
    if (fresh || key !== explainedKey || isStale) {
      details = fresh || (await getDetails());
      // If the job changed between the two requests, the next round fetches the details again.
      explainedKey = details[0].state === job.state ? key : "";
      explainedAt = Date.now();
    }
    const [why, stored] = details;
    patch(top, heading(idOf(name), badge(job.state), actions(job, why)), factsOf(job, stored),
      h("section", { class: `why ${toneOf(job.state)}`, "aria-label": "Explanation" }, explanation(why)), section("Timeline", timeline(lanes(job, why))));
    patch(bottom, section("Events", eventTable(stored.status?.statusEvents ?? [])),
      h("section", {}, h("details", {}, h("summary", {}, h("h2", {}, "Effective spec")), copyable(specOf(stored)))));
    if (!top.isConnected) root.append(top, tasks, bottom);

    const states = (await early) || (job.version === gridVersion ? undefined : await getStates());
    gridVersion = states?.version ?? gridVersion;
    grid.update(states?.runs);
  });
}

// Cancels or deletes some jobs, and says what became of each.
import { call, messageOf, queryOf } from "./api.js";
import { isActive } from "./actions.js";
import { ask, notify } from "./dialogs.js";
import { h } from "./dom.js";
import { plural } from "./format.js";
import { refresh } from "./live.js";
import { idOf } from "./widgets.js";

/** @typedef {API["JobSummary"]} Job */

/**
 * @typedef {object} Change
 * @property {string} verb
 * @property {string} done
 * @property {string} effect
 * @property {(job: Job) => boolean} applies
 * @property {(job: Job) => Promise<unknown>} send
 * @property {(job?: Job) => boolean} missed says from the job as it is afterwards that the change came too late
 */

/** @type {Change} */
const cancellation = {
  verb: "Cancel", done: "Cancelled", effect: "Running tasks are stopped, and the others never start.",
  applies: (job) => isActive(job.state),
  send: (job) => call("POST", `/v1/${job.name}:cancel`),
  // As on Google, the server accepts the cancellation of a job that has ended, and changes nothing.
  missed: (job) => job?.state === "SUCCEEDED" || job?.state === "FAILED",
};

/** @type {Change} */
const deletion = {
  verb: "Delete", done: "Deleted", effect: "Running tasks are stopped. Logs and history are removed for good.",
  applies: (job) => job.state !== "DELETION_IN_PROGRESS",
  send: (job) => call("DELETE", `/v1/${job.name}`),
  missed: () => false,
};

/** @type {Record<string, string>} */
const endings = { SUCCEEDED: "succeeded", FAILED: "failed", CANCELLED: "been cancelled", CANCELLATION_IN_PROGRESS: "been cancelled" };

/** Says why a change was not needed. @param {Job} [job] absent if it is gone */
const tooLate = (job) => ` had already ${endings[job?.state ?? ""] ?? "been deleted"}.`;

/** Reads jobs as they are now. It goes by number, because a deleted job's name can be used again. @param {Job[]} jobs */
async function reread(jobs) {
  const filter = jobs.map((job) => `number=${job.number}`).join(" OR ");
  /** @type {API["JobSummaryPage"]} */
  const page = await call("GET", `/candor/v1/projects/-/locations/-/jobs?${queryOf({ filter, pageSize: String(jobs.length) })}`);
  return new Map(page.jobs.map((job) => [job.number, job]));
}

/**
 * Applies a change to every job, even if some refuse it. Each job that is not changed gets the end of a sentence about it.
 * @param {Change} change @param {Job[]} jobs
 */
async function apply(change, jobs) {
  /** @type {Map<Job, string>} */
  const unchanged = new Map();
  let refused = false;
  const before = await reread(jobs);
  await Promise.all(jobs.map(async (job) => {
    const current = before.get(job.number);
    if (!current || !change.applies(current)) {
      unchanged.set(job, tooLate(current));
      return;
    }
    try {
      await change.send(job);
    } catch (error) {
      unchanged.set(job, `: ${messageOf(error)}.`);
      refused = true;
    }
  }));
  const after = await reread(jobs);
  for (const job of jobs) {
    const current = after.get(job.number);
    if (!unchanged.has(job) && change.missed(current)) unchanged.set(job, tooLate(current));
  }
  return { unchanged, refused };
}

const maxNamed = 3;

/** @param {Job[]} jobs */
function named(jobs) {
  const ids = jobs.slice(0, maxNamed).map((job) => idOf(job.name));
  if (jobs.length > maxNamed) ids.push(`${jobs.length - maxNamed} more`);
  return new Intl.ListFormat("en-GB").format(ids);
}

/** @param {Job[]} jobs */
const subject = (jobs) => (jobs.length === 1 ? idOf(jobs[0].name) : plural(jobs.length, "job"));

/** @param {Change} change @param {Job[]} jobs @param {Map<Job, string>} unchanged */
function account(change, jobs, unchanged) {
  if (unchanged.size === 0) return `${change.done} ${subject(jobs)}.`;
  const alike = Map.groupBy(jobs.filter((job) => unchanged.has(job)), (job) => unchanged.get(job));
  const sentences = [...alike].slice(0, maxNamed + 1).map(([ending, some]) => named(some) + ending);
  const unlisted = [...alike.values()].slice(sentences.length).flat();
  if (unlisted.length > 0) sentences.push(`${plural(unlisted.length, "other job")} did not change either.`);
  const count = jobs.length - unchanged.size;
  const total = count > 0 ? `${change.done} ${count} of ${subject(jobs)}.` : `Nothing was ${change.done.toLowerCase()}.`;
  return [total, ...sentences].join(" ");
}

/** Resolves to whether the user confirmed and no job refused. @param {Change} change @param {Job[]} jobs */
async function confirmAndApply(change, jobs) {
  const listing = jobs.length > 1 && h("p", { class: "muted" }, jobs.map((job) => idOf(job.name)).join(", "));
  const confirmed = await ask(`${change.verb} ${subject(jobs)}?`, `Yes, ${change.verb.toLowerCase()}`, h("p", {}, change.effect), listing);
  if (!confirmed) return false;
  try {
    const { unchanged, refused } = await apply(change, jobs);
    notify(account(change, jobs, unchanged), refused);
    return !refused;
  } catch (error) {
    notify(`It is not known what was ${change.done.toLowerCase()}: ${messageOf(error)}.`, true);
    return false;
  } finally {
    refresh();
  }
}

/** @param {Job[]} jobs */
export const cancelJobs = (jobs) => confirmAndApply(cancellation, jobs);

/** @param {Job[]} jobs */
export const deleteJobs = (jobs) => confirmAndApply(deletion, jobs);

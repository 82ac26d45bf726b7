// The page for writing and submitting a job. As the user types, it says whether the job would start.
import { call, get, isTransient, jobName, may, messageOf, queryOf, Refusal } from "./api.js";
import { jobsPath, submitCommands } from "./commands.js";
import { notify } from "./dialogs.js";
import { h, patch } from "./dom.js";
import { Drafts } from "./draft.js";
import { explanation } from "./explanation.js";
import { live, refresh } from "./live.js";
import { mistakesIn } from "./mistakes.js";
import { draftSheet } from "./sheet.js";
import { cloneOf } from "./spec.js";
import { badge, copyable, empty, form, heading, idOf, jobHref, section } from "./widgets.js";

/** @typedef {{name: Record<string, string>, file: string}} Job */

/** @param {unknown} error @param {number[]} statuses */
const hasStatus = (error, ...statuses) => error instanceof Refusal && statuses.includes(error.status);

/** @param {Job} job */
const keyOf = ({ name, file }) => JSON.stringify([name, file]);

/** @param {string} fullName @param {AbortSignal} signal @returns {Promise<import("./draft.js").Draft>} */
async function draftOfClone(fullName, signal) {
  const [, project, , location, , original] = fullName.split("/");
  const name = jobName([project, location, original]);
  /** @type {[API["Job"], API["JobSummary"]]} */
  const [stored, summary] = await Promise.all([get(`/v1/${name}`, signal), get(`/candor/v1/${name}:wait?timeout=0s`, signal)]);
  const lacksEnvironment = stored.status?.statusEvents?.some((event) => event.description?.startsWith("The job's environment is not shown"));
  return {
    name: { id: "", project, location }, file: cloneOf(stored, summary.defaults), changes: {}, inEditor: true, original,
    warning: lacksEnvironment ? `This clone lacks the environment of ${original}, which only its owner and admins may read.` : undefined,
  };
}

/** @param {Job} job */
const shellCommands = ({ name, file }) =>
  Object.entries(submitCommands(name, file)).map(([tool, command]) => h("details", {}, h("summary", {}, tool), copyable(command),
    tool === "gcloud" && /^\s*"?candor"?\s*:/m.test(file) &&
      h("p", { class: "mistake" }, "gcloud cannot send the candor object: use curl, or the labels candor-queue and candor-profile.")));

/** @param {API["Check"]} check */
const verdictOf = (check) => [
  check.startsNow ? badge("READY", "Would start now") : [badge("QUEUED", "Would wait"), explanation(check.explanation)],
  check.notes.map((note) => h("p", { class: "muted" }, note)),
];

/** @param {Visit} visit */
export async function show(visit) {
  const { root, query, signal } = visit;
  if (!may("createJob")) return root.append(heading("New job"), empty("Your role may not submit jobs. Ask an admin for a submitter's token."));
  const drafts = new Drafts();
  const cloned = query.get("clone");
  if (cloned) {
    drafts.replace(await draftOfClone(cloned, signal));
    history.replaceState(null, "", "#/new"); // A reload must not clone the job again, over the user's edits.
  }
  const sheet = draftSheet(drafts, signal);
  const verdict = h("div", { "aria-live": "polite" });
  const commands = h("div");
  const submitButton = h("button", { class: "primary" }, "Submit");

  /** @param {string[]} messages */
  function showRefusal(messages) {
    sheet.mark(mistakesIn(messages));
    patch(verdict, badge("FAILED", "Would be refused"), h("p", {}, "Mend what is marked."));
  }

  /** @param {Content[]} content */
  function showVerdict(...content) {
    sheet.mark([]);
    patch(verdict, content);
  }

  async function submit() {
    submitButton.disabled = true;
    try {
      const job = await sheet.settle();
      if (job.mistakes.length > 0) throw new Refusal(400, job.mistakes.join("\n"));
      const parameters = queryOf({ jobId: job.name.id, requestId: drafts.requestId(keyOf(job)) });
      /** @type {API["Job"]} */
      const { name = "" } = await call("POST", `${jobsPath(job.name)}?${parameters}`, job.file);
      drafts.finish();
      notify(`Submitted ${idOf(name)}.`);
      if (!signal.aborted) location.assign(jobHref(name));
    } catch (error) {
      submitButton.disabled = false;
      showFailedSubmission(error);
    }
  }

  /** @param {unknown} error */
  function showFailedSubmission(error) {
    if (isTransient(error)) return notify(`The job may not have arrived: ${messageOf(error)}. Submit again, which makes no second job.`, true);
    if (!(error instanceof Refusal)) return; // The user has left the page before anything was sent.
    if (hasStatus(error, 400, 409)) { // Had the request made a job that still exists, that would have been the answer.
      delete drafts.current.request;
      drafts.save();
    }
    notify(`The job was not submitted: ${mistakesIn([error.message])[0].text}`, true);
    refresh();
  }

  async function check() {
    const job = await sheet.settle();
    patch(commands, shellCommands(job));
    /** @type {API["Check"] | Refusal} */
    const answer = await call("POST", `/candor${jobsPath(job.name)}:check?${queryOf({ jobId: job.name.id })}`, job.file, signal).catch((error) => error);
    if (isTransient(answer) || signal.aborted) throw answer;
    // The lines of an answer are wrong for a file that has changed since, and a submission's own job may have taken the name.
    if (submitButton.disabled || keyOf(await sheet.settle()) !== keyOf(job)) return;
    const mayBeSubmitted = hasStatus(answer, 409) && drafts.current.request?.job === keyOf(job);
    if (mayBeSubmitted) showVerdict(h("p", {}, "A job has this name, perhaps from your submission that had no answer. Submit again to see it."));
    else if (answer instanceof Refusal) showRefusal([answer.message, ...job.mistakes]);
    else if (job.mistakes.length > 0) showRefusal(job.mistakes);
    else showVerdict(verdictOf(answer));
  }

  sheet.showDraft();
  await sheet.settle().catch(() => {}); // The check below meets the same error, and shows it.
  if (signal.aborted) return;
  root.append(sheet.top, h("div", { class: "columns" },
    h("section", {}, form("stack", submit, sheet.content, h("div", {}, submitButton))),
    h("div", {}, section("Would it start now?", verdict), section("The same from a shell", commands))));
  live(visit, () => check().catch((error) => {
    if (isTransient(error) || !(error instanceof Refusal)) throw error;
    showRefusal([error.message]);
  }), 15_000);
}

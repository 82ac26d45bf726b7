// Turns the commands that an explanation suggests into buttons.
import { clearDevice, controlJob, resumeNode } from "./actions.js";
import { call, jobName, may } from "./api.js";
import { ask, report } from "./dialogs.js";
import { h } from "./dom.js";
import { button, copyable } from "./widgets.js";

/** @param {string} reference a job's id, full name or number */
async function resolve(reference) {
  if (/^\d+$/.test(reference)) return /** @type {API["JobSummary"]} */ (await call("GET", `/candor/v1/jobs/${reference}`)).name;
  return reference.includes("/") ? reference : jobName(["default", "local", reference]);
}

/** @param {string} verb @param {object} body @param {string} command the command that does the same */
async function changeCluster(verb, body, command) {
  const confirmed = await ask("Change the cluster?", "Yes, change it", h("pre", {}, command));
  if (confirmed) await report(call("POST", `/candor/v1/cluster:${verb}`, JSON.stringify(body)), "The cluster is changed.");
}

/**
 * The commands that get a button. Each has a pattern for the whole command, the operation that
 * the user must be allowed, the button's label, and its action.
 * @type {[RegExp, string, string, (...words: string[]) => unknown][]}
 */
const known = [
  [/^candor device clear ([\w.-]+) ([\w.:-]+)$/, "clearDevice", "Clear the device", clearDevice],
  [/^candor node resume ([\w.-]+)$/, "resumeNode", "Resume the node", resumeNode],
  [/^candor release ([\w/-]+)$/, "releaseJob", "Release", async (job) => controlJob(await resolve(job), "release")],
  [/^candor retry ([\w/-]+)$/, "retryJob", "Retry", async (job) => controlJob(await resolve(job), "retry")],
  [/^candor remove reservation ([\w.-]+)$/, "removeClusterEntry", "Remove", (name) => changeCluster("remove", { kind: "reservation", name }, `candor remove reservation ${name}`)],
];

/**
 * Shows a fix: a command can be copied or run, and anything else is shown as advice.
 * @param {string} text @param {API["ClusterEdit"]} [edit] what the command does to the cluster file
 */
export function fix(text, edit) {
  if (!/^(candor|gcloud|kubectl) /.test(text)) return h("p", {}, h("b", {}, "Fix: "), text);
  if (edit && may("editCluster")) return copyable(text, button("Apply", () => changeCluster("edit", edit, text), "primary"));
  const [pattern, , label, apply] = known.find(([pattern, operation]) => pattern.test(text) && may(operation)) ?? [];
  return copyable(text, label && button(label, () => apply?.(...(pattern?.exec(text) ?? []).slice(1)), "primary"));
}

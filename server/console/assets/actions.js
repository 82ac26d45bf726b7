// The changes that pages offer. Those that cannot be undone ask for confirmation first.
import { call, may, messageOf, pathOf } from "./api.js";
import { ask, report } from "./dialogs.js";
import { h } from "./dom.js";
import { plural } from "./format.js";
import { button, field, idOf } from "./widgets.js";

/** @param {string} state */
export const isActive = (state) => ["QUEUED", "SCHEDULED", "RUNNING"].includes(state);

/** Applies a change to every job, even if some fail. @param {string[]} names @param {(name: string) => Promise<unknown>} change */
async function forEachJob(names, change) {
  /** @type {string[]} */
  const failures = [];
  await Promise.all(names.map((name) => change(name).catch((error) => failures.push(`${idOf(name)}: ${messageOf(error)}`))));
  if (failures.length) throw new Error(`${failures.length} of ${names.length} failed. ${failures[0]}`);
}

/** @param {string[]} names */
const subject = (names) => (names.length === 1 ? idOf(names[0]) : plural(names.length, "job"));

/** @param {string[]} names */
const listing = (names) => names.length > 1 && h("p", { class: "muted" }, names.map(idOf).join(", "));

/** @param {string[]} names */
export async function cancelJobs(names) {
  const confirmed = await ask(`Cancel ${subject(names)}?`, "Yes, cancel", h("p", {}, "Running tasks are stopped, and the others never start."), listing(names));
  if (!confirmed) return false;
  return report(forEachJob(names, (name) => call("POST", `/v1/${name}:cancel`)), `Cancelled ${subject(names)}.`);
}

/** @param {string[]} names */
export async function deleteJobs(names) {
  const confirmed = await ask(`Delete ${subject(names)}?`, "Yes, delete", h("p", {}, "Running tasks are stopped. Logs and history are removed for good."), listing(names));
  if (!confirmed) return false;
  return report(forEachJob(names, (name) => call("DELETE", `/v1/${name}`)), `Deleted ${subject(names)}.`);
}

const outcomes = { hold: "is held", release: "is released", retry: "runs its failed tasks again" };

/** @param {string} name @param {keyof typeof outcomes} verb */
export const controlJob = (name, verb) => report(call("POST", `/candor/v1/${name}:${verb}`), `${idOf(name)} ${outcomes[verb]}.`);

/** A node's state and the reason for it, as in "stopped: its agent was shut down". @param {API["Node"]} node */
const condition = ({ state, reason }) => `${state.toLowerCase().replaceAll("_", " ")}: ${reason}`;

/** @param {API["Node"]} node */
const resumed = (node) => (node.state === "READY" ? `${node.name} takes tasks again.` : `${node.name} is resumed, but takes no tasks while it is ${condition(node)}.`);

/** @param {string} node */
export const resumeNode = (node) => report(call("POST", `/candor/v1/nodes/${pathOf(node)}:resume`), resumed);

/** @param {API["Node"]} node */
const drained = (node) => (node.state.startsWith("DRAIN") ? `${node.name} takes no new tasks.` : `${node.name} is ${condition(node)}.`);

/** @param {string} node */
async function drainNode(node) {
  const answer = await ask(`Drain ${node}?`, "Yes, drain", h("p", {}, "It gets no new tasks. Those that run there finish."),
    field("Reason, which waiting jobs are told", h("input", { name: "reason", required: true, maxlength: 256 })));
  if (answer) await report(call("POST", `/candor/v1/nodes/${pathOf(node)}:drain`, { reason: answer.get("reason") }), drained);
}

/** @param {API["Node"]} node */
export const drainOrResume = (node) =>
  node.drainedBy || node.state.startsWith("DRAIN")
    ? may("resumeNode") && button("Resume", () => resumeNode(node.name))
    : may("drainNode") && button("Drain", () => drainNode(node.name));

/** @param {string} node @param {string} device */
export async function clearDevice(node, device) {
  const confirmed = await ask(`Clear ${device} of ${node}?`, "Yes, clear", h("p", {}, "Tasks get the device again, so repair it first. If it is missing, it is forgotten instead."));
  /** @param {API["Node"]} answer */
  const cleared = ({ devices }) => (devices?.some(({ id }) => id === device) ? `${device} is back in use.` : `${device} was missing, and is forgotten.`);
  if (confirmed) await report(call("POST", `/candor/v1/nodes/${pathOf(node, "devices", device)}:clear`), cleared);
}

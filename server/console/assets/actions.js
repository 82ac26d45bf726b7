// The changes that pages offer. Those that cannot be undone ask for confirmation first.
import { call, may, pathOf } from "./api.js";
import { ask, report } from "./dialogs.js";
import { h } from "./dom.js";
import { button, field, idOf } from "./widgets.js";

/** @param {string} state */
export const isActive = (state) => ["QUEUED", "SCHEDULED", "RUNNING"].includes(state);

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

// The dialogs that change a job, and that send it a signal.
import { call } from "./api.js";
import { ask, report } from "./dialogs.js";
import { h } from "./dom.js";
import { field, idOf } from "./widgets.js";

/**
 * The fields that the user has changed. Those left alone are not sent, since a queue's rules may no longer allow them.
 * @param {FormData} answer @param {Record<string, string>} shown @returns {Partial<API["JobUpdate"]>}
 */
function changesOf(answer, shown) {
  /** @param {string} name */
  const changed = (name) => (answer.get(name) === shown[name] ? undefined : String(answer.get(name)));
  const minutes = changed("minutes");
  const priority = changed("priority");
  return {
    maxRunDuration: minutes === undefined ? undefined : `${(Number(minutes) * 60).toFixed(3)}s`,
    priority: priority === undefined ? undefined : Number(priority),
    queue: changed("queue"),
  };
}

/** @param {API["JobSummary"]} job @param {API["Job"]} stored */
export async function updateJob(job, stored) {
  const limit = stored.taskGroups?.[0]?.taskSpec?.maxRunDuration;
  const shown = { minutes: limit ? String(Number((parseFloat(limit) / 60).toFixed(4))) : "", priority: String(job.priority), queue: job.queue };
  /** @type {{queues: {name: string}[]}} */
  const { queues } = await call("GET", "/candor/v1/queues").catch(() => ({ queues: [] }));
  const names = new Set([job.queue, ...queues.map(({ name }) => name)]);
  const answer = await ask(`Update ${idOf(job.name)}?`, "Yes, update",
    field("Time limit in minutes, also of the tasks that run", h("input", { name: "minutes", type: "number", min: 0, max: 5_256_000, step: "any", value: shown.minutes })),
    field("Priority", h("input", { name: "priority", type: "number", min: 0, max: 99, required: true, value: shown.priority })),
    field("Queue", h("select", { name: "queue" }, [...names].map((name) => h("option", {}, name)))));
  if (!answer) return;
  const changes = changesOf(answer, shown);
  if (Object.values(changes).every((value) => value === undefined)) return;
  await report(call("POST", `/candor/v1/${job.name}:update`, changes), `${idOf(job.name)} is updated.`);
}

/** @param {API["JobSummary"]} job */
export async function signalJob(job) {
  const answer = await ask(`Send ${idOf(job.name)} a signal?`, "Yes, send", h("p", {}, "The processes that handle it get it. If none does, all get it, which usually ends the task."),
    field("Signal", h("input", { name: "signal", required: true, maxlength: 16, value: "USR1" })),
    field("Tasks, such as 0-3, or none for all that run", h("input", { name: "tasks", maxlength: 1000 })));
  if (!answer) return;
  const request = { signal: answer.get("signal"), tasks: answer.get("tasks") };
  await report(call("POST", `/candor/v1/${job.name}:signal`, request), `${idOf(job.name)} is sent the signal.`);
}

// A stored job as a job file.

/** Leaves out what the server has added about this one job. @param {API["Job"]} stored */
function withoutOutputs(stored) {
  const job = structuredClone(stored);
  for (const key of ["name", "uid", "status", "createTime", "updateTime"]) Reflect.deleteProperty(job, key);
  for (const group of job.taskGroups ?? []) Reflect.deleteProperty(group, "name");
  delete job.allocationPolicy?.labels?.["batch-job-id"];
  return job;
}

/** @param {API["Job"]} stored */
export const specOf = (stored) => JSON.stringify(withoutOutputs(stored), null, 2);

const defaultAmount = "2000";
const maxDefaultParallelism = 5000;

/** @param {object | undefined} parent @param {string} key */
function dropIfEmpty(parent, key) {
  if (parent && Object.keys(Reflect.get(parent, key) ?? {}).length === 0) Reflect.deleteProperty(parent, key);
}

/**
 * A file that makes the same job again. It lacks the defaults that the server has filled in. They would
 * count as the user's wishes, and a clone with more tasks or another location would keep the old ones.
 * @param {API["Job"]} stored @param {API["Defaults"]} defaults
 */
export function cloneOf(stored, defaults = {}) {
  const job = withoutOutputs(stored);
  const [group = {}] = job.taskGroups ?? [];
  const { taskSpec = {} } = group;
  const { computeResource = {} } = taskSpec;
  const { allocationPolicy = {} } = job;
  if (defaults.cpu && computeResource.cpuMilli === defaultAmount) delete computeResource.cpuMilli;
  if (defaults.memory && computeResource.memoryMib === defaultAmount) delete computeResource.memoryMib;
  if (taskSpec.maxRunDuration === "0s") delete taskSpec.maxRunDuration;
  if (Number(group.parallelism) === Number(group.taskCount) && Number(group.taskCount) <= maxDefaultParallelism) delete group.parallelism;
  if (String(allocationPolicy.location?.allowedLocations) === `regions/${stored.name?.split("/")[3]}`) delete allocationPolicy.location;
  dropIfEmpty(taskSpec, "computeResource");
  dropIfEmpty(allocationPolicy, "labels");
  dropIfEmpty(job, "allocationPolicy");
  return JSON.stringify(job, null, 2);
}

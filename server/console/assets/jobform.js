// The short form of a new job, and the examples of the editor.

/** The form's fields. A mistake is shown at the field whose pattern matches its path in the job file. */
export const fields = [
  { name: "script", label: "Script", path: /runnables(\[0\])?(\.script.*|\.container\.commands.*)?$/, value: 'echo "Hello from task $BATCH_TASK_INDEX"' },
  { name: "image", label: "Container image", path: /imageUri$/, placeholder: "None" },
  { name: "tasks", label: "Tasks", path: /taskCount$/, value: "1" },
  { name: "cpus", label: "CPUs a task", path: /cpuMilli$/, value: "1" },
  { name: "memory", label: "Memory a task, MiB", path: /memoryMib$/, value: "256" },
  { name: "limit", label: "Time limit", path: /maxRunDuration$/, placeholder: "Such as 90m" },
  { name: "retries", label: "Retries", path: /maxRetryCount$/, placeholder: "0" },
  { name: "queue", label: "Queue", path: /queue$/, placeholder: "The default" },
];

/** Text that is not a number is sent unchanged, so that the server says what is wrong with it. @param {string} text */
function numeric(text, factor = 1) {
  if (text === "") return undefined;
  const value = Number(text);
  return Number.isFinite(value) ? Number((value * factor).toFixed(6)) : text;
}

/** @param {Record<string, string>} values */
export function fileOf({ script, image, tasks, cpus, memory, limit, retries, queue }) {
  const runnable = image ? { container: { imageUri: image, ...(script && { entrypoint: "/bin/sh", commands: ["-c", script] }) } } : { script: { text: script } };
  const taskSpec = {
    runnables: [runnable], computeResource: { cpuMilli: numeric(cpus, 1000), memoryMib: numeric(memory) },
    maxRunDuration: limit || undefined, maxRetryCount: numeric(retries),
  };
  return JSON.stringify({ taskGroups: [{ taskCount: numeric(tasks), taskSpec }], labels: queue ? { "candor-queue": queue } : undefined }, null, 2);
}

/** @type {Record<string, string>} */
export const examples = {
  "An array of tasks": `taskGroups:
  - taskCount: 100
    parallelism: 4
    taskSpec:
      computeResource: {cpuMilli: 250, memoryMib: 64}
      maxRetryCount: 2
      runnables:
        - script:
            text: echo "Shard $BATCH_TASK_INDEX of $BATCH_TASK_COUNT"
`,
  "Steps with time limits": `taskGroups:
  - taskSpec:
      computeResource: {cpuMilli: 500, memoryMib: 64}
      maxRunDuration: 60s
      runnables:
        - {displayName: prepare, timeout: 10s, script: {text: sleep 2}}
        - {displayName: work, timeout: 30s, script: {text: sleep 5}}
        - {displayName: clean up, alwaysRun: true, script: {text: echo done}}
candor: {profile: all, profileInterval: 1s}
`,
  "A container": `taskGroups:
  - taskSpec:
      computeResource: {cpuMilli: 1000, memoryMib: 256}
      runnables:
        - container:
            imageUri: busybox
            commands: [echo, Hello from a container]
`,
  "A gang on GPUs": `taskGroups:
  - taskCount: 2
    taskSpec:
      computeResource: {cpuMilli: 1000, memoryMib: 1024}
      runnables:
        - script:
            text: echo "Rank $BATCH_TASK_INDEX has $CANDOR_DEVICES"
candor:
  minAvailable: 2
  devices: {nvidia-h100-80gb: 8}
`,
};

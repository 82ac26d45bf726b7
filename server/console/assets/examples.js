// The job files that a new job can start from.

export const blankFile = JSON.stringify({
  taskGroups: [{
    taskCount: 1,
    taskSpec: { runnables: [{ script: { text: 'echo "Hello from task $BATCH_TASK_INDEX"' } }], computeResource: { cpuMilli: 1000, memoryMib: 256 } },
  }],
}, null, 2);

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

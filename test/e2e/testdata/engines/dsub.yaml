# A task as dsub submits it: helpers around the user's command, all on one scratch disk. The helpers that copy
# files are scripts here, because the tests have no image with gsutil.
labels: {job-name: count, job-id: count--ada--270101-120000-00, user-id: ada, dsub-version: v0-5-1, task-attempt: ""}
taskGroups:
  - taskCount: 1
    taskCountPerNode: 1
    taskSpec:
      maxRunDuration: 604800s
      volumes:
        - {deviceName: datadisk, mountPath: /mnt/disks/data}
        - {gcs: {remotePath: candor-lab}, mountPath: /mnt/disks/data/mount/gs/candor-lab, mountOptions: [-o ro]}
      runnables:
        - background: true
          container:
            imageUri: candor-test/busybox:1
            entrypoint: /bin/sh
            volumes: ["/mnt/disks/data:/mnt/data"]
            commands: [-ec, 'mkdir -p /mnt/data/.logging "$HOME/.gsutil"; touch /mnt/data/.logging/.watching; sleep 600']
        - environment: {variables: {_SCRIPT_REPR: "'#!/bin/sh\\necho ${INPUT}'", USER_PROJECT: ""}}
          container:
            imageUri: candor-test/busybox:1
            entrypoint: /bin/sh
            volumes: ["/mnt/disks/data:/mnt/data"]
            commands: [-ec, 'cd /mnt/data; mkdir -m 777 -p input output workingdir; until [ -e .logging/.watching ]; do sleep 0.05; done']
        - script: {text: gsutil -mq cp gs://candor-lab/in/words.txt /mnt/disks/data/input/}
        - container:
            imageUri: candor-test/busybox:1
            entrypoint: /bin/env
            volumes: ["/mnt/disks/data:/mnt/data", "/mnt/disks/data/mount/gs/candor-lab:/mnt/data/mount/gs/candor-lab"]
            commands:
              - sh
              - -ec
              - |
                cd /mnt/data/workingdir
                cmp ../input/words.txt ../mount/gs/candor-lab/in/words.txt
                touch ../mount/gs/candor-lab/new 2>/dev/null || echo "the mount is read-only"
                wc -w < ../input/words.txt > ../output/count.txt
                echo "giving up" >&2
                exit 3
        - script: {text: gsutil -mq cp /mnt/disks/data/output/count.txt gs://candor-lab/out/}
        - alwaysRun: true
          script:
            text: |
              set -e
              cd /mnt/disks/data/.logging
              sed -n 's/^\[batch_task_logs\].*: \[task_id:task\/.*runnable_index:3\] //p' stdout-*.log stderr-*.log | cat ../output/count.txt - > log.txt
              gsutil -h Content-Type:text/plain -mq cp log.txt gs://candor-lab/logs/count.log
allocationPolicy:
  location: {allowedLocations: [regions/us-central1]}
  network: {networkInterfaces: [{}]}
  instances:
    - policy:
        machineType: custom-16-65536
        provisioningModel: STANDARD
        bootDisk: {type: pd-standard, sizeGb: 30}
        disks: [{deviceName: datadisk, newDisk: {type: pd-standard, sizeGb: 200}}]
logsPolicy: {destination: PATH, logsPath: /mnt/disks/data/.logging/}

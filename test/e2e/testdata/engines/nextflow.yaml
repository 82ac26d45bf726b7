# A process as Nextflow submits it. The engine has put .command.run into the bucket, and reads .exitcode and the outputs from there.
taskGroups:
  - taskSpec:
      computeResource: {cpuMilli: 1000, memoryMib: 64, bootDiskMib: 10240}
      maxRunDuration: 3600s
      maxRetryCount: 2
      lifecyclePolicies: [{action: RETRY_TASK, actionCondition: {exitCodes: [50001, 75]}}]
      volumes:
        - {gcs: {remotePath: candor-lab}, mountPath: /mnt/disks/candor-lab, mountOptions: [-o rw, -implicit-dirs]}
        - {deviceName: scratch, mountPath: /tmp}
      runnables:
        - environment: {}
          container:
            imageUri: candor-test/busybox:1
            options: --shm-size 64m
            volumes: ["/mnt/disks/candor-lab/work/ab/cdef:/mnt/disks/candor-lab/work/ab/cdef:rw"]
            commands:
              - /bin/sh
              - -o
              - pipefail
              - -c
              - >-
                trap "cp .command.log /mnt/disks/candor-lab/work/ab/cdef/" EXIT;
                /bin/sh /mnt/disks/candor-lab/work/ab/cdef/.command.run 2>&1 | tee .command.log
allocationPolicy:
  instances:
    - policy:
        machineType: c2d-highcpu-2
        provisioningModel: SPOT
        disks: [{deviceName: scratch, newDisk: {type: local-ssd, sizeGb: 375}}]
logsPolicy: {destination: CLOUD_LOGGING}

//go:build real

package e2e

import (
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/fakecompute"
	"github.com/candor-batch/candor/test/rig"
)

// Google Batch never starts these jobs, as it wants free quota for VMs that a reservation has paid for.
func TestReservedGPUsNeedNoFreeQuota(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		world string
		label bool
	}{
		"all is reserved": {world: "reservations: [{name: h100, zone: us-central1-b, machineType: a3-highgpu-8g, count: 2}]"},
		"another VM has the rest": {world: `reservations: [{name: h100, zone: us-central1-b, machineType: a3-highgpu-8g, count: 1}]
instances: [{name: other, zone: us-central1-a, machineType: a3-highgpu-8g, reservationAffinity: NO_RESERVATION}]`},
		"with the label": {"reservations: [{name: h100, zone: us-central1-b, machineType: a3-highgpu-8g, count: 2}]", true},
	} {
		t.Run(name, func(t *testing.T) {
			p := startPool(t, h100Quota+c.world, true)
			p.Submit("hello", reservationJob("a3-highgpu-8g", c.label))
			p.Await("hello", model.JobSucceeded)
			contains(t, p.Logs("hello"), "from task 0\n", "from task 1\n", "from task 2\n")
			contains(t, p.Do("describe", "hello"), "machineType: a3-highgpu-8g", `taskPack: "3"`)
			p.awaitVMs(0)
			equal(t, "the cloud's counts", p.cloud.Stats(), fakecompute.Stats{Created: 1})
		})
	}
}

func TestSetUpGoesOnAfterAReboot(t *testing.T) {
	t.Parallel()
	p := startPool(t, `
faults:
  - {image: old-kernel, reboot: setup, times: 1}
  - {image: old-driver, reboot: gpu-driver, times: 1}
  - {image: ancient, reboot: gpu-driver}`, true)
	submit := func(id, image string, drivers string) {
		p.Submit(id, rig.Job("echo GPU $CUDA_VISIBLE_DEVICES; nvidia-smi -L || true",
			"allocationPolicy: {instances: [{installGpuDrivers: "+drivers+", policy: {machineType: g2-standard-4, bootDisk: {image: "+image+"}}}]}"))
	}
	submit("kernel", "old-kernel", "false")
	p.Await("kernel", model.JobSucceeded)
	contains(t, p.Events("kernel"), "rebooted during set-up", "old-kernel")

	submit("driver", "old-driver", "true")
	p.Await("driver", model.JobSucceeded)
	contains(t, p.Events("driver"), `rebooted during set-up, in the step "gpu-driver"`)
	contains(t, p.Logs("driver"), "NVIDIA L4")

	submit("endless", "ancient", "true")
	p.Await("endless", model.JobFailed)
	equal(t, "the cause", onlyFailure(t, p.Client, "endless").Cause, model.CauseRebooted)
	contains(t, p.Do("why", "endless"), "ancient", `"gpu-driver"`, "newer image", "by hand")

	submit("by-hand", "ancient", "false")
	p.Await("by-hand", model.JobSucceeded)
	contains(t, p.Logs("by-hand"), "GPU 0\n")
	p.awaitVMs(0)
}

func TestWhatHappensToAVMIsTheTasksExitCode(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		disrupt  func(*fakecompute.Server, string, bool) error
		graceful bool
		want     string
	}{
		"preempted":          {(*fakecompute.Server).Preempt, false, "0/0 50001 PREEMPTED"},
		"preempted politely": {(*fakecompute.Server).Preempt, true, "0/0 50001 PREEMPTED"},
		"rebooted":           {(*fakecompute.Server).Reboot, false, "0/0 50003 VM_REBOOTED"},
		"rebooted politely":  {(*fakecompute.Server).Reboot, true, "0/0 50003 VM_REBOOTED"},
		"recreated":          {(*fakecompute.Server).Recreate, false, "0/0 50006 NODE_LOST"},
	} {
		t.Run(name, func(t *testing.T) {
			p := startPool(t, "{}", true)
			p.Submit("job", rig.Job("[ $BATCH_TASK_RETRY_ATTEMPT = 1 ] || sleep 600", "maxRetryCount: 1", machine("provisioningModel: SPOT")))
			p.Await("job", model.JobRunning)
			if err := c.disrupt(p.cloud, p.awaitVMs(1)[0].Name, c.graceful); err != nil {
				t.Fatal(err)
			}
			p.Await("job", model.JobSucceeded)
			equal(t, "attempts", endings(p.Client, "job"), []string{c.want, "0/1 0"})
			p.awaitVMs(0)
		})
	}
}

func TestAVMHasItsDisksAndNothingOfItsToken(t *testing.T) {
	t.Parallel()
	p := startPool(t, `
disks: [{name: genomes, zone: us-central1-b, files: {ref.txt: ACGT}}]
templates: [{name: gpu, machineType: g2-standard-4, metadata: {startup-script: "#!/bin/sh\necho \"it's ours\" > /etc/motd"}}]`, true)
	p.Submit("disks", rig.Job("cat /mnt/ref/ref.txt; ! touch /mnt/ref/x && touch /mnt/new/x /mnt/fast/x /mnt/bucket/x && env",
		`volumes: [{deviceName: ref, mountPath: /mnt/ref, mountOptions: ro}, {deviceName: new, mountPath: /mnt/new}, {deviceName: fast, mountPath: /mnt/fast},
			{gcs: {remotePath: reads}, mountPath: /mnt/bucket}]`,
		machine(`disks: [{deviceName: ref, existingDisk: zones/us-central1-b/disks/genomes}, {deviceName: new, newDisk: {sizeGb: 20}}, {deviceName: fast, newDisk: {type: local-ssd}}]`)))
	p.Await("disks", model.JobSucceeded)
	contains(t, p.Logs("disks"), "ACGT")
	lacks(t, p.Logs("disks"), "machine.", "TOKEN")

	p.Submit("template", rig.Job("cat /etc/motd; echo GPU $CUDA_VISIBLE_DEVICES", "allocationPolicy: {instances: [{instanceTemplate: gpu}]}"))
	p.Await("template", model.JobSucceeded)
	equal(t, "the log", p.Logs("template"), "it's ours\nGPU 0\n")

	p.Submit("typo", rig.Job("true", "volumes: [{deviceName: absent, mountPath: /mnt/x}]", "allocationPolicy: {instances: [{instanceTemplate: gpu}]}"))
	p.Await("typo", model.JobFailed)
	contains(t, onlyFailure(t, p.Client, "typo").Message, `"disks"`, "no disk named absent")
}

func TestVMsDownloadTheServersAgentWhenTheFileIsReplaced(t *testing.T) {
	t.Parallel()
	p := startPool(t, "{}", true)
	replaceAgentUnder(t, p.Server)
	p.Submit("hello", rig.Job("true"))
	p.Await("hello", model.JobSucceeded)
	p.awaitVMs(0)
}

func TestVMsOutliveAKilledServerAndGoWhenIdle(t *testing.T) {
	t.Parallel()
	p := startPool(t, "{}", true)
	p.Submit("pair", rig.Job("", cpus(2), "taskCount: 2", "allocationPolicy: {placement: {collocation: COLLOCATED}}",
		runnables("{barrier: {}}", rig.Script("hostname; [ $BATCH_TASK_INDEX = 0 ] || sleep 600"))))
	vms := p.awaitVMs(2)
	p.Kill() // while they set themselves up
	p.Restart()
	rig.Eventually(t, "one task has ended", func() bool { return p.Summary("pair").Tasks.Succeeded == 1 })
	p.Kill()
	p.Restart()
	kept := p.awaitVMs(1)[0]

	// Its order's token admits no second agent, under its name or any other.
	_, token, _ := strings.Cut(kept.Resource.GetMetadata().GetItems()[0].GetValue(), "\ntoken=")
	token, _, _ = strings.Cut(token, "\n")
	for _, name := range []string{kept.Name, "intruder"} {
		exits(t, rig.Run(t, p.AgentCommand(name, "--token", token)), 1, "token")
	}
	p.cancel("pair")
	p.awaitVMs(0)
	contains(t, p.Logs("pair"), vms[0].Name, vms[1].Name)
	equal(t, "VMs made", p.cloud.Stats().Created, 2)
	rig.Eventually(t, "the placement policy is deleted", func() bool { return p.cloud.Calls()["resourcePolicies.delete"] > 0 })
}

package e2e

import (
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/fakecompute"
	"github.com/candor-batch/candor/test/rig"
)

const region, zoneA, zoneB = "us-central1", "us-central1-a", "us-central1-b"

// pooled is a server whose client's location is served by a stand-in for Compute Engine.
type pooled struct {
	*rig.Server
	cloud *fakecompute.Server
}

// startPool takes a world file. Unless its VMs boot, which needs root, they never join.
func startPool(t testing.TB, world string, boot bool, flags ...string) pooled {
	t.Helper()
	cloud := rig.Must(fakecompute.New(rig.Must(fakecompute.ReadWorld(strings.NewReader(world))), fakecompute.Options{Boot: boot}))
	api := httptest.NewServer(cloud)
	t.Cleanup(func() { cloud.Close(); api.Close() })
	s := rig.Start(t, append([]string{"--no-local-node", "--cloud-poll", "100ms"}, flags...)...)
	s.Apply(fmt.Sprintf("pools: [{name: cloud, locations: [%s], gce: {project: ours, zones: [%s, %s], endpoint: %q}}]", region, zoneA, zoneB, api.URL))
	s.Location = region
	return pooled{s, cloud}
}

// awaitVMs waits until Candor has so many VMs, all of them running.
func (p pooled) awaitVMs(count int) (vms []fakecompute.VM) {
	p.T.Helper()
	rig.Eventually(p.T, fmt.Sprintf("there are %d VMs", count), func() bool {
		vms = slices.DeleteFunc(p.cloud.VMs(), func(vm fakecompute.VM) bool { return strings.HasPrefix(vm.Name, "other") })
		return len(vms) == count && !slices.ContainsFunc(vms, func(vm fakecompute.VM) bool { return vm.Status != "RUNNING" })
	})
	return vms
}

func (p pooled) cancel(id string) { p.Post(p.JobPath(id)+":cancel", "") }

func machine(fields string) string {
	return "allocationPolicy: {instances: [{policy: {" + fields + "}}]}"
}

const h100Quota = `quotas: [{region: us-central1, metric: "GPU_FAMILY:NVIDIA_H100", limit: 16}]` + "\n"

func TestAWaitForQuotaNamesTheHoldersAndTheNearMiss(t *testing.T) {
	t.Parallel()
	p := startPool(t, h100Quota+`
reservations: [{name: h100, zone: us-central1-a, machineType: a3-edgegpu-8g, count: 1}]
instances: [{project: ours, name: other, zone: us-central1-a, machineType: a3-highgpu-8g, reservationAffinity: NO_RESERVATION}]`, false)
	file := rig.Job("true", machine("machineType: a3-highgpu-8g"))
	exits(t, p.Try(file, "check", "-"), 1, "has 0 of 16 free")
	p.Submit("train", file)
	blocker := p.AwaitBlockers("train", model.QuotaExceeded).Blockers[0]
	equal(t, "the blocker", []any{numbers(blocker), blocker.WaitingHelps}, []any{"GPU_FAMILY:NVIDIA_H100: needs 8, has 0", true})
	contains(t, p.Do("why", "train"), "VM other (8)", "reservation h100 (8)", "h100 has 1 free, but its machine type differs")
	contains(t, p.Events("train"), "due to inadequate quotas [Quota: GPU_FAMILY:NVIDIA_H100, limit: 16, usage: 16, wanted: 8.].")
	contains(t, strings.Join(strings.Fields(p.Do("quotas")), " "), "GPU_FAMILY:NVIDIA_H100 16 8 8 0")
	contains(t, p.Do("reservations"), "h100", "a3-edgegpu-8g")
	p.Submit("gang", rig.Job("true", machine("machineType: a3-highgpu-8g"), "taskCount: 2", "taskCountPerNode: 1", "candor: {minAvailable: 2}"))
	equal(t, "waiting helps the gang", p.AwaitBlockers("gang", model.QuotaExceeded).Blockers[0].WaitingHelps, false)

	if err := p.cloud.Remove("other"); err != nil {
		t.Fatal(err)
	}
	p.awaitVMs(1)
	p.AwaitBlockers("train", model.MachineStarting)
	equal(t, "the cloud's refusals", p.cloud.Stats().QuotaRefusals, 0)
	p.Do("delete", "train")
	p.awaitVMs(0)
}

func TestTheLabelLeavesTheAnswerToTheCloud(t *testing.T) {
	t.Parallel()
	p := startPool(t, strings.Replace(h100Quota, "16", "0", 1), false)
	p.Submit("skips", reservationJob("a3-highgpu-8g", true))
	rig.Eventually(t, "the cloud has been asked again", func() bool { return p.cloud.Stats().QuotaRefusals > 1 })
	contains(t, p.AwaitBlockers("skips", model.QuotaExceeded).Blockers[0].Message, "Compute Engine answered QUOTA_EXCEEDED", "GPUS_PER_GPU_FAMILY")
	contains(t, p.Events("skips"), "The quota check is skipped", "Batch Error: code - CODE_GCE_QUOTA_EXCEEDED")
}

func TestALimitThatCannotBeReadIsUnknownAndNotZero(t *testing.T) {
	t.Parallel()
	p := startPool(t, h100Quota+`faults: [{method: "quotaInfos.*", error: SERVICE_DISABLED}]`, false)
	p.Submit("train", reservationJob("a3-highgpu-8g", false))
	p.awaitVMs(1)
	contains(t, p.Events("train"), "GPU_FAMILY:NVIDIA_H100 is unknown", "Cloud Quotas")
}

func TestAStockOutMovesOnToTheNextZoneAndType(t *testing.T) {
	t.Parallel()
	p := startPool(t, `
pageSize: 2
faults:
  - {zone: us-central1-a, machineType: e2-standard-2, error: ZONE_RESOURCE_POOL_EXHAUSTED, skip: 2}
  - {zone: us-central1-b, machineType: e2-standard-2, error: ZONE_RESOURCE_POOL_EXHAUSTED, skip: 1}
  - {method: instances.bulkInsert, error: RATE_LIMIT_EXCEEDED, times: 2}`, false)
	p.Submit("flexible", rig.Job("true", cpus(2), "taskCount: 4",
		"allocationPolicy: {instanceFlexibilityPolicy: {instanceSelections: {all: {machineTypes: [e2-standard-2, n2-standard-2]}}}}"))
	counts := map[string]int{}
	for _, vm := range p.awaitVMs(4) {
		counts[vm.MachineType+" "+vm.Zone]++
	}
	equal(t, "VMs", counts, map[string]int{"e2-standard-2 " + zoneA: 2, "e2-standard-2 " + zoneB: 1, "n2-standard-2 " + zoneA: 1})
	contains(t, p.Events("flexible"), "CODE_GCE_ZONE_RESOURCE_POOL_EXHAUSTED", "CODE_GCE_RATE_LIMIT_EXCEEDED")
}

func TestAJobThatCanHaveNoVMFailsWithTheReason(t *testing.T) {
	t.Parallel()
	p := startPool(t, "faults: [{image: broken, neverBoots: true}]", false, "--setup-timeout", "1s")
	for id, c := range map[string]struct{ policy, said string }{
		"unknown": {"machineType: n9-standard-2", "n9-standard-2"},
		"panics":  {"bootDisk: {image: broken}", "Kernel panic"},
	} {
		p.Submit(id, rig.Job("true", machine(c.policy)))
		p.Await(id, model.JobFailed)
		equal(t, id, onlyFailure(t, p.Client, id).Cause, model.CauseSetupFailed)
		contains(t, p.Do("why", id), c.said)
	}
	p.Submit("small", rig.Job("true", cpus(8), machine("machineType: e2-small")))
	contains(t, p.AwaitBlockers("small", model.NeverFits).Blockers[0].Message, "e2-small")
	p.awaitVMs(0)
}

// The provisioner's own tests crash it at random times. This one shows that Postgres and
// Compute Engine's request ids do their part.
func TestAKilledServerLeaksAndDoublesNoVM(t *testing.T) {
	t.Parallel()
	p := startPool(t, "instances: [{project: ours, name: other, zone: us-central1-a, machineType: e2-small, labels: {candor-installation: theirs}}]", false)
	crashAt := func(method string, step fakecompute.Step, cause func()) {
		gate := rig.Must(p.cloud.Hold(method, step))
		cause()
		<-gate.Reached()
		p.Kill()
		gate.Release()
		p.Restart()
	}
	for _, step := range []fakecompute.Step{fakecompute.StepRequest, fakecompute.StepResponse} {
		id := "at-" + string(step)
		p.cloud.ResetCounts()
		crashAt("instances.bulkInsert", step, func() { p.Submit(id, rig.Job("true", cpus(2), "taskCount: 3")) })
		p.awaitVMs(3)
		rig.Eventually(t, "the server knows of them", func() bool { return strings.Contains(p.Why(id).Summary, "is booting") })
		crashAt("instances.delete", step, func() { p.cancel(id) })
		p.awaitVMs(0)
		equal(t, "VMs made for "+id, p.cloud.Stats().Created, 3)
	}
	equal(t, "VMs of others", len(p.cloud.VMs()), 1)
}

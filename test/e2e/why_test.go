package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

func trainingJob(options string) string {
	return rig.Job("true", "taskCount: 2", "candor: {minAvailable: 2, devices: {huawei.com/Ascend910: 8}, "+options+"}")
}

// The four reasons for which a training job on Volcano stays pending.
func TestOneWhyFindsEachCauseOfAPendingGang(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t, "--no-local-node"), rig.NewFolder(t)
	s.Agent("worker-0", "--label", "accelerator=910", "--label", "tor=a", "--device-probe", "cat "+f.Write("0", npus()))
	s.Agent("worker-1", "--label", "accelerator=910", "--label", "tor=b", "--device-probe", "cat "+f.Write("1", npus(4)))

	s.Submit("device", trainingJob(""))
	gang := s.AwaitBlockers("device", model.GangUnschedulable).Blockers[0]
	equal(t, "the gang", []any{numbers(gang), gang.WaitingHelps, gang.ClearedBy, gang.Fix, gang.Causes[0].Code},
		[]any{"huawei.com/Ascend910: needs 16, has 15", false, model.ByAdmin, "candor device clear worker-1 Ascend910-4", model.DeviceUnhealthy})
	contains(t, s.Do("why", "device"), "worker-1 has 7 of 8 usable", "0x80CD8008, L2BUFF multi-bit ECC error", "reboot or repair worker-1")
	f.Write("1", npus())
	rig.Eventually(t, "the device can be cleared", func() bool { return s.Try("", strings.Fields(gang.Fix)[1:]...).Code == 0 })
	s.Await("device", model.JobSucceeded)
	contains(t, s.Do("why", "device"), "Waited", "GANG_UNSCHEDULABLE")

	s.Apply("queues: [{name: small, limits: {huawei.com/Ascend910: 8}}]")
	s.Submit("queue", trainingJob("queue: small"))
	equal(t, "the queue", numbers(s.AwaitBlockers("queue", model.QueueLimit).Blockers[0]), "huawei.com/Ascend910: needs 16, has 8")
	contains(t, s.Do("queues"), "QUEUE_LIMIT")
	s.Apply("queues: [{name: small, limits: {huawei.com/Ascend910: 16}}]")
	s.Await("queue", model.JobSucceeded)

	s.Submit("selector", trainingJob("nodeSelector: {accelerator: 910b}"))
	equal(t, "nodes ruled out", s.AwaitBlockers("selector", model.NodeSelectorMismatch).Blockers[0].Nodes, 2)

	s.Submit("topology", trainingJob("topologyKey: tor"))
	contains(t, s.AwaitBlockers("topology", model.TopologyUnsatisfied).Blockers[0].Message, "tor")
	s.Agent("worker-2", "--label", "tor=a", "--device-probe", "cat "+f.File("0"))
	s.Await("topology", model.JobSucceeded)
	for _, a := range s.Attempts("topology") {
		lacks(t, a.Node, "worker-1")
	}
}

func TestAJobShowsAllBlockersAndStartsWhenTheLastIsGone(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t), rig.NewFolder(t)
	s.Submit("first", rig.Job(f.Gate("go")))
	s.Apply("{queues: [{name: night, state: down}], quotas: [{metric: CPUS, limit: 1}]}")
	file := rig.Job("true", cpus(2), "candor: {hold: true, queue: night, after: [{job: first, state: SUCCEEDED}]}")
	exits(t, s.Try(file, "check", "-"), 1, "HELD", "QUEUE_CLOSED", "QUOTA_EXCEEDED", "DEPENDENCY")

	s.Submit("blocked", file)
	s.AwaitBlockers("blocked", model.Held, model.QueueClosed, model.QuotaExceeded, model.DependencyPending)
	s.Do("release", "blocked")
	s.AwaitBlockers("blocked", model.QueueClosed, model.QuotaExceeded, model.DependencyPending)
	f.Open("go")
	s.AwaitBlockers("blocked", model.QueueClosed, model.QuotaExceeded)
	exits(t, s.Try("queues: [{name: night}]", "apply", "-f", "-"), 0, "night")
	s.AwaitBlockers("blocked", model.QuotaExceeded)
	equal(t, "attempts before the last blocker is gone", len(s.Attempts("blocked")), 0)
	s.Do("remove", "quota", "default/local/CPUS")
	s.Await("blocked", model.JobSucceeded)
	equal(t, "blockers in its history", len(s.Why("blocked").History), 4)
	exits(t, s.Try(rig.Job("true"), "check", "-"), 0)
}

func TestWhyNamesWhoHoldsTheRoomAndWhoIsAhead(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t), rig.NewFolder(t)
	s.Submit("holder", rig.Job(f.Gate("go"), cpus(3), "taskCount: 2", "parallelism: 1", "maxRunDuration: 1h"))
	s.Await("holder", model.JobRunning)
	s.Submit("busy", rig.Job("true", cpus(4), "priority: 9"))
	s.Submit("behind", rig.Job("true"))
	s.Submit("backfill", rig.Job("true", "maxRunDuration: 1m"))

	s.Await("backfill", model.JobSucceeded)
	busy := s.AwaitBlockers("busy", model.InsufficientResources)
	equal(t, "busy", []any{numbers(busy.Blockers[0]), busy.Blockers[0].WaitingHelps, busy.Estimate.StartTime.IsZero()}, []any{"cpuMilli: needs 4000, has 1000", true, false})
	contains(t, s.Do("why", "busy"), "holder")
	contains(t, s.Events("busy"), "CPU")
	contains(t, s.AwaitBlockers("behind", model.Priority).Blockers[0].Message, "busy")
	f.Open("go")
	s.Await("behind", model.JobSucceeded)
}

func TestJobsWaitForEachOtherAndForTheirTime(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	s.Submit("prepare", rig.Job("exit 1", "candor: {hold: true}"))
	s.Submit("slurm", rig.Job("true", "candor: {after: [{job: prepare, state: SUCCEEDED}]}"))
	s.Submit("google", rig.Job("true", "dependencies: [{items: {prepare: SUCCEEDED}}]"))
	s.Submit("cleanup", rig.Job("true", "candor: {after: [{job: prepare, state: FAILED}]}"))
	s.Submit("later", rig.Job("true", `candor: {beginTime: "2999-01-01T00:00:00Z"}`))
	refused(t, s.Client, http.MethodPost, s.Parent()+"/jobs", rig.Job("true", "candor: {after: [{job: nobody}]}"), http.StatusBadRequest, "nobody")
	refused(t, s.Client, http.MethodPost, s.Parent()+"/jobs?jobId=me", rig.Job("true", "candor: {after: [{job: me}]}"), http.StatusBadRequest, "itself")

	dependency := s.AwaitBlockers("slurm", model.DependencyPending).Blockers[0]
	equal(t, "the root", []any{dependency.WaitingHelps, dependency.Causes[0].Code, dependency.Fix}, []any{false, model.Held, "candor release prepare"})
	s.Do("release", "prepare")
	s.Await("cleanup", model.JobSucceeded)
	s.Await("google", model.JobFailed)
	equal(t, "the fix", s.AwaitBlockers("slurm", model.DependencyNeverSatisfied).Blockers[0].Fix, "candor retry 1")
	equal(t, "the estimate", s.AwaitBlockers("later", model.BeginTime).Estimate.StartTime.Year(), 2999)

	s.Apply("queues: [{name: brief, maxQueueDuration: 1s}]")
	s.Submit("expires", rig.Job("true", cpus(64), "candor: {queue: brief}"))
	s.Await("expires", model.JobFailed)
	contains(t, s.Why("expires").Summary, "brief")
}

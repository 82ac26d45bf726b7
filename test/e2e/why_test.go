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
	contains(t, s.Do("why", "device"), "Waited", "for room for all of its tasks at once")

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
	exits(t, s.Try(file, "check", "--all", "-"), 1, "HELD", "QUEUE_CLOSED", "QUOTA_EXCEEDED", "DEPENDENCY")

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
	equal(t, "the fix", s.AwaitBlockers("slurm", model.DependencyNeverSatisfied).Blockers[0].Fix, "candor retry prepare")
	s.Do("delete", "prepare")
	contains(t, s.Why("slurm").Blockers[0].Fix, "job prepare has been deleted")
	equal(t, "the estimate", s.AwaitBlockers("later", model.BeginTime).Estimate.StartTime.Year(), 2999)

	s.Apply("queues: [{name: brief, maxQueueDuration: 1s}]")
	s.Submit("expires", rig.Job("true", cpus(64), "candor: {queue: brief}"))
	s.Await("expires", model.JobFailed)
	contains(t, s.Why("expires").Summary, "brief")
}

func TestTheCommandsThatWhyPrintsStartTheJob(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	s.Apply("{queues: [{name: night, state: down, weight: 3, limits: {cpus: 1}}], quotas: [{metric: CPUS, limit: 1}]}")
	s.Submit("blocked", rig.Job("true", cpus(2), "candor: {hold: true, queue: night}"))
	remedy := s.Why("blocked").Remedies[0]
	equal(t, "its steps", len(remedy.Steps), 4)
	for _, step := range remedy.Steps {
		contains(t, s.Do("why", "blocked"), step.Command+"\n")
		s.Do(strings.Fields(step.Command)[1:]...)
	}
	s.Await("blocked", model.JobSucceeded)
}

func TestWhyBlamesTheFailureThatEndedTheJob(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	const script = `if [ $BATCH_TASK_INDEX = 2 ]; then printf 'CUDA out of memory%030000d\n' 0; exit 2; fi; [ $BATCH_TASK_RETRY_ATTEMPT = 1 ] || exit 75`
	s.Submit("blame", rig.Job(script, "taskCount: 3", "maxRetryCount: 3", "lifecyclePolicies: [{action: RETRY_TASK, actionCondition: {exitCodes: [75]}}]"))
	s.Await("blame", model.JobFailed)
	equal(t, "the summary", s.Why("blame").Summary, "blame failed: 1 of 3 tasks failed. In task 2, runnable 0 exited with code 2.")
	contains(t, s.Do("why", "blame"), "| CUDA out of memory000", "Queued again after failing 2 times, as in task 0")
	contains(t, s.Do("why", "blame", "--task", "1"), "task 1 of blame succeeded, after 1 failed attempt.")
	exits(t, s.Try("", "why", "blame", "--task", "3"), 2, "task 3")
}

func TestWhySpeaksSlurmToAJobFromSbatch(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	sh := slurmShell(s.Client)
	// sbatch accepts the job only while a node that might hold it has yet to join.
	s.Apply(`queues: [{name: default, nodes: "local,large"}]`)
	sh.run("sbatch -J big -c 64 --wrap true")
	s.Apply("queues: [{name: default}]")
	equal(t, "the answer", s.Do("why", "1"), "job 1 (big) is waiting, and waiting will not help: each task needs 64 CPUs, and the largest node (local) has 4.\n"+
		"To start it: submit it again with -c 4 or fewer.\n")

	exits(t, sh.try(`sbatch -W -J sweep --array 10-30:10 --wrap '[ $SLURM_ARRAY_TASK_ID != 30 ]'`), 1)
	contains(t, s.Do("why", "2"), "job 2 (sweep) failed: 1 of 3 elements failed. In element 2_30, the script exited with code 1.")
	contains(t, s.Do("why", "2_30"), "element 2_30 failed: the script exited with code 1.")
	contains(t, s.Do("why", "2_20"), "element 2_20 succeeded.")
	contains(t, s.Do("tasks", "2"), "\n2_10 ", "\n2_30 ")
	contains(t, s.Try("", "cancel", "1").Stderr, "job 1: CANCELLED")
}

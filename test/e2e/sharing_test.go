package e2e

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

func TestAWideJobDoesNotStarveAnothersOne(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	s.Submit("wide", rig.Job("sleep 0.05", "taskCount: 100000"))
	s.Await("wide", model.JobRunning)
	other := s.Client
	other.Project = "other"
	other.Submit("small", rig.Job("true"))
	other.Await("small", model.JobSucceeded)
	equal(t, "the wide job", s.Summary("wide").State, model.JobRunning)
}

func TestSubmissionsAtOnceNeverOvershootAQuota(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t, "--local-cpus", "32"), rig.NewFolder(t)
	s.Apply("quotas: [{metric: CPUS, limit: 3}]")
	var submitters sync.WaitGroup
	for i := range 12 {
		submitters.Go(func() { s.Submit(fmt.Sprint("job-", i), rig.Job(f.Gate("go"))) })
	}
	submitters.Wait()
	started := 0
	for i := range 12 {
		if id := fmt.Sprint("job-", i); len(s.Why(id).Blockers) == 0 {
			started++
		} else {
			contains(t, s.Events(id), "due to inadequate quotas [Quota: CPUS, limit: 3, usage: 3, wanted: 1.].")
		}
	}
	equal(t, "jobs that started", started, 3)

	skipping := rig.Job("true", `labels: {goog-batch-skip-quota-check: "true"}`)
	s.Submit("skips", skipping)
	s.Await("skips", model.JobSucceeded)
	s.Apply("quotas: [{metric: CPUS, limit: 3, hard: true}]")
	s.Submit("cannot", skipping)
	contains(t, s.AwaitBlockers("cannot", model.QuotaExceeded, model.Priority).Summary, "quota")
	f.Open("go")
	s.Await("cannot", model.JobSucceeded)
}

func TestAReservationOfOwnNodesNeedsNoFurtherQuota(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t), rig.NewFolder(t)
	s.Apply("{quotas: [{metric: CPUS, limit: 4}], reservations: [{name: mine, nodes: local}]}")
	quota := rig.Get[struct{ Quotas []model.QuotaStatus }](s.Client, "/candor/v1/quotas").Quotas[0]
	equal(t, "idle and free", []float64{quota.ReservedIdle, *quota.Free}, []float64{4, 0})
	s.Submit("inside", rig.Job(f.Gate("go")))
	s.Await("inside", model.JobRunning)
	contains(t, s.Do("reservations"), "mine", "inside")

	other := s.Client
	other.Project = "other"
	other.Submit("outside", rig.Job("true"))
	contains(t, other.AwaitBlockers("outside", model.ReservationUnavailable).Blockers[0].Message, "mine")
	s.Do("remove", "reservation", "mine")
	other.Await("outside", model.JobSucceeded)
}

func TestABadClusterFileChangesNothing(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	s.Apply("queues: [{name: kept, weight: 2}]")
	before := s.Do("cluster")
	exits(t, s.Try("queues: [{name: new}]\nquotas: [{metric: CPUS, limt: 8}]", "apply", "-f", "-"), 2, "quotas[0].limt", "line 2", "limit")
	equal(t, "the cluster", s.Do("cluster"), before)
	s.Do("apply", "-f", "../../examples/cluster.yaml")
	s.Stop()
	s.Restart()
	queues := rig.Get[model.ClusterConfig](s.Client, "/candor/v1/cluster").Queues
	equal(t, "an entry that the file does not name is kept", slices.ContainsFunc(queues, func(q model.Queue) bool { return q.Name == "kept" && q.Weight == 2 }), true)
}

// Short tasks are prefetched. Still, no more of them run at once, each runs once, and they yield to other jobs.
func TestPrefetchedTasksKeepTheRules(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t, "--local-cpus", "2"), rig.NewFolder(t)
	s.Submit("flood", rig.Job(fmt.Sprintf(`echo + $BATCH_TASK_INDEX >> %[1]s; case $BATCH_TASK_INDEX in 100|101) echo x >> %[2]s; %[3]s;; esac; echo - >> %[1]s`,
		f.File("runs"), f.File("stuck"), f.Gate("go")), "taskCount: 400"))
	f.AwaitLines("stuck", 2)
	rig.Eventually(t, "what waits behind the long tasks is given back", func() bool { return s.Summary("flood").Tasks.Live() == 2 })
	s.Submit("urgent", rig.Job("echo urgent >> "+f.File("runs"), "priority: 9", cpus(2)))
	f.Open("go")
	f.AwaitLines("runs", 400)
	s.Kill()
	s.Restart()
	s.Await("flood", model.JobSucceeded)
	checkRuns(t, f.Lines("runs"), 400, 102)
}

func TestPrefetchedJobsKeepTheRules(t *testing.T) {
	t.Parallel()
	const jobs, firstLong = 100, 50
	s, f := rig.Start(t, "--local-cpus", "2"), rig.NewFolder(t)
	s.Submit("first", rig.Job(f.Gate("begin"), cpus(2)))
	for i := range jobs {
		work := "true"
		if i == firstLong || i == firstLong+1 {
			work = fmt.Sprintf("echo x >> %s; %s", f.File("stuck"), f.Gate("go"))
		}
		s.Submit(fmt.Sprint("job", i), rig.Job(fmt.Sprintf("echo + %d >> %[2]s; %s; echo - >> %[2]s", i, f.File("runs"), work)))
	}
	f.Open("begin")
	f.AwaitLines("stuck", 2)
	for i := range firstLong {
		s.Await(fmt.Sprint("job", i), model.JobSucceeded)
	}
	for i := firstLong + 2; i < jobs; i++ {
		rig.Eventually(t, "what waits behind the long jobs is given back", func() bool { return s.Summary(fmt.Sprint("job", i)).Tasks.Live() == 0 })
	}
	s.Submit("urgent", rig.Job("echo urgent >> "+f.File("runs"), "priority: 9", cpus(2)))
	f.Open("go")
	for i := range jobs {
		s.Await(fmt.Sprint("job", i), model.JobSucceeded)
	}
	checkRuns(t, f.Lines("runs"), jobs, firstLong+2)
}

// checkRuns reads the lines that tasks on two slots have written at their start and end, and that of one urgent job.
func checkRuns(t *testing.T, lines []string, tasks, beforeUrgent int) {
	t.Helper()
	running, most, started := 0, 0, map[string]bool{}
	for _, line := range lines {
		switch line {
		case "urgent":
			equal(t, "the tasks that went before the urgent job", len(started), beforeUrgent)
		case "-":
			running--
		default:
			running++
			most = max(most, running)
			started[line] = true
		}
	}
	equal(t, "the most at once, the tasks, and the lines", []int{most, len(started), len(lines)}, []int{2, tasks, 2*tasks + 1})
}

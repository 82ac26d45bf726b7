package e2e

import (
	"net/http"
	"strings"
	"testing"

	batch "cloud.google.com/go/batch/apiv1"
	"cloud.google.com/go/batch/apiv1/batchpb"
	"google.golang.org/api/option"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

type taskEvent struct{ TaskState, Description, EventTime string }

func eventsOfTask(c rig.Client, id string) []taskEvent {
	type task struct {
		Status struct{ StatusEvents []taskEvent }
	}
	return rig.Get[task](c, c.JobPath(id)+"/taskGroups/group0/tasks/0").Status.StatusEvents
}

func submitter(s *rig.Server, user string) rig.Client {
	c := s.Client
	c.Token = s.NewToken(user, "submitter", "")
	return c
}

func inOneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestRunningAJobAgainKeepsItsHistory(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t), rig.NewFolder(t)
	s.Submit("flaky", rig.Job("[ -e "+f.File("fixed")+" ]"))
	s.Await("flaky", model.JobFailed)

	for _, run := range []struct{ verb, from string }{{"retry", "FAILED"}, {"requeue", "SUCCEEDED"}} {
		attempts, taskEvents, jobEvents := s.Attempts("flaky"), eventsOfTask(s.Client, "flaky"), s.Events("flaky")
		f.Open("fixed")
		s.Post("/candor"+s.JobPath("flaky")+":"+run.verb, "{}")
		s.Await("flaky", model.JobSucceeded)

		equal(t, "the earlier attempts", s.Attempts("flaky")[:len(attempts)], attempts)
		later := eventsOfTask(s.Client, "flaky")
		equal(t, "the task's earlier events", later[:len(taskEvents)], taskEvents)
		contains(t, later[len(taskEvents)].Description, "Task state is updated from "+run.from+" to PENDING", "run again by admin.")
		contains(t, s.Events("flaky"), jobEvents, "Job is run again by admin.")
	}
	contains(t, inOneLine(s.Do("tasks", "flaky", "--attempts")), "0 FAILED 0 ", "0 SUCCEEDED 1 ", "0 SUCCEEDED 2 ")
}

func TestCancellingATaskThatWaitsForItsRerunKeepsItsHistory(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	s.Agent("worker")
	s.Submit("broken", rig.Job("false"))
	s.Await("broken", model.JobFailed)
	s.Do("node", "drain", "worker", "--reason", "new fans")
	s.Do("retry", "broken")
	attempts, events := s.Attempts("broken"), eventsOfTask(s.Client, "broken")
	equal(t, "the first attempt", attempts[0].State, model.TaskFailed)

	s.Restart()
	s.AwaitBlockers("broken", model.NodeUnavailable)
	equal(t, "the tasks after a restart", s.Summary("broken").Tasks, model.TaskCounts{Pending: 1})
	s.Post("/candor"+s.JobPath("broken")+":cancelTasks", `{"tasks": "0"}`)
	s.Await("broken", model.JobCancelled)
	equal(t, "the attempts", s.Attempts("broken"), attempts)
	equal(t, "the task's events", eventsOfTask(s.Client, "broken"), events)
}

func TestACancelledJobSaysByWhomAndHasNotFailed(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	ada, bob := submitter(s, "ada"), submitter(s, "bob")
	ada.Submit("sweep", rig.Job(`[ $BATCH_TASK_INDEX = 0 ] && exit 3; sleep 600`, "taskCount: 3", "parallelism: 1"))
	rig.Eventually(t, "the second task runs", func() bool { return ada.Summary("sweep").Tasks == model.TaskCounts{Failed: 1, Running: 1, Pending: 1} })
	bob.Do("cancel", "sweep")

	summary := ada.Await("sweep", model.JobCancelled)
	equal(t, "the tasks", summary.Tasks, model.TaskCounts{Failed: 2, Cancelled: 1, Unexecuted: 1})
	equal(t, "who cancelled", summary.CancelledBy, "bob")
	type states struct{ Runs, Cancelled string }
	equal(t, "the states", rig.Get[states](ada, "/candor"+ada.JobPath("sweep")+"/taskStates"), states{"F2U1", "1"})
	equal(t, "Google's state of the stopped task", ada.Attempts("sweep")[1].State, model.TaskFailed)

	contains(t, inOneLine(ada.Do("jobs")), "sweep CANCELLED 0/3 0 1 ", "cancelled by bob")
	contains(t, inOneLine(ada.Do("tasks", "sweep")), "0 FAILED", "1 CANCELLED", "2 UNEXECUTED")
	lacks(t, ada.Do("tasks", "sweep", "--state", "failed"), "CANCELLED")
	lacks(t, ada.Do("tasks", "sweep", "--state", "cancelled"), "FAILED")
	equal(t, "sacct", inOneLine(slurmShell(ada).run("sacct -j 1 -X -n -P -o State")), "FAILED CANCELLED CANCELLED")
	exits(t, ada.Try("", "wait", "sweep"), 1, "CANCELLED by bob", "1 failed, 1 cancelled")
}

func TestEveryonesCancelsAndDeletionsAreAuditedOnce(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	ada, bob := submitter(s, "ada"), submitter(s, "bob")
	for _, id := range []string{"rest", "grpc", "admins"} {
		ada.Submit(id, rig.Job("true", "taskCount: 2"))
	}
	sh := slurmShell(bob)
	sh.run("sbatch --array=0-3 --wrap true")

	bob.Do("cancel", "rest")
	bob.Post(bob.JobPath("rest")+":cancel", "{}") // The job has ended, so this changes nothing.
	rig.Ask[struct{}](bob, http.MethodDelete, bob.JobPath("rest")+"?reason=wrong+input", "")
	ctx := withToken(t, bob.Token)
	sdk := rig.Must(batch.NewClient(ctx, option.WithGRPCConn(dial(t, s, insecure.NewCredentials()))))
	rig.Must(sdk.DeleteJob(ctx, &batchpb.DeleteJobRequest{Name: strings.TrimPrefix(bob.JobPath("grpc"), "/v1/")}))
	s.Post("/candor"+s.JobPath("admins")+":cancelTasks", `{"tasks": "1"}`)
	s.Do("cancel", "admins")
	sh.run("scancel 4_2 && scancel 4")

	var audited []string
	for _, e := range rig.Get[struct{ Entries []model.AuditEntry }](s.Client, "/candor/v1/audit").Entries {
		if strings.Contains(e.Target, "/jobs/") {
			audited = append(audited, e.User+" "+e.Action+" "+e.Detail)
		}
	}
	equal(t, "the audit log", audited, []string{
		"bob cancelJob job 4 of bob", "bob cancelTasks job 4 of bob: tasks 2", "admin cancelJob job 3 of ada", "admin cancelTasks job 3 of ada: tasks 1",
		"bob deleteJob job 2 of ada", "bob deleteJob job 1 of ada: wrong input", "bob cancelJob job 1 of ada",
	})
}

func TestANodeOutlastsItsTokenAndKeepsItsDrainWhileStopped(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	command := s.AgentCommand("worker")
	agent := rig.Launch(t, command)
	s.AwaitNode("worker", model.NodeReady)
	s.Do("token", "revoke", "1")
	agent.Stop()
	s.AwaitNode("worker", model.NodeStopped)

	exits(t, s.Try("", "node", "drain", "worker", "--reason", "new fans"), 0, "worker is STOPPED", "it is drained: new fans")
	contains(t, slurmShell(s.Client).run(`sinfo -R -o %E`), "new fans")
	rig.Launch(t, rig.Again(command))
	equal(t, "the reason once it is back", s.AwaitNode("worker", model.NodeDrained).Reason, "new fans")
	lacks(t, s.Do("node", "describe", "worker"), "NOT_RESPONDING")
}

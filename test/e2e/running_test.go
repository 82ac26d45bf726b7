package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

func TestWhyNamesTheTimeoutThatFired(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	for id, c := range map[string]struct {
		task, runnable string
		cause          model.Cause
		said           string
	}{
		"runnable": {"60s", "1s", model.CauseRunnableTimeout, "timeout of 1s"},
		"task":     {"1s", "60s", model.CauseTaskTimeout, "maxRunDuration of 1s"},
		"equal":    {"1s", "1s", model.CauseTaskTimeout, "maxRunDuration of 1s"}, // The task's timer began first.
	} {
		s.Submit(id, rig.Job("", "maxRunDuration: "+c.task, runnables(rig.Script("echo working; sleep 600", "timeout: "+c.runnable, "displayName: train"))))
		defer func() {
			s.Await(id, model.JobFailed)
			f := onlyFailure(t, s.Client, id)
			equal(t, id, []any{f.Cause, f.ExitCode, f.Limit, *f.Runnable, f.LogTail}, []any{c.cause, 50005, "1s", 0, []string{"working"}})
			contains(t, s.Events(id+"/taskGroups/group0/tasks/0"), "due to task runs over the maximum runtime with exit code 50005.", c.said, "(train)")
			contains(t, s.Do("logs", id, "--agent"), "-group0-0/0/0 runnable 0", c.said, "exitCode 50005")
		}()
	}
}

func TestWhyCountsTheKindsOfFailureThatItDoesNotList(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	s.Submit("varied", rig.Job("exit $((BATCH_TASK_INDEX + 1))", "taskCount: 23"))
	s.Await("varied", model.JobFailed)
	contains(t, s.Do("why", "--all", "varied"), "3 more kinds of failure")
}

func TestWhyGroupsFailuresAndKeepsRetriedOnes(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	s.Submit("mixed", rig.Job(`case $BATCH_TASK_INDEX in 0) kill -SEGV $$;; 1) ;; *) echo "no input" >&2; exit 3;; esac`, "taskCount: 6"))
	s.Submit("flaky", rig.Job(`[ $BATCH_TASK_RETRY_ATTEMPT = 2 ]`, "maxRetryCount: 5"))
	s.Submit("absent", rig.Job("", "runnables: [{script: {path: /nonexistent/run.sh}}]"))

	s.Await("mixed", model.JobFailed)
	counts := map[model.Cause]int{}
	for _, f := range s.Why("mixed").Failures {
		counts[f.Cause] = f.Count
	}
	equal(t, "failures", counts, map[model.Cause]int{model.CauseExitCode: 4, model.CauseSignal: 1})
	contains(t, s.Do("why", "mixed"), "5 of 6 tasks failed", "SIGSEGV", "| no input")

	s.Await("flaky", model.JobSucceeded)
	equal(t, "attempts", endings(s.Client, "flaky"), []string{"0/0 1 EXIT_CODE", "0/1 1 EXIT_CODE", "0/2 0"})
	equal(t, "retried failures", onlyFailure(t, s.Client, "flaky").Count, 2)

	s.Await("absent", model.JobFailed)
	equal(t, "the cause", onlyFailure(t, s.Client, "absent").Cause, model.CauseLaunchFailed)
	contains(t, s.Do("why", "absent"), "/nonexistent/run.sh")
}

func TestRetryRunsOnlyTheFailedTasks(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t), rig.NewFolder(t)
	s.Submit("job", rig.Job("echo $BATCH_TASK_INDEX >> "+f.File("runs")+"; [ $BATCH_TASK_INDEX != 1 ] || [ -e "+f.File("mended")+" ]",
		"taskCount: 3", "schedulingPolicy: IN_ORDER", "parallelism: 1"))
	s.Await("job", model.JobFailed)
	f.Open("mended")
	s.Do("retry", "job")
	s.Await("job", model.JobSucceeded)
	equal(t, "runs", f.Lines("runs"), []string{"0", "1", "2", "1"})
	exits(t, s.Try("", "retry", "job"), 2, "no failed task")
}

func TestLogsHoldAnyBytesAndSayWhatWasCut(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--max-log-mib", "1")
	s.Submit("bytes", rig.Job(`printf 'a\000\377\033[2J\r\nno end'`))
	s.Submit("flood", rig.Job(`echo first; seq 2000000; echo last`))
	s.Await("bytes", model.JobSucceeded)
	equal(t, "the log", strings.TrimSuffix(s.Do("logs", "bytes"), "\n"), "a\x00\xff\x1b[2J\r\nno end")
	s.Await("flood", model.JobSucceeded)
	const limitAndTail = 1<<20 + 512<<10
	if log := s.Logs("flood"); len(log) > limitAndTail+1<<10 || !strings.HasPrefix(log, "first\n1\n") || !strings.HasSuffix(log, "2000000\nlast\n") || !strings.Contains(log, "cut") {
		t.Errorf("the log has %d bytes: %.40q ... %q", len(log), log, log[max(0, len(log)-40):])
	}
}

func TestABarrierHoldsTasksAcrossNodes(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t, "--no-local-node"), rig.NewFolder(t)
	s.Agent("a")
	note := func(what string) string {
		return rig.Script("echo " + what + " $BATCH_NODE_INDEX/$BATCH_NODE_COUNT >> " + f.File("order"))
	}
	s.Submit("pair", rig.Job("", "taskCount: 2", "taskCountPerNode: 1", runnables(note("before"), "{barrier: {}}", note("after"))))
	contains(t, s.AwaitBlockers("pair", model.GangUnschedulable).Summary, "at most 1 on a node by its taskCountPerNode")
	equal(t, "attempts of half a gang", len(s.Attempts("pair")), 0)
	s.Agent("b")
	s.Await("pair", model.JobSucceeded)
	order := f.Lines("order")
	slices.Sort(order[:2])
	slices.Sort(order[2:])
	equal(t, "order", order, []string{"before 0/2", "before 1/2", "after 0/2", "after 1/2"})

	s.Submit("broken", rig.Job("", "taskCount: 2", runnables(rig.Script("exit $BATCH_TASK_INDEX"), "{barrier: {}}", rig.Script("echo through"))))
	s.Await("broken", model.JobFailed)
	lacks(t, s.Logs("broken"), "through")
}

func TestUseIsShownBesideTheRequest(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	s.Submit("hungry", rig.Job("dd if=/dev/zero of=/dev/null bs=50M count=4"))
	s.Await("hungry", model.JobSucceeded)
	if use := s.Attempts("hungry")[0].Outcome.Usage; use.PeakMemoryBytes < 50<<20 || use.CPUTime == 0 {
		t.Errorf("usage is %+v", use)
	}
	contains(t, s.Do("tasks", "hungry"), "MiB/16MiB")
}

package explain_test

import (
	"strings"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/model"
)

// Clients parse the first sentence of these events, so the table has them to the letter.
func TestTheEventOfATasksEnd(t *testing.T) {
	const start = "Task state is updated from RUNNING to FAILED on zones/r1-a/instances/n0"
	const second = model.Duration(time.Second)
	for want, outcome := range map[string]model.Outcome{
		" with exit code 3. Runnable 1 (train) exited with code 3.": {ExitCode: 3, Cause: model.CauseExitCode, Runnable: new(1), RunnableName: "train"},
		" with exit code 139. The task was killed by SIGSEGV.":      {ExitCode: 139, Cause: model.CauseSignal, Signal: "SIGSEGV"},
		". The task was stopped: its job was cancelled.":            {Stopped: model.StopCancelled},
		" due to task runs over the maximum runtime with exit code 50005. The task's maxRunDuration of 1s was exceeded after 2s, in runnable 0.": {
			ExitCode: model.ExitTimeout, Cause: model.CauseTaskTimeout, Limit: second, Elapsed: 2 * second, Runnable: new(0),
		},
		" with exit code 137. The task was killed for memory: the limit is 64 MiB, and the task's peak was 63 MiB.": {
			ExitCode: 137, Cause: model.CauseOutOfMemory, MemoryLimitMiB: 64, Usage: model.Usage{PeakMemoryBytes: 63 << 20},
		},
		" with exit code 1. Runnable 0 ran out of disk space: /work is full.":             {ExitCode: 1, Cause: model.CauseDiskFull, Runnable: new(0), Detail: "/work is full"},
		" with exit code 2. The task could not start more processes: the limit is 9.":     {ExitCode: 2, Cause: model.CauseProcessLimit, Detail: "the limit is 9"},
		" due to Spot VM preemption with exit code 50001. The task ended with PREEMPTED.": {ExitCode: model.ExitPreempted, Cause: model.CausePreempted},
		" due to Batch no longer receives VM updates with exit code 50002. École is lost.": {
			ExitCode: model.ExitNodeLost, Cause: model.CauseNodeLost, Detail: "école is lost",
		},
	} {
		attempt := &model.Attempt{Node: "n0", Zone: "r1-a", StartTime: now, State: model.TaskFailed, Outcome: &outcome}
		equal(t, "the event", explain.TaskEnded("r1", attempt), start+want)
	}
}

func TestTheEventOfAJobsFailure(t *testing.T) {
	const start = "Job state is set from RUNNING to FAILED for job projects/default/locations/local/jobs/job."
	failed := func(verdict string) string {
		return explain.JobChanged(nameOf("default", "job"), model.JobRunning, model.JobFailed, verdict)
	}
	attempt := &model.Attempt{Task: 2, Node: "n0", State: model.TaskFailed, Outcome: &model.Outcome{ExitCode: model.ExitPreempted, Cause: model.CausePreempted, Detail: "it made way"}}
	equal(t, "by a task", failed(explain.TaskVerdict("local", attempt)), start+"Job failed due to task failure. Specifically, task with index 2 failed due to the "+
		`following task event: "Task state is updated from ASSIGNED to FAILED on zones/local/instances/n0 due to preemption with exit code 50001." It made way.`)
	equal(t, "by its queue", failed(explain.QueuedTooLong(model.Queue{Name: "brief", MaxQueueDuration: model.Duration(90 * time.Second)})),
		start+"Job failed: it started no task within the maxQueueDuration of queue brief, 1m30s.")
}

func failureOf(group explain.Failures, cause model.Cause) model.Failure {
	group.First = model.Attempt{Node: "n0", StartTime: now, State: model.TaskFailed, Outcome: &model.Outcome{Cause: cause}}
	subject := explain.Subject{Name: nameOf("default", "job"), Demand: &model.Demand{Queue: "short", PerTask: model.Resources{MemoryMiB: 100}}}
	return subject.Failure(group)
}

func TestTheFixOfAFailure(t *testing.T) {
	for cause, want := range map[model.Cause]string{
		model.CauseExitCode:     "",
		model.CauseOutOfMemory:  "raise computeResource.memoryMib from 100",
		model.CauseTaskTimeout:  "choose another queue, or have an admin raise this one's limit with candor queue set",
		model.CauseProcessLimit: "start fewer processes and threads at once, or have an admin raise the node's limit",
		model.CauseDiskFull:     "write less there, or write to a volume; otherwise an admin must free space on that disk",
		model.CauseNodeLost:     "set maxRetryCount to have such tasks run again, or: candor retry job",
	} {
		equal(t, string(cause), failureOf(explain.Failures{}, cause).Fix, want)
	}
}

func TestATaskWithinItsRequestIsNotToldToAskForMore(t *testing.T) {
	subject := explain.Subject{Demand: &model.Demand{PerTask: model.Resources{MemoryMiB: 100}}}
	peak := func(mib int64) model.Usage { return model.Usage{PeakMemoryBytes: mib << 20} }
	for name, c := range map[string]struct {
		outcome model.Outcome
		blamed  bool
	}{
		"over its request":              {model.Outcome{Usage: peak(300)}, true},
		"at an enforced limit":          {model.Outcome{MemoryLimitMiB: 100, Usage: peak(99)}, true},
		"over, as its node says":        {model.Outcome{Detail: "it used 120 MiB and asked for 100 MiB", Usage: peak(95)}, true},
		"within, as its node says":      {model.Outcome{WithinRequest: true, Usage: peak(300)}, false},
		"within, by its peak":           {model.Outcome{Usage: peak(95)}, false},
		"within, and under a limit too": {model.Outcome{WithinRequest: true, MemoryLimitMiB: 100, Usage: peak(95)}, false},
	} {
		c.outcome.Cause = model.CauseOutOfMemory
		failure := subject.Failure(explain.Failures{First: model.Attempt{Outcome: &c.outcome}, LeastPeak: c.outcome.Usage.PeakMemoryBytes})
		equal(t, name+": the advice to ask for more", strings.Contains(failure.Fix, "memoryMib"), c.blamed)
	}
}

func TestNoFailureCallsADefaultARequest(t *testing.T) {
	for _, c := range []struct {
		demand    model.Demand
		hint, fix string
	}{
		{model.Demand{PerTask: model.Resources{MemoryMiB: 50}}, "it used 3000 MiB of memory, of 50 MiB requested", "raise computeResource.memoryMib from 50"},
		{
			model.Demand{PerTask: model.Resources{MemoryMiB: 2000}, Defaults: model.Defaults{Memory: true}},
			"it used 3000 MiB of memory, and the default is 2000 MiB", "set computeResource.memoryMib above its default of 2000",
		},
		{
			model.Demand{Slurm: "{}", PerTask: model.Resources{MemoryMiB: 50}},
			"it used 3000 MiB of memory, of 50 MiB requested", "ask for more than 50 MiB on each node, with --mem or --mem-per-cpu",
		},
		{model.Demand{Slurm: "{}", PerTask: model.Resources{MemoryMiB: 1}, Defaults: model.Defaults{Memory: true}}, "", "say with --mem how much memory the job needs"},
	} {
		failure := func(cause model.Cause) model.Failure {
			first := model.Attempt{Outcome: &model.Outcome{Cause: cause}}
			return explain.Subject{Demand: &c.demand}.Failure(explain.Failures{First: first, Count: 1, LeastPeak: 3000 << 20})
		}
		equal(t, "the hint", failure(model.CauseExitCode).Pattern, c.hint)
		equal(t, "the fix", failure(model.CauseOutOfMemory).Fix, c.fix)
	}
}

func TestATaskThatMetTheNodesLimitIsNotToldToStartFewerProcesses(t *testing.T) {
	outcome := &model.Outcome{Cause: model.CauseProcessLimit, WithinRequest: true}
	failure := explain.Subject{Demand: &model.Demand{}}.Failure(explain.Failures{First: model.Attempt{Outcome: outcome}})
	equal(t, "the advice to start fewer", strings.Contains(failure.Fix, "fewer"), false)
}

func TestWhatFailuresHaveInCommon(t *testing.T) {
	for _, c := range []struct {
		group explain.Failures
		want  string
	}{
		{explain.Failures{Count: 3, Nodes: 1, GoodElsewhere: true}, "all 3 ran on n0, while tasks succeeded on other nodes"},
		{explain.Failures{Count: 3, Nodes: 2, GoodElsewhere: true}, ""},
		{explain.Failures{Count: 3, Nodes: 1}, ""},
		{explain.Failures{Count: 2, LeastPeak: 95 << 20}, "each used at least 95 MiB of memory, of 100 MiB requested"},
		{explain.Failures{Count: 2, LeastPeak: 80 << 20}, ""},
	} {
		equal(t, "the pattern", failureOf(c.group, model.CauseExitCode).Pattern, c.want)
	}
	for _, cause := range []model.Cause{model.CauseDiskFull, model.CauseProcessLimit} {
		equal(t, "the pattern of "+string(cause), failureOf(explain.Failures{Count: 2, LeastPeak: 95 << 20}, cause).Pattern, "")
	}
}

func TestTheEndOfAFailuresLog(t *testing.T) {
	repeat := strings.Repeat
	for name, c := range map[string]struct {
		log     string
		partial bool
		want    []string
	}{
		"none":                                  {"", false, []string{}},
		"ten lines at most":                     {"first\n" + repeat("x\n", 10), false, strings.Fields(repeat("x ", 10))},
		"blank lines do not count":              {"failed\n" + repeat(" \n", 20), false, []string{"failed"}},
		"a line that may be cut is left out":    {"lf\nwhole\n", true, []string{"whole"}},
		"unless it is the only one":             {"lf\n", true, []string{"…lf"}},
		"a progress bar":                        {"10%\r50%\r99%\r\n", false, []string{"99%"}},
		"colours":                               {"\x1b[1;31mred\x1b[0m", false, []string{"red"}},
		"a long line keeps its start":           {"CUDA out of memory. " + repeat("x", 9000), false, []string{"CUDA out of memory. " + repeat("x", 380) + " … " + repeat("x", 100)}},
		"or else the error in its middle":       {repeat("x", 9000) + " error: " + repeat("y", 99), false, []string{"…" + repeat("x", 59) + " error: " + repeat("y", 99)}},
		"a long line is cut between characters": {repeat("語", 200), false, []string{repeat("語", 134) + " … " + repeat("語", 33)}},
		"binary output":                         {repeat("\x80", 600), false, []string{repeat("\x80", 403) + " … " + repeat("\x80", 97)}},
	} {
		equal(t, name, failureOf(explain.Failures{EndOfLog: []byte(c.log), LogIsPartial: c.partial}, model.CauseExitCode).LogTail, c.want)
	}
}

func TestTheErrorIsFoundBeforeAStackTrace(t *testing.T) {
	for log, want := range map[string]string{
		"java.lang.IllegalStateException: no input\n" + strings.Repeat("\tat a.ErrorHandler.error(B.java:1)\n", 30): "java.lang.IllegalStateException: no input",
		"    raise ValueError(text)\nValueError: bad\ncleaning up\n":                                                "ValueError: bad",
		"run.sh: line 3: samtools: command not found\nerror rate 0.03\n":                                            "run.sh: line 3: samtools: command not found",
		"0 errors\ndone\n": "",
	} {
		equal(t, "the error's line", failureOf(explain.Failures{EndOfLog: []byte(log)}, model.CauseExitCode).ErrorLine, want)
	}
}

package explain_test

import (
	"testing"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/model"
)

func TestSummary(t *testing.T) {
	type counts = model.TaskCounts
	waits := func(blockers ...model.Blocker) model.Explanation {
		return model.Explanation{State: model.JobQueued, Blockers: blockers}
	}
	busy := model.Blocker{Code: model.InsufficientResources, Message: "none is free", WaitingHelps: true}
	behind := model.Blocker{Code: model.Priority, Message: "1 job is ahead", WaitingHelps: true}
	limited := model.Blocker{Code: model.QuotaExceeded, Message: "its quota is used", WaitingHelps: true}
	held := model.Blocker{Code: model.Held, Message: "it is held"}
	failures := []model.Failure{{Task: 4, Attempt: 0, Count: 2, Message: "it crashed"}, {Attempt: 2, Count: 1, Message: "it timed out"}}

	for want, c := range map[string]struct {
		tasks       counts
		explanation model.Explanation
	}{
		"job is about to start.":                                                                    {counts{Pending: 1}, waits()},
		"job is waiting: none is free.":                                                             {counts{Pending: 1}, waits(busy)},
		"job is waiting: 1 job is ahead. It has 1 more blocker.":                                    {counts{Pending: 1}, waits(busy, behind)},
		"job is waiting: its quota is used. It has 1 more blocker.":                                 {counts{Pending: 1}, waits(limited, behind)},
		"job is waiting: it is held. It has 2 more blockers. Waiting will not help.":                {counts{Pending: 1}, waits(limited, held, behind)},
		"job is running: 1 of 4 tasks running, 1 succeeded, 1 failed. The rest wait: none is free.": {counts{Pending: 1, Running: 1, Succeeded: 1, Failed: 1}, waits(busy)},
		"job succeeded, after 3 failed attempts.":                                                   {counts{Succeeded: 1}, model.Explanation{State: model.JobSucceeded, Failures: failures}},
		"job failed: it timed out.":                                                                 {counts{Failed: 1}, model.Explanation{State: model.JobFailed, Failures: failures}},
		"job failed: 2 of 5 tasks failed. In task 4, it crashed.":                                   {counts{Failed: 2, Succeeded: 3}, model.Explanation{State: model.JobFailed, Failures: failures}},
		"job failed: the verdict.":                                                                  {counts{Unexecuted: 1}, model.Explanation{State: model.JobFailed}},
		"job is being stopped: 1 task has yet to end.":                                              {counts{Running: 1}, model.Explanation{State: model.JobCancelling}},
		"job was cancelled, after 1 of its 2 tasks had succeeded.":                                  {counts{Succeeded: 1, Unexecuted: 1}, model.Explanation{State: model.JobCancelled}},
	} {
		equal(t, "the summary", explain.Summary("job", c.tasks, &c.explanation, "the verdict"), want)
	}
}

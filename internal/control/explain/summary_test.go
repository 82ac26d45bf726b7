package explain_test

import (
	"testing"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/model"
)

type counts = model.TaskCounts

func summaryOf(demand model.Demand, e model.Explanation, job explain.Standing) string {
	explain.Subject{Name: nameOf("default", "job"), Number: 77, Demand: &demand}.Summarize(&e, job)
	return e.Summary
}

func TestTheSummaryOfAWaitGivesTheRootCause(t *testing.T) {
	busy := model.Blocker{Code: model.InsufficientResources, Message: "none is free", WaitingHelps: true}
	behind := model.Blocker{Code: model.Priority, Message: "1 job is ahead", WaitingHelps: true}
	limited := model.Blocker{Code: model.QuotaExceeded, Message: "its quota is used", WaitingHelps: true}
	held := model.Blocker{Code: model.Held, Message: "it is held"}
	gang := model.Blocker{Code: model.GangUnschedulable, Message: "only 1 fits", Causes: []model.Blocker{busy, {Message: "n1 is drained"}}}
	hinted := busy
	hinted.Causes = []model.Blocker{{Message: "another topology has room", WaitingHelps: true, Optional: true}}

	for _, c := range []struct {
		tasks    counts
		blockers []model.Blocker
		want     string
	}{
		{counts{Pending: 1}, nil, "job is about to start."},
		{counts{Assigned: 1}, nil, "job is about to start."},
		{counts{Running: 1}, nil, "job is running."},
		{counts{Pending: 1}, []model.Blocker{hinted}, "job is waiting: none is free."},
		{counts{Pending: 1}, []model.Blocker{busy, behind}, "job is waiting: 1 job is ahead."},
		{counts{Pending: 1}, []model.Blocker{limited, behind}, "job is waiting: its quota is used."},
		{counts{Pending: 1}, []model.Blocker{limited, held, behind}, "job is waiting, and waiting will not help: it is held."},
		{counts{Pending: 2}, []model.Blocker{gang}, "job is waiting, and waiting will not help: only 1 fits, because n1 is drained."},
		{
			counts{Pending: 1, Running: 1, Failed: 3, Cancelled: 2}, []model.Blocker{busy},
			"job is running: 1 of 5 tasks running, 1 failed, 2 cancelled. The rest wait: none is free.",
		},
	} {
		equal(t, "the summary", summaryOf(model.Demand{}, model.Explanation{State: model.JobQueued, Blockers: c.blockers}, explain.Standing{Tasks: c.tasks}), c.want)
	}
}

func TestTheSummaryOfAnEnd(t *testing.T) {
	failures := []model.Failure{{Task: 0, Count: 2, Message: "it crashed"}, {Task: 2, Count: 1, Final: 1, Message: "it timed out"}}
	ended := func(state model.JobState, failures ...model.Failure) model.Explanation {
		return model.Explanation{State: state, Failures: failures}
	}
	stopped := &model.Attempt{Outcome: &model.Outcome{Stopped: model.StopShutdown}}
	array := model.Demand{Slurm: `{"name": "sweep", "array": "10-30:10"}`}

	for _, c := range []struct {
		demand      model.Demand
		explanation model.Explanation
		job         explain.Standing
		want        string
	}{
		{explanation: ended(model.JobSucceeded, failures[0]), want: "job succeeded, after 2 failed attempts."},
		{explanation: ended(model.JobFailed, failures...), job: explain.Standing{Tasks: counts{Failed: 1}}, want: "job failed: it timed out."},
		{
			explanation: ended(model.JobFailed, failures...), job: explain.Standing{Tasks: counts{Failed: 2, Cancelled: 1, Succeeded: 3}},
			want: "job failed: 1 of 5 tasks failed. In task 2, it timed out.",
		},
		{
			demand: array, explanation: ended(model.JobFailed, failures...), job: explain.Standing{Tasks: counts{Failed: 1, Succeeded: 2}},
			want: "job 77 (sweep) failed: 1 of 3 elements failed. In element 77_30, it timed out.",
		},
		{
			explanation: ended(model.JobFailed, failures[0]), job: explain.Standing{Tasks: counts{Failed: 1}, Stopped: stopped},
			want: "job failed: the task was stopped: its node's agent was shut down.",
		},
		{explanation: ended(model.JobFailed, failures[0]), job: explain.Standing{Verdict: "it waited too long"}, want: "job failed: it waited too long."},
		{explanation: ended(model.JobCancelling), job: explain.Standing{Tasks: counts{Running: 1}}, want: "job is being stopped: 1 task has yet to end."},
		{explanation: ended(model.JobCancelled), job: explain.Standing{Tasks: counts{Failed: 2, Cancelled: 2}, CancelledBy: "ada"}, want: "job was cancelled by ada."},
		{
			explanation: ended(model.JobCancelled), job: explain.Standing{Tasks: counts{Succeeded: 1, Failed: 2, Cancelled: 1}},
			want: "job was cancelled, after 1 of its 3 tasks had succeeded and 1 had failed.",
		},
	} {
		equal(t, "the summary", summaryOf(c.demand, c.explanation, c.job), c.want)
	}
}

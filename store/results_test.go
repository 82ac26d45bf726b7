package store

import (
	"maps"
	"testing"

	"github.com/candor-batch/candor/internal/model"
)

func TestTheResultsOfSingleTasksOutliveTheirJob(t *testing.T) {
	l := newLedger(t)
	job := l.submit("lab", "ada", "", oneCPU(4))
	ended := func(task int, state model.TaskState, outcome model.Outcome) Attempt {
		a := ranFor(job, task, 0, 10, outcome)
		a.State = state
		return a
	}
	l.save(ended(0, model.TaskSucceeded, model.Outcome{}), ended(1, model.TaskFailed, model.Outcome{ExitCode: 1, Cause: model.CauseExitCode}),
		ended(2, model.TaskFailed, model.Outcome{Stopped: model.StopCancelled}))
	l.commit(func(c *Changes) {
		c.SaveJob(&Progress{Number: job, State: model.JobFailed, EndTime: second(10)})
		c.DeleteJob(job)
	})
	for range 2 { // The second time is a purge that was interrupted after the attempts.
		l.exec(`INSERT INTO purges VALUES ($1) ON CONFLICT DO NOTHING`, job)
		if _, err := l.store.Purge(l.Context()); err != nil {
			t.Fatal(err)
		}
	}

	results, err := resultsFor(l.Context(), l.store.pool, []model.Dependency{{Number: job, Part: &model.Part{Size: 4}}})
	if err != nil {
		t.Fatal(err)
	}
	got := map[int]model.JobState{}
	for task, result := range results[job].Tasks {
		got[task] = result.State
	}
	if want := (map[int]model.JobState{0: model.JobSucceeded, 1: model.JobFailed}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

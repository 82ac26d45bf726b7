package outputs

import (
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

func TestWhichAttemptsFilesCount(t *testing.T) {
	var running, neverBegan store.Attempt
	running.StartTime = time.Unix(1, 0)
	ran := running
	ran.Outcome = &model.Outcome{}
	neverBegan.Outcome = &model.Outcome{}
	unfinished := choice{isUnfinished: true}
	for _, c := range []struct {
		name     string
		state    model.TaskState
		attempts []store.Attempt
		wanted   *int
		want     choice
	}{
		{"the last of two", model.TaskSucceeded, []store.Attempt{ran, ran}, nil, choice{attempt: 1, exists: true}},
		{"a failed one", model.TaskFailed, []store.Attempt{ran}, nil, choice{exists: true}},
		{"a retry that never began hides nothing", model.TaskFailed, []store.Attempt{ran, neverBegan}, nil, choice{exists: true}},
		{"a task that never ran", model.TaskUnexecuted, nil, nil, choice{}},
		{"a task that waits", model.TaskPending, nil, nil, unfinished},
		{"a task that waits for its retry", model.TaskPending, []store.Attempt{ran}, nil, unfinished},
		{"a task in its retry", model.TaskRunning, []store.Attempt{ran, running}, nil, unfinished},
		{"an earlier one during a retry", model.TaskRunning, []store.Attempt{ran, running}, new(0), choice{exists: true}},
		{"one that runs", model.TaskRunning, []store.Attempt{ran, running}, new(1), unfinished},
		{"one that may yet come", model.TaskRunning, []store.Attempt{running}, new(1), unfinished},
		{"one that only other tasks have", model.TaskSucceeded, []store.Attempt{ran}, new(1), choice{}},
	} {
		for i := range c.attempts {
			c.attempts[i].Number = i
		}
		if got := chooseAttempt(store.Task{State: c.state, Attempts: c.attempts}, c.wanted); got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}

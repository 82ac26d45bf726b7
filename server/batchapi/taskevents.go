package batchapi

import (
	"strconv"
	"time"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// task is a task in Google's form. Its changes of state are not stored as events, so they are derived from its attempts.
func task(job model.JobName, t *store.Task) *batchpb.Task {
	var history taskHistory
	events := t.Events
	for i := range t.Attempts {
		a := new(t.Attempts[i].Shown())
		rerun := t.Attempts[i].Rerun
		history.change(model.TaskAssigned, a.AssignTime, explain.TaskChanged(job.Location, a, model.TaskPending, model.TaskAssigned))
		if !a.StartTime.IsZero() {
			history.change(model.TaskRunning, a.StartTime, explain.TaskChanged(job.Location, a, model.TaskAssigned, model.TaskRunning))
		}
		for len(events) > 0 && events[0].Attempt.Number == a.Number {
			history.add(events[0].Event)
			events = events[1:]
		}
		if a.Outcome != nil {
			isResult := i == len(t.Attempts)-1 || rerun != nil
			if isResult {
				history.beginSecond()
			}
			e := history.change(a.State, a.EndTime, explain.TaskEnded(job.Location, a))
			if a.Outcome.Stopped == "" {
				e.TaskExecution = &batchpb.TaskExecution{ExitCode: int32(a.Outcome.ExitCode)}
			}
		}
		if rerun != nil {
			history.change(model.TaskPending, rerun.Time, explain.TaskRerun(job.Location, a, rerun.By))
		}
	}
	status := &batchpb.TaskStatus{State: taskState(t.State), StatusEvents: history.events}
	return &batchpb.Task{Name: job.Group() + "/tasks/" + strconv.Itoa(t.Index), Status: status}
}

// taskHistory collects a task's events. Their times never go back.
type taskHistory struct {
	events   []*batchpb.StatusEvent
	earliest time.Time // for the next event
}

func (h *taskHistory) add(e model.Event) *batchpb.StatusEvent {
	if e.Time.After(h.earliest) {
		h.earliest = e.Time
	}
	e.Time = h.earliest
	added := statusEvent(e)
	h.events = append(h.events, added)
	return added
}

func (h *taskHistory) change(to model.TaskState, at time.Time, description string) *batchpb.StatusEvent {
	e := h.add(model.Event{Type: string(to), Description: description, Time: at})
	e.TaskState = taskState(to)
	return e
}

// beginSecond keeps the next event out of the whole second of the earlier ones. Nextflow takes a task's exit code
// from the first event with the greatest whole second, and here several attempts can end within one.
func (h *taskHistory) beginSecond() {
	h.earliest = h.earliest.Truncate(time.Second).Add(time.Second)
}

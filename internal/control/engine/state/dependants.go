package state

import (
	"maps"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/record"
)

// This file passes a job's progress on to the conditions of the jobs that wait for it.

// watchers are the conditions that must hear of a job's single tasks.
type watchers struct {
	ofAll  []*condition
	byTask map[int][]*condition
}

func (w *watchers) add(c *condition) {
	if c.Pairing != nil {
		w.ofAll = append(w.ofAll, c)
	}
	if c.Part == nil {
		return
	}
	if w.byTask == nil {
		w.byTask = map[int][]*condition{}
	}
	for task := c.Part.Task; task < c.Part.Task+c.Part.Size; task++ {
		w.byTask[task] = append(w.byTask[task], c)
	}
}

func (c *condition) watchesTasks() bool { return c.Part != nil || c.Pairing != nil }

// copyTasks gives the condition a copy of its own of the tasks that it watches.
func (c *condition) copyTasks(stored map[int]record.TaskResult) {
	c.other.Tasks = nil
	if !c.watchesTasks() {
		return
	}
	c.other.Tasks = map[int]record.TaskResult{}
	if c.Part == nil {
		maps.Copy(c.other.Tasks, stored)
		return
	}
	for task := c.Part.Task; task < c.Part.Task+c.Part.Size; task++ {
		c.noteTask(task, stored[task])
	}
}

func (c *condition) noteTask(task int, result record.TaskResult) {
	switch {
	case c.Part != nil && (task < c.Part.Task || task >= c.Part.Task+c.Part.Size):
	case result.State == "":
		delete(c.other.Tasks, task)
	default:
		c.other.Tasks[task] = result
	}
}

func (c *condition) noteJob(other *job) {
	c.other.State = other.State
	c.other.Started = other.hasStarted()
	c.other.LastStart = later(c.other.LastStart, other.lastStart)
	c.other.EndTime = other.EndTime
}

// hasStarted reports whether none of the job's tasks has yet to start.
func (j *job) hasStarted() bool { return j.Tasks.Pending+j.Tasks.Assigned == 0 }

// catchUp adds what this turn has changed, and the database does not know yet.
func (m *Machine) catchUp(c *condition, other *job) {
	c.noteJob(other)
	if !c.watchesTasks() {
		return
	}
	for _, a := range m.turn.attempts {
		if a.Job == other.Number {
			c.noteTask(a.Task, resultOf(&a.Attempt))
		}
	}
	for _, rerun := range other.reruns {
		c.noteTask(rerun.task, record.TaskResult{})
	}
	for _, task := range other.Dropped {
		c.noteTask(task, record.TaskResult{State: model.JobCancelled})
	}
}

func resultOf(a *record.Attempt) record.TaskResult {
	wasCancelled := a.Outcome != nil && a.Outcome.Stopped == model.StopCancelled
	return record.TaskResultOf(a.State, wasCancelled, a.StartTime)
}

// tellDependants passes on that a job has finished, or that it runs again.
func (m *Machine) tellDependants(of *job) {
	m.tell(of, func(c *condition) bool {
		if of.State.Finished() {
			c.noteJob(of)
		} else {
			m.catchUp(c, of)
			of.watchers.add(c)
		}
		return true
	})
}

// tellOfStart passes on that a job has no task left to start, or that it has one again.
func (m *Machine) tellOfStart(of *job) {
	if of.toldOfStart == of.hasStarted() {
		return
	}
	of.toldOfStart = of.hasStarted()
	m.tell(of, func(c *condition) bool {
		c.noteJob(of)
		return c.State == model.AwaitStart || c.watchesTasks()
	})
}

// tell calls note for each condition on a job, and judges a waiting job again if that returns true.
func (m *Machine) tell(of *job, note func(*condition) (matters bool)) {
	// The list is built anew, since removing many jobs from it one by one would take long.
	dependants := m.dependants[of.Number]
	delete(m.dependants, of.Number)
	for _, j := range dependants {
		matters := false
		for _, c := range j.conditionsOn(of) {
			matters = note(c) || matters
		}
		if matters {
			m.rejudge(j)
		}
		if len(j.conditionsOn(of)) > 0 {
			m.dependants[of.Number] = append(m.dependants[of.Number], j)
		}
	}
}

func (j *job) conditionsOn(other *job) (found []*condition) {
	if j.dependencies == nil { // It may have ended by way of another job that waited.
		return nil
	}
	for _, c := range j.dependencies.conditions {
		if c.Number == other.Number {
			found = append(found, c)
		}
	}
	return found
}

// tellOfTask passes on a task's new state, which the job's counts must have already.
func (m *Machine) tellOfTask(of *job, task int, result record.TaskResult) {
	w := &of.watchers
	if len(w.ofAll)+len(w.byTask) == 0 {
		return
	}
	w.ofAll = slices.DeleteFunc(w.ofAll, func(c *condition) bool { return c.waiter == nil })
	var told []*condition
	for _, c := range slices.Concat(w.ofAll, w.byTask[task]) {
		if c.waiter != nil && c.other.Tasks[task] != result {
			c.noteJob(of)
			c.noteTask(task, result)
			told = append(told, c)
		}
	}
	for _, c := range told {
		switch {
		case c.waiter == nil:
		case c.Pairing == nil:
			m.rejudge(c.waiter)
		case result.State != model.JobRunning:
			m.resortPart(c, task)
		}
	}
}

// resortPart follows a change in the counterpart of one part.
func (m *Machine) resortPart(c *condition, otherTask int) {
	j := c.waiter
	part, exists := c.partAwaiting(otherTask)
	if !exists || !j.parts().remove(part) {
		return
	}
	j.sortPart(part, m.now)
	if j.hasHopelessParts() { // Cancelling them together costs as little as cancelling one.
		m.setAlarm(j)
	}
	m.updateJob(j)
}

// earliest ignores a zero time.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

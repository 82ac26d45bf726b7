// Package record has the records that the engine works on, as plain data. They are apart
// from package store, so that the state machine can use them without a database.
package record

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// Progress is the part of a job that changes.
type Progress struct {
	Number     int64
	Version    int64
	State      model.JobState
	Held       bool
	NextTask   int   // tasks from this index on have never been assigned; nor have those below it that wait for counterparts
	Dropped    []int // the tasks that were cancelled while they waited, in order
	Tasks      model.TaskCounts
	UpdateTime time.Time
	StartTime  time.Time
	EndTime    time.Time
	Reason     string
	Cause      model.Cause // of the first task that failed for good
	Failure    string      // what the job's last event is to say, if it fails
	Waits      []Wait
	Met        []int64 // These jobs have ended as this one requires, which stands even if they are run again.
	Images     model.Images
	// CancelledBy is who cancelled the job, or else who last cancelled some of its tasks.
	CancelledBy string
}

// IsDropped reports whether a task was cancelled while it waited.
func (p *Progress) IsDropped(task int) bool {
	_, found := slices.BinarySearch(p.Dropped, task)
	return found
}

// Wait is a blocker in a job's history. While it is Open, LastTime is when it
// last began, and Waited leaves out the time since.
type Wait struct {
	model.Wait
	Open bool `json:"open,omitempty"`
	// OfPool is set while a pool's blocker is open, so that the next leader knows it too.
	OfPool *model.Blocker `json:"ofPool,omitempty"`
}

// Until is the wait as it stands at a given time.
func (w Wait) Until(now time.Time) model.Wait {
	if w.Open {
		w.Waited += model.Duration(now.Sub(w.LastTime).Round(time.Millisecond))
		w.LastTime = now
	}
	return w.Wait
}

// Job is a stored job, filled as far as the store.Detail that was asked for.
type Job struct {
	Progress
	Name       model.JobName
	UID        string
	Owner      string
	Priority   int
	Queue      string
	CreateTime time.Time

	Demand  model.Demand
	Grantor model.Grantor
	// ReopenTime is when the job was last run again. Its time in the queue counts from then.
	ReopenTime time.Time

	Spec, Extras []byte
	Events       []model.Event
}

// Summary is the job as /candor/v1 lists it.
func (j *Job) Summary() model.JobSummary {
	return model.JobSummary{
		Number: j.Number, Name: j.Name.String(), UID: j.UID, Owner: j.Owner, State: j.State, Queue: j.Queue, Priority: j.Priority, Tasks: j.Tasks,
		CreateTime: j.CreateTime.UTC(), StartTime: j.StartTime.UTC(), EndTime: j.EndTime.UTC(),
		Reason: j.Reason, CancelledBy: j.CancelledBy, Version: j.Version, Defaults: j.Demand.Defaults,
	}
}

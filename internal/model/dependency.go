package model

import "slices"

// AwaitStart is the State of a dependency that is met once the other job has no task left to start.
const AwaitStart = "STARTED"

// Dependency is another job that must end, or start, first.
type Dependency struct {
	Job    string `json:"job"`              // as written: an id, a full name or a number
	Number int64  `json:"number,omitempty"` // filled in at submission
	State  string `json:"state"`            // SUCCEEDED, FAILED, FINISHED or STARTED
	// Delay is how long the job waits on after the other one has started.
	Delay Duration `json:"delay,omitzero"`
	// Part is set if only one task or gang of the other job counts.
	Part *Part `json:"part,omitempty"`
	// EachTask makes each task wait only for its counterpart in the other job.
	EachTask bool `json:"eachTask,omitempty"`
	// Pairing is filled in at submission for EachTask. It stays nil if either job can only be taken as a whole.
	Pairing *Pairing `json:"pairing,omitempty"`
	// OfArray says that the other job's parts go by names such as 77_30.
	OfArray bool `json:"ofArray,omitempty"`
	// CancelIfNever cancels the job once the condition is out of reach.
	CancelIfNever bool `json:"cancelIfNever,omitempty"`
	// Fatal fails the job once the condition is out of reach, as Google's
	// `dependencies` do. Otherwise it waits and says so.
	Fatal bool `json:"fatal,omitempty"`
	// Cancelled counts a cancelled job as one that has failed.
	Cancelled bool `json:"cancelled,omitempty"`
}

// Part is one task of a job, or one of its gangs if it has a GangSize.
type Part struct {
	Task  int `json:"task"` // the first
	Size  int `json:"size"`
	Index int `json:"index"` // the number by which users know it
}

// Pairing matches the parts of two jobs by their indexes. A part without a counterpart waits for the whole other job.
type Pairing struct {
	// Own and Other list the indexes of each job's parts, as in 1-9:2.
	Own   string `json:"own"`
	Other string `json:"other"`
	Size  int    `json:"size"` // of the other job's parts
}

// MetBy reports whether the other job's result is the one that is waited for. Any result ends the wait for a start.
func (d Dependency) MetBy(result JobState) bool {
	if result == JobCancelled && d.Cancelled {
		result = JobFailed
	}
	switch d.State {
	case AwaitStart:
		return result.Finished()
	case "FINISHED":
		return result == JobSucceeded || result == JobFailed
	}
	return string(result) == d.State
}

// PartSize is how many tasks each of the job's parts has.
func (d *Demand) PartSize() int { return max(1, d.GangSize) }

// PairsTasks reports whether the job's parts wait for counterparts, and so may start out of order.
func (d *Demand) PairsTasks() bool {
	return slices.ContainsFunc(d.After, func(after Dependency) bool { return after.Pairing != nil })
}

// CancelsIfNever reports whether any of the job's dependencies cancels it once it is out of reach.
func (d *Demand) CancelsIfNever() bool {
	return slices.ContainsFunc(d.After, func(after Dependency) bool { return after.CancelIfNever })
}

package model

import "time"

// JobStep is one run of a runnable, or a step that a script has started. See Steps.
type JobStep struct {
	Task      int       `json:"task"`
	Attempt   int       `json:"attempt"`
	ID        string    `json:"id"` // a runnable's index, a started step's number, or Steps.ScriptID
	Name      string    `json:"name,omitempty"`
	Tasks     int       `json:"tasks,omitempty"` // how many copies a started step has
	CPUs      int       `json:"cpus,omitempty"`  // how many CPUs those hold together
	Nodes     string    `json:"nodes,omitempty"` // a host list of where they run
	StartTime time.Time `json:"startTime"`
	EndTime   time.Time `json:"endTime,omitzero"`
	Outcome   *Outcome  `json:"outcome,omitempty"`
}

// Series is the samples of one kind that were taken while a step ran on a node.
type Series struct {
	Task        int         `json:"task"`
	Attempt     int         `json:"attempt"`
	Node        string      `json:"node"`
	Step        string      `json:"step"`
	Rank        int         `json:"rank"` // which of a step's copies; for a runnable, its task's index
	Name        string      `json:"name"` // one of Tasks, Filesystem, Network, Energy and GPU
	Items       []string    `json:"items,omitempty"`
	Rows        [][]float64 `json:"rows,omitempty"`        // a value for each item
	Unavailable string      `json:"unavailable,omitempty"` // why the node cannot measure it
}

// Profile is the series of some of a job's tasks.
type Profile struct {
	Request       Resources `json:"request"`
	Full          bool      `json:"full"` // false for the coarse series that a job without a profile keeps
	Series        []Series  `json:"series"`
	NextPageToken string    `json:"nextPageToken,omitempty"`
}

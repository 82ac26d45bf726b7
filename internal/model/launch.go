package model

import "strings"

// Launch says how a task is started where that differs from Google's way. Each field
// is optional. A node applies them only if it has FeatureLaunch.
type Launch struct {
	// These fields apply to the first runnable, which is a script. A relative path of a file
	// starts in Dir. Output that goes to a file goes to the task's log as well.
	Args   []string `json:"args,omitempty"`
	Dir    *Path    `json:"dir,omitempty"` // an empty name means the task's own folder
	Input  *Path    `json:"input,omitempty"`
	Output *Path    `json:"output,omitempty"`
	Errors *Path    `json:"errors,omitempty"` // by default, Output
	Append bool     `json:"append,omitempty"` // keeps what the files already hold

	// StopNotice ends the file of errors when the task is stopped, and TimeoutNotice when its
	// time is up. They may name TimePlaceholder.
	StopNotice    Template `json:"stopNotice,omitempty"`
	TimeoutNotice Template `json:"timeoutNotice,omitempty"`
	// StopNotices replace StopNotice for some reasons.
	StopNotices map[StopReason]Template `json:"stopNotices,omitempty"`

	// Variables are given to every script, and replace the job's own of the same name.
	Variables map[string]string `json:"variables,omitempty"`
	// UserVariables are further ones, which may name UIDPlaceholder and GIDPlaceholder.
	UserVariables map[string]Template `json:"userVariables,omitempty"`
	// Commands are names under which scripts find Candor's own program on their PATH.
	Commands []string `json:"commands,omitempty"`

	// Umask replaces the strict umask of a confined task. Other tasks keep the agent's.
	Umask *int `json:"umask,omitempty"`
	// NoMemoryLimit lets the task use more memory than it has reserved.
	NoMemoryLimit bool `json:"noMemoryLimit,omitempty"`

	Steps *Steps `json:"steps,omitempty"`
}

// Path names a file or a folder on a task's node.
type Path struct {
	Name string `json:"name"`
	// Option is how the user chose the path, such as "--output". An error tells them to change it.
	Option string `json:"option"`
}

// Steps lets a task's script start steps. A step is some copies of one command, which
// hold a part of the job's CPUs, memory and devices while they run. Both the script
// and its steps know their GPUs by number, and not by UUID.
type Steps struct {
	// AcrossNodes makes the job's tasks one allocation, with a task on each node. Only the
	// first node then runs the script, and the others run copies for it.
	AcrossNodes bool `json:"acrossNodes,omitempty"`
	CPUsPerNode int  `json:"cpusPerNode"`
	// ScriptID is the script's own id among the steps, which are numbered from 0.
	ScriptID string `json:"scriptId"`
	// CopyVariables are given to each copy. They may name RankPlaceholder and LocalRankPlaceholder.
	CopyVariables map[string]Template `json:"copyVariables,omitempty"`
	// SpareDevices says that the job has devices only because it has whole nodes. A step that names none then sees them without holding them.
	SpareDevices bool `json:"spareDevices,omitempty"`
	// DevicesVariable names a variable that lists the script's accelerators by their numbers on the node.
	DevicesVariable string `json:"devicesVariable,omitempty"`
	// PIDVariable names a variable that holds the script's own process id.
	PIDVariable string `json:"pidVariable,omitempty"`
	// ErrorPrefix begins the line that says why a copy could not start.
	ErrorPrefix string `json:"errorPrefix,omitempty"`
	// DirOption is how the user chooses a step's folder. See Path.Option.
	DirOption string `json:"dirOption,omitempty"`
}

// Template is a text with placeholders for facts that only the node knows. It has no
// way to escape a placeholder, so a user's free text does not belong in one.
type Template string

// The placeholders.
const (
	UIDPlaceholder       = "{uid}"       // of the user whom the task runs as
	GIDPlaceholder       = "{gid}"       // of that user's group
	TimePlaceholder      = "{time}"      // the node's local time, such as 2026-12-25T19:27:10
	RankPlaceholder      = "{rank}"      // a copy's number within its step, from 0
	LocalRankPlaceholder = "{localRank}" // its number among the step's copies on its node
)

// Fill replaces placeholders. Its arguments are pairs of a placeholder and its value.
func (t Template) Fill(pairs ...string) string {
	return strings.NewReplacer(pairs...).Replace(string(t))
}

// Package stream is what a client and a running task's node say to each other, for exec, port-forward and srun.
//
// The client sends a Request. The server checks it, names the attempt in it, and from then on only passes
// bytes. The node answers with Ready or Refusal, and the two ends then exchange frames until one of them hangs up.
package stream

import "github.com/candor-batch/candor/internal/model"

// Request opens a stream. Exactly one of Exec, Port and Steps is set.
type Request struct {
	// Attempt is set by the server, whatever the client has sent.
	Attempt model.AttemptID `json:"attempt,omitzero"`

	Exec *Exec `json:"exec,omitempty"`
	// Port is a TCP port on which the task listens. Data and EOF pass in both directions.
	Port int `json:"port,omitempty"`
	// Steps connects to the task's server of steps. Data and EOF carry the protocol of package step.
	Steps bool `json:"steps,omitempty"`
}

// Exec runs a command inside the task. The client sends Data, EOF, Resize and Signal.
// The node sends Data and Stderr, and Exit at the end.
type Exec struct {
	// Args are bytes, because an argument need not be UTF-8. Without any, the task's user gets a shell.
	Args     [][]byte  `json:"args,omitempty"`
	Terminal *Terminal `json:"terminal,omitempty"` // nil for pipes
}

// Terminal describes the caller's terminal.
type Terminal struct {
	Type string `json:"type,omitempty"` // as in $TERM
	Size Size   `json:"size"`
}

// Size is a terminal's, in characters.
type Size struct {
	Rows    uint16 `json:"rows"`
	Columns uint16 `json:"columns"`
}

// Exit says how a command ended.
type Exit struct {
	// Code is the command's, or 128 and the number of the signal that ended it.
	Code int `json:"code"`
	// Reason is set if the command did not end by itself, such as "the task has ended".
	Reason string `json:"reason,omitempty"`
}

// Package stream is what a client and a running task's node say to each other, for exec, port-forward and srun.
//
// The client sends a Request. The server checks it, names the attempt in it, and from then on only passes
// bytes. The node answers with Ready or Refusal, and the two ends then exchange frames until one of them hangs up.
package stream

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// Both ends send a heartbeat each HeartbeatInterval. A peer that is silent for SilenceTimeout has gone.
const (
	HeartbeatInterval = 5 * time.Second
	SilenceTimeout    = time.Minute
)

// NotStartedHeader marks the server's refusal of a stream to a task that has yet to start.
const NotStartedHeader = "Candor-Task-Not-Started"

// Request opens a stream. Exactly one of Exec, Port and Steps is set.
type Request struct {
	// Attempt is set by the server, whatever the client has sent.
	Attempt model.AttemptID `json:"attempt,omitzero"`

	Exec *Exec `json:"exec,omitempty"`
	// Port is a TCP port on which the task listens. Data and EOF pass in both directions.
	Port int `json:"port,omitempty"`
	// Watch goes with Port, and connects to nothing. The stream stays open while the task runs, and then gets EOF.
	Watch bool `json:"watch,omitempty"`
	// Steps connects to the task's server of steps. Data and EOF carry the protocol of package step.
	Steps bool `json:"steps,omitempty"`
}

// Check refuses a request that does not ask for exactly one thing.
func (r *Request) Check() error {
	asked := 0
	for _, isSet := range []bool{r.Exec != nil, r.Port != 0, r.Steps} {
		if isSet {
			asked++
		}
	}
	switch {
	case asked != 1:
		return errors.New("a stream's request must have exactly one of exec, port and steps")
	case r.Port < 0 || r.Port > math.MaxUint16:
		return fmt.Errorf("a port is a number from 1 to %d, not %d", math.MaxUint16, r.Port)
	case r.Watch && r.Port == 0:
		return errors.New("watch goes only with port")
	}
	return nil
}

// Refusal is why the server or the node has refused or ended a stream. Its text comes from there, so escape it for a terminal.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// The refusals that a client may outlast.
const (
	// ErrTaskOver is about one attempt. The server may not know of its end yet, and another attempt may follow.
	ErrTaskOver Refusal = "the task has ended"
	// After these, the task may well run on.
	ErrServerStops Refusal = "the server is shutting down"
	ErrNodeLost    Refusal = "the server has lost its connection to the task's node"
	ErrNodeHungUp  Refusal = "the task's node has hung up"
)

// IsBroken reports whether a stream has failed on its way, so that a new one may work.
func IsBroken(err error) bool {
	causes := []error{ErrLost, ErrSilent, ErrServerStops, ErrNodeLost, ErrNodeHungUp}
	return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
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

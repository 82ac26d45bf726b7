package model

import "strings"

// Delivery is a signal, and which of a task's processes get it.
type Delivery struct {
	Signal Signal       `json:"signal"`
	Target SignalTarget `json:"target,omitempty"`
	// Step narrows SignalSteps to the step of this id.
	Step string `json:"step,omitempty"`
}

// String is the signal as an event names it, such as "SIGUSR1 (step 2)".
func (d Delivery) String() string {
	name := "SIG" + string(d.Signal)
	if d.Signal.Number() > len(linuxSignals) {
		name = "signal " + string(d.Signal)
	}
	switch {
	case d.Step != "":
		return name + " (step " + d.Step + ")"
	case d.Target != "":
		return name + " (" + strings.ToLower(string(d.Target)) + ")"
	}
	return name
}

package model

// Delivery is a signal, and which of a task's processes get it.
type Delivery struct {
	Signal Signal       `json:"signal"`
	Target SignalTarget `json:"target,omitempty"`
	// Step narrows SignalSteps to the step of this id.
	Step string `json:"step,omitempty"`
}

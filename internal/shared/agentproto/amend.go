package agentproto

import "github.com/candor-batch/candor/internal/model"

// Limit replaces an attempt's maxRunDuration, which still counts from its start. Zero means none.
type Limit struct {
	Attempt        model.AttemptID `json:"attempt"`
	MaxRunDuration model.Duration  `json:"maxRunDuration"`
}

// Signal sends a signal to an attempt's processes.
type Signal struct {
	Attempt model.AttemptID `json:"attempt"`
	// Seq counts the attempt's signals from 1. A node ignores one that it has had before.
	Seq int `json:"seq"`
	model.Delivery
}

package record

import "github.com/candor-batch/candor/internal/model"

// Amendments are the orders that an attempt has had since its assignment. They are stored so
// that they reach a node which is away, also if the server restarts meanwhile.
type Amendments struct {
	// TimeLimit is set once the limit has been changed. It is zero for none.
	TimeLimit *model.Duration `json:"timeLimit,omitempty"`
	// Signals are the latest of the SignalCount that were sent, oldest first.
	Signals     []model.Delivery `json:"signals,omitempty"`
	SignalCount int              `json:"signalCount,omitempty"`
	// ExitCode and ExitSignal are what the job's client has ended it with, if the attempt is stopped for that.
	ExitCode   int          `json:"exitCode,omitempty"`
	ExitSignal model.Signal `json:"exitSignal,omitempty"`
	// Ignored says that the attempt was begun by a release that knows no such orders.
	// It stays with that release's supervisor when its node is upgraded.
	Ignored bool `json:"ignored,omitempty"`
}

package explain

import (
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

// Transient is a pool's blocker that may pass by itself.
func Transient(code model.Code, message string) model.Blocker {
	return model.Blocker{Code: code, SlurmReason: slurmspec.Reason(code), Message: message, WaitingHelps: true, ClearedBy: model.ByTime}
}

// Stuck is a pool's blocker that somebody has to clear.
func Stuck(code model.Code, message string, by model.Actor, fix string) model.Blocker {
	return model.Blocker{Code: code, SlurmReason: slurmspec.Reason(code), Message: message, ClearedBy: by, Fix: fix}
}

// AskingPool is the blocker of a job on which its pool has yet to report.
func AskingPool(pool string) model.Blocker {
	return Transient(model.MachineStarting, "pool "+pool+" is being asked for machines")
}

package explain

import (
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

// ListedReason is what squeue shows for a waiting job: Slurm's name for the chief blocker on
// record. It shows a hold or a release at once, before the engine has reviewed the job again.
func ListedReason(recorded model.Code, isHeld bool, d *model.Demand, queueTimeLimit model.Duration) string {
	asksTooMuchTime := queueTimeLimit > 0 && d.MaxRunDuration > queueTimeLimit
	switch {
	case isHeld:
		return slurmspec.Reason(model.Held)
	case recorded == model.Code(model.CauseClientGone):
		return slurmspec.ReasonClientGone
	case recorded == model.Held:
		return ""
	case recorded == model.QueueLimit && asksTooMuchTime:
		return slurmspec.ReasonTimeLimit
	}
	return slurmspec.Reason(recorded)
}

package explain

import (
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

const releasedForClient = "it was released because its client had gone: "

// ClientDied is the verdict on a job whose client is known to have died.
const ClientDied = releasedForClient + "the program that held it was killed"

// ClientSilent is the verdict on a job whose client has stopped renewing it.
func ClientSilent(timeout model.Duration) string {
	return releasedForClient + "nothing was heard from it for " + timeout.Exact()
}

// scriptNoun is what has failed in a job of Slurm's. An allocation has no script, and its exit code is that of its client's command.
func (s Subject) scriptNoun(o model.Outcome) string {
	switch {
	case !slurmspec.Of(s.Demand).Allocation:
		return "the script"
	case o.Cause == model.CauseExitCode, o.Cause == model.CauseSignal && o.Runnable == nil: // Otherwise the signal has hit what holds the nodes.
		return "its command"
	case o.Cause == model.CauseOutOfMemory:
		return "one of its processes"
	}
	return "the allocation"
}

package state

import (
	"fmt"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/record"
)

// maxFalseStarts is how often a task is requeued for free because a node could not start it.
const maxFalseStarts = 10

// isMachineLoss reports whether an attempt ended because its machine or agent went away.
func isMachineLoss(o model.Outcome) bool {
	return o.Cause == model.CauseNodeLost || o.Cause == model.CauseRebooted || o.Cause == model.CausePreempted
}

// giveUp ends an attempt whose node has not seen it to its end.
func (m *Machine) giveUp(a *attempt, outcome model.Outcome) {
	// The start may have been on its way, and a job that refuses a requeue will not risk running twice.
	if a.State == model.TaskAssigned && isMachineLoss(outcome) && !a.job.demand().NoRequeue {
		outcome = model.Outcome{Stopped: model.StopNodeFault, Detail: "node " + a.Node + " was lost before it reported the task's start"}
	}
	if a.State == model.TaskRunning {
		m.noteLostOutput(a, outcome)
	}
	m.end(a, outcome, m.now)
}

func (m *Machine) giveUpAll(n *node, outcome model.Outcome) {
	for _, a := range n.sortedAttempts() {
		m.giveUp(a, outcome)
	}
}

// serverSeq numbers the server's own line in an attempt's log. Agents count from 1.
const serverSeq = 0

func (m *Machine) noteLostOutput(a *attempt, outcome model.Outcome) {
	notice := model.NewNotice(explain.Outcome(outcome) + "; its last output may be missing")
	notice.Time = m.now
	m.addLog(a, serverSeq, notice)
}

// wasTakenBack reports whether an attempt was stopped before it began, though nobody had asked for that.
func wasTakenBack(a *record.Attempt) bool {
	if a.Outcome == nil {
		return false
	}
	reason := a.Outcome.Stopped
	return reason == model.StopUnused || reason == model.StopNodeFault || reason == model.StopGang && a.StartTime.IsZero()
}

// countFalseStart turns one false start too many into a failure.
func (a *attempt) countFalseStart(o model.Outcome) model.Outcome {
	// A gang that is too large for its node would come back for ever.
	isUnusedGang := o.Stopped == model.StopUnused && a.job.demand().Gang > 1
	if o.Stopped != model.StopNodeFault && !isUnusedGang {
		return o
	}
	a.FalseStarts++
	if a.FalseStarts <= maxFalseStarts {
		return o
	}
	detail := fmt.Sprintf("nodes failed to start it %d times; on %s, %s", a.FalseStarts, a.Node, explain.Outcome(o))
	return model.Outcome{ExitCode: model.ExitOther, Cause: model.CauseLaunchFailed, Detail: detail}
}

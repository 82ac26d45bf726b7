package state

import (
	"cmp"
	"fmt"
	"time"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/model"
)

// Renew says that a job's client is still there. It is never stored: a new term gives each client a whole timeout.
type Renew struct{ Job int64 }

func (in Renew) apply(m *Machine) error {
	if j := m.liveJob(in.Job); j != nil {
		j.clientHeard = m.now
		m.setAlarm(j)
	}
	return nil
}

// End is the last word of a job's client. Running tasks are stopped, and waiting ones are given up.
type End struct {
	Job int64
	// ExitCode becomes that of the running tasks. It is nil if the client has died without one.
	ExitCode *int
	Signal   model.Signal // if one has killed the client's command
	By       string
}

func (in End) apply(m *Machine) error {
	j := m.liveJob(in.Job)
	switch {
	case j == nil:
	case in.ExitCode == nil:
		m.loseClient(j, explain.ClientDied)
	default:
		m.endForClient(j, in)
	}
	return nil
}

func (m *Machine) endForClient(j *job, end End) {
	if !j.servesClient() {
		return
	}
	m.recordAction(j, fmt.Sprintf("Job is ended with exit code %d", *end.ExitCode), end.By)
	for _, a := range j.unsettled() {
		amendments := m.amend(a)
		amendments.ExitCode = *end.ExitCode
		amendments.ExitSignal = end.Signal
		m.stop(a, model.StopClientDone)
	}
	m.abandon(j)
	m.updateJob(j)
}

// clientDeadline is when the job's client has been silent for too long. It is zero for a job without one.
func (m *Machine) clientDeadline(j *job) time.Time {
	timeout := time.Duration(j.demand().ClientTimeout)
	if timeout == 0 {
		return time.Time{}
	}
	return later(j.clientHeard, m.stallEnded).Add(timeout)
}

// checkClient releases a job whose client has been silent for too long.
func (m *Machine) checkClient(j *job) {
	deadline := m.clientDeadline(j)
	if deadline.IsZero() || deadline.After(m.now) {
		return
	}
	j.clientHeard = m.now // The alarm must not ring again at once, while the tasks take their time to end.
	m.loseClient(j, explain.ClientSilent(j.demand().ClientTimeout))
}

// loseClient fails a job whose client has gone. The verdict says how that became known.
func (m *Machine) loseClient(j *job, verdict string) {
	if !j.servesClient() {
		return
	}
	for _, a := range j.unsettled() {
		m.stop(a, model.StopClientGone)
	}
	j.Cause = model.CauseClientGone // It replaces a task's failure, which would not say why the others were stopped.
	j.Failure = verdict
	m.abandon(j)
	m.updateJob(j)
}

// servesClient is false once the job is on its way to an end that its client cannot change.
func (j *job) servesClient() bool {
	return j.State.Active() && (j.Tasks.Pending > 0 || len(j.unsettled()) > 0)
}

// unsettled lists the attempts that would run on, or run again, if nothing else happened.
func (j *job) unsettled() (attempts []*attempt) {
	for _, a := range valuesByKey(j.live) {
		isDoomed := a.Stopping == model.StopGang && !j.mayRerun()
		if !isFinal(a.Stopping) && !isDoomed {
			attempts = append(attempts, a)
		}
	}
	return attempts
}

// clientsOutcome is the outcome of an attempt that was stopped because of its job's client.
func (a *attempt) clientsOutcome(usage model.Usage) model.Outcome {
	if a.Stopping == model.StopClientGone {
		detail := cmp.Or(a.job.Failure, explain.ClientDied)
		return model.Outcome{ExitCode: model.ExitOther, Cause: model.CauseClientGone, Detail: detail, Usage: usage}
	}
	outcome := model.Outcome{ExitCode: a.Amendments.ExitCode, Usage: usage}
	switch {
	case a.Amendments.ExitSignal != "":
		outcome.Cause = model.CauseSignal
		outcome.Signal = "SIG" + string(a.Amendments.ExitSignal)
	case outcome.ExitCode != 0:
		outcome.Cause = model.CauseExitCode
	}
	return outcome
}

func isForClient(reason model.StopReason) bool {
	return reason == model.StopClientDone || reason == model.StopClientGone
}

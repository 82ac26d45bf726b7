//go:build real

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// amendment is a signal or an update that a client has sent, each at most once for a job.
type amendment struct {
	requests
	linesBefore int // how many lines the job had noted when the server acknowledged it
}

// dueLines is how far a task may get after an amendment before it must have taken effect. That is
// over three leases, and a node that has not heard from a server for one would have paused the task.
const dueLines = 200

// isDue reports whether the amendment must have taken effect on a task that has noted so many lines.
func (m amendment) isDue(lines int) bool { return m.accepted > 0 && lines >= m.linesBefore+dueLines }

// chaosSignals are sent once each, since the kernel and the shell may merge two of a kind.
var chaosSignals = []string{"USR1", "USR2", "HUP"}

const (
	newLimit    = time.Second
	newPriority = 7
)

func (a *arena) amend(j *trackedJob, command, body string) (m amendment) {
	a.ask(j, command, body, &m.requests)
	m.linesBefore = len(a.records.Lines(j.name))
	return m
}

// reprioritize updates a job of the load, whatever its state.
func (a *arena) reprioritize(j *trackedJob) {
	a.ask(j, "update", fmt.Sprintf(`{"priority": %d}`, newPriority), &j.priorities)
}

// startSignalled starts a task that notes each signal that it gets. It reports false if the job finishes first.
func (a *arena) startSignalled(j *trackedJob) bool {
	var traps string
	for _, signal := range chaosSignals {
		traps += fmt.Sprintf("trap 'echo %[1]s >> %[2]s' %[1]s; ", signal, a.records.File(j.name+".signals"))
	}
	j.signals = map[string]amendment{}
	return a.startUrgent(j, traps+a.script(j, "true"))
}

func (a *arena) signal(j *trackedJob, signal string) {
	j.signals[signal] = a.amend(j, "signal", fmt.Sprintf(`{"signal": %q}`, signal))
}

// amendTask sends a task each signal and then a time limit that it is already past, each during a fault
// of its node. It waits for each until it is overdue, and reports whether the task has timed out.
func (a *arena) amendTask(j *trackedJob, during disturber) bool {
	if !a.startSignalled(j) {
		return false
	}
	node := a.latestAttempt(j).Node
	await := func(m amendment, hasArrived func() bool) {
		rig.Eventually(a.t, "an amendment of "+j.id+" arrives or is overdue", func() bool {
			return m.accepted == 0 || hasArrived() || m.isDue(len(a.records.Lines(j.name))) || a.observe(j).Finished()
		})
	}
	for _, signal := range chaosSignals {
		during(node, func() { a.signal(j, signal) })
		await(j.signals[signal], func() bool { return slices.Contains(a.records.Lines(j.name+".signals"), signal) })
	}
	during(node, func() { j.limit = a.amend(j, "update", fmt.Sprintf(`{"maxRunDuration": %q}`, newLimit)) })
	await(j.limit, func() bool { return false })
	outcome := a.latestAttempt(j).Outcome
	return outcome != nil && outcome.Cause == model.CauseTaskTimeout
}

// signals checks that a task got each acknowledged signal, and none more often than it was sent.
func (c *checker) signals(j *trackedJob, e evidence) {
	for signal, sent := range j.signals {
		got := strings.Count(strings.Join(e.signals, " "), signal)
		switch {
		case got > sent.possible():
			c.violated(j, "it got %s %d times for %d requests", signal, got, sent.possible())
		case got > 0:
			c.prove(provedSignal)
		case len(e.attempts) == 1 && sent.isDue(len(e.notes)): // A signal is for one attempt, and not for those after it.
			c.violated(j, "an acknowledged %s is lost", signal)
		}
	}
}

// updates checks that an update shows if it was acknowledged, and only if it was sent.
func (c *checker) updates(j *trackedJob, e evidence) {
	shows := func(what string, sent requests, isNew bool) {
		switch {
		case sent.accepted > 0 && !isNew:
			c.violated(j, "an acknowledged update of its %s is lost", what)
		case sent.possible() == 0 && isNew:
			c.violated(j, "its %s was updated without a request, or in spite of a refusal", what)
		case isNew:
			c.prove(provedUpdate)
		}
	}
	shows("priority", j.priorities, e.job.GetPriority() == newPriority)
	if j.signals == nil { // Only the signalled jobs get a new limit, and others may have had that one from the start.
		return
	}
	shows("time limit", j.limit.requests, e.job.GetTaskGroups()[0].GetTaskSpec().GetMaxRunDuration().AsDuration() == newLimit)
	if len(e.attempts) == 1 && j.limit.isDue(len(e.notes)) {
		c.violated(j, "its task ran on past the new time limit")
	}
}

// Each case spoils the evidence of a task that got a signal and a priority, and then ended by its new limit.
func TestTheCheckerJudgesSignalsAndUpdates(t *testing.T) {
	once := requests{accepted: 1}
	for name, test := range map[string]struct {
		spoil func(*trackedJob, *evidence)
		want  string
	}{
		"as sent":        {func(*trackedJob, *evidence) {}, ""},
		"a signal lost":  {func(_ *trackedJob, e *evidence) { e.signals = nil }, "an acknowledged HUP is lost"},
		"a signal twice": {func(_ *trackedJob, e *evidence) { e.signals = []string{"HUP", "HUP"} }, "2 times for 1 requests"},
		"ended before the signal was due": {func(_ *trackedJob, e *evidence) {
			e.signals = nil
			e.notes = e.notes[1:]
		}, ""},
		"a refused signal":   {func(j *trackedJob, _ *evidence) { j.signals["HUP"] = amendment{} }, "1 times for 0 requests"},
		"a priority lost":    {func(_ *trackedJob, e *evidence) { e.job.Priority = 0 }, "its priority is lost"},
		"a refused priority": {func(j *trackedJob, _ *evidence) { j.priorities = requests{} }, "in spite of a refusal"},
		"a limit lost":       {func(_ *trackedJob, e *evidence) { e.job.TaskGroups[0].TaskSpec = nil }, "its time limit is lost"},
		"a limit ignored":    {func(j *trackedJob, _ *evidence) { j.limit.linesBefore = 0 }, "ran on past"},
	} {
		j := &trackedJob{priorities: once, signals: map[string]amendment{"HUP": {once, 0}}, limit: amendment{once, dueLines - 5}}
		group := &batchpb.TaskGroup{TaskSpec: &batchpb.TaskSpec{MaxRunDuration: durationpb.New(newLimit)}}
		e := evidence{
			job:      &batchpb.Job{Priority: newPriority, TaskGroups: []*batchpb.TaskGroup{group}},
			attempts: make([]model.Attempt, 1), notes: make([]string, dueLines), signals: []string{"HUP"},
		}
		test.spoil(j, &e)
		c := &checker{}
		c.signals(j, e)
		c.updates(j, e)
		c.expect(t, name, test.want)
	}
}

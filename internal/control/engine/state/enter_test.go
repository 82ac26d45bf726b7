package state_test

import (
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
	"github.com/candor-batch/candor/store/record"
)

func (w *world) nodeWithStreams(name string) {
	a := newAgent(name, 1, 0)
	a.status.Info.Features = append(a.status.Info.Features, model.FeatureStreams)
	w.join(a, 0)
}

func TestOnlyARunningTaskCanBeEntered(t *testing.T) {
	w := newWorld(t)
	w.nodeWithStreams("n1")
	job := w.submit(model.Demand{TaskCount: 2})
	nodeOf := func(task int) string {
		found, err := w.machine.Locate(job, task, false)
		equal(t, "the error", err, nil)
		return found.Node
	}
	equal(t, "an assigned and a pending task", nodeOf(0)+nodeOf(1), "")
	w.start(job, 0)
	equal(t, "a running task", nodeOf(0), "n1")

	_, attempt := w.holder(job, 0)
	entry := state.Enter{Attempt: attempt, Purpose: "exec of a shell"}
	entry.Audit.User = "ada"
	w.apply(entry)
	entry.IsRepeat = true
	w.apply(entry)
	equal(t, "events", strings.Count(w.events(job), "Task 0 is entered by ada: exec of a shell."), 1)

	w.run(job, 0, exit(0))
	equal(t, "a task that has ended", nodeOf(0), "")
}

func TestATaskOfAnOldAgentCannotBeEntered(t *testing.T) {
	w := newWorld(t)
	w.node("n1", 1)
	job := w.submit(model.Demand{})
	w.start(job, 0)
	_, err := w.machine.Locate(job, 0, true)
	refused(t, err, model.FailedPrecondition, "node n1 has an agent of an earlier release")
}

func TestAJobThatHasLostARightIsEnteredOnlyByATrustedCaller(t *testing.T) {
	const token = 7
	w := newWorld(t)
	w.nodeWithStreams("n1")
	w.apply(state.SetAdmins{Admins: record.Admins{Tokens: []model.Grantor{token}}})
	job := w.submitAs(store.Submission{Owner: "ada", Grantor: token, Demand: model.Demand{TaskCount: 1}})
	w.start(job, 0)
	w.apply(state.SetAdmins{})
	_, err := w.machine.Locate(job, 0, false)
	refused(t, err, model.PermissionDenied, "NOT_PERMITTED")
	_, err = w.machine.Locate(job, 0, true)
	equal(t, "the trusted caller's error", err, nil)
}

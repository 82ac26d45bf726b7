package state_test

import (
	"errors"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
)

const clientTimeout = 20 * time.Second

// clientWorld has a running job with a client, which would be retried after any failure of its own.
func clientWorld(t *testing.T) (w *world, a *agent, job int64) {
	w = newWorld(t)
	a = w.node("n1", 1)
	job = w.submit(model.Demand{ClientTimeout: model.Duration(clientTimeout), Retry: model.RetryPolicy{MaxRetries: 3}})
	w.start(job, 0)
	return w, a, job
}

func TestAJobLivesForAsLongAsItsClientRenewsIt(t *testing.T) {
	w, a, job := clientWorld(t)
	for range 5 {
		w.wait(clientTimeout - time.Second)
		w.apply(state.Renew{Job: job})
	}
	w.wait(clientTimeout - time.Second)
	equal(t, "the stops before the timeout", len(a.stops), 0)

	w.wait(time.Second)
	equal(t, "the stops at the timeout", len(a.stops), 1)
	w.apply(state.Renew{Job: job})
	w.apply(state.End{Job: job, ExitCode: new(0)})
	w.wait(2 * clientTimeout)
	w.obeyStops(a)
	equal(t, "the attempts, though the client has come back", w.attempts(job, 0), []string{"0 FAILED CLIENT_GONE"})
	equal(t, "the job", []any{w.job(job).State, w.job(job).Reason}, []any{model.JobFailed, "CLIENT_GONE"})
	contains(t, w.job(job).Failure, "nothing was heard from it for 20s")
	equal(t, "a retry is refused", errors.Is(w.reopen(job), model.FailedPrecondition), true)
}

func TestTheServersAbsenceIsNotHeldAgainstAClient(t *testing.T) {
	for name, absence := range map[string]func(*world, *agent){
		"a new term": func(w *world, a *agent) {
			w.now = w.now.Add(time.Hour)
			w.restart()
			w.connect(a)
		},
		"a stall": func(w *world, _ *agent) {
			w.now = w.now.Add(time.Hour)
			w.turn()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, a, _ := clientWorld(t)
			w.wait(clientTimeout - time.Second)
			absence(w, a)
			w.wait(clientTimeout - time.Second)
			equal(t, "the stops within a whole new timeout", len(a.stops), 0)
			w.wait(time.Second)
			equal(t, "the stops after it", len(a.stops), 1)
		})
	}
}

func TestAClientsLastWordDecidesHowItsJobEnds(t *testing.T) {
	for name, c := range map[string]struct {
		exitCode *int
		cancel   bool // The job is cancelled first.
		attempt  string
		state    model.JobState
	}{
		"it succeeds":     {exitCode: new(0), attempt: "0 SUCCEEDED", state: model.JobSucceeded},
		"it fails":        {exitCode: new(3), attempt: "0 FAILED EXIT_CODE", state: model.JobFailed},
		"it has died":     {attempt: "0 FAILED CLIENT_GONE", state: model.JobFailed},
		"it comes second": {exitCode: new(0), cancel: true, attempt: "0 FAILED CANCELLED", state: model.JobCancelled},
	} {
		t.Run(name, func(t *testing.T) {
			w, a, job := clientWorld(t)
			if c.cancel {
				w.operate("cancel", job)
			}
			w.apply(state.End{Job: job, ExitCode: c.exitCode, By: "ada"})
			w.apply(state.End{Job: job, ExitCode: new(9), By: "ada"})
			w.restart() // The next term must know the exit code.
			w.connect(a)
			w.obeyStops(a)
			equal(t, "the attempts", w.attempts(job, 0), []string{c.attempt})
			equal(t, "the job", w.job(job).State, c.state)
			if c.exitCode != nil {
				equal(t, "the exit code", w.db.history(job, 0)[0].Outcome.ExitCode, *c.exitCode)
			}
		})
	}
}

func TestAClientEndsAllMembersOfItsGangAlike(t *testing.T) {
	for code, want := range map[int]model.TaskCounts{0: {Succeeded: 2}, 3: {Failed: 2}} {
		w, job := gangWorld(t, model.Demand{Barriers: true, ClientTimeout: model.Duration(clientTimeout)})
		w.start(job, 0)
		w.start(job, 1)
		w.apply(state.End{Job: job, ExitCode: &code})
		w.obeyStops(w.agents["n1"])
		w.obeyStops(w.agents["n2"])
		equal(t, "the tasks", w.job(job).Tasks, want)
	}
}

func TestAWaitingJobLeavesTheQueueWithItsClient(t *testing.T) {
	w := newWorld(t)
	silent := w.submit(model.Demand{ClientTimeout: model.Duration(clientTimeout), Hold: true})
	done := w.submit(model.Demand{ClientTimeout: model.Duration(clientTimeout)})
	ordinary := w.submit(model.Demand{})
	w.apply(state.End{Job: done, ExitCode: new(0)})
	w.wait(clientTimeout)
	got := []model.JobState{w.job(silent).State, w.job(done).State, w.job(ordinary).State}
	equal(t, "the jobs", got, []model.JobState{model.JobFailed, model.JobCancelled, model.JobQueued})
}

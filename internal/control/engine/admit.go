package engine

import (
	"context"
	"time"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"google.golang.org/protobuf/proto"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// This file tells the state machine of stored jobs, and reads from the database what it must know of them.
// A read that fails ends the term, and after that term.apply ignores every input.

// Submitted hands over jobs that have just been committed, in the order of their numbers.
// It only saves time: the engine would find them by itself within a second.
func (e *Engine) Submitted(ctx context.Context, jobs []*store.Job) {
	if len(jobs) == 0 {
		return
	}
	t, _ := e.currentTerm()
	if t == nil {
		_ = e.Store.Nudge(ctx)
		return
	}
	_ = t.post(t.ctx, request{change: func(t *term) error {
		for _, j := range jobs {
			if j.Number == t.lastJob+1 {
				t.admit(j, nil)
			}
			t.admitThrough(j.Number)
		}
		return nil
	}})
}

// hearNudges admits the jobs that other servers have committed, sooner than the next tick would.
func (t *term) hearNudges() {
	admit := func() {
		_ = t.call(t.ctx, request{change: func(t *term) error {
			t.admitStored()
			return nil
		}})
	}
	for {
		_ = t.engine.Store.OnNudge(t.ctx, admit) // The tick finds whatever a broken connection misses.
		if !sleep(t.ctx, time.Second) {
			return
		}
	}
}

// admitThrough makes sure that the state machine has a job, if that is live.
func (t *term) admitThrough(number int64) {
	if number > t.lastJob {
		t.admitStored()
	}
}

// admitStored admits the live jobs that the engine has not seen yet.
func (t *term) admitStored() {
	const pageSize = 5000
	last, err := t.leader.LastJob(t.ctx)
	if !t.check(err) {
		return
	}
	for t.lastJob < last && t.broken == nil {
		jobs, err := t.leader.LiveJobs(t.ctx, t.lastJob, pageSize)
		if !t.check(err) {
			return
		}
		attempts := t.readOpenAttempts(jobs)
		for i := range jobs {
			t.admit(&jobs[i], attempts[jobs[i].Number])
		}
		if len(jobs) < pageSize { // The jobs that remain have finished.
			t.lastJob = max(t.lastJob, last)
		}
	}
}

// readOpenAttempts reads, by job, the attempts that are on nodes or whose tasks are to run again.
func (t *term) readOpenAttempts(jobs []store.Job) map[int64][]store.Attempt {
	var begun []int64
	for i := range jobs {
		if jobs[i].NextTask > 0 {
			begun = append(begun, jobs[i].Number)
		}
	}
	if len(begun) == 0 {
		return nil
	}
	attempts, err := t.leader.LatestAttempts(t.ctx, begun, model.TaskAssigned, model.TaskRunning, model.TaskPending)
	t.check(err)
	byJob := map[int64][]store.Attempt{}
	for _, a := range attempts {
		byJob[a.Job] = append(byJob[a.Job], a)
	}
	return byJob
}

func (t *term) admit(j *store.Job, attempts []store.Attempt) {
	t.lastJob = j.Number
	if !t.machine.KnowsGrantor(j) {
		t.readAdmins()
	}
	t.findNeeds(j)
	t.check(t.apply(state.Admit{Job: j, Attempts: attempts, Results: t.readResults(j)}))
}

// readAdmins notices the admins' tokens that any server has made or revoked.
func (t *term) readAdmins() {
	admins, err := t.leader.Admins(t.ctx)
	if t.check(err) {
		t.check(t.apply(state.SetAdmins{Admins: admins}))
	}
}

// readResults reads how the dependencies of a job stand.
func (t *term) readResults(j *store.Job) (results state.Results) {
	var err error
	if unknown := t.machine.UnknownResults(j); len(unknown) > 0 {
		results.Jobs, err = t.leader.ResultsFor(t.ctx, unknown)
		t.check(err)
	}
	if j.NextTask > 0 && j.Demand.PairsTasks() {
		results.Skipped, err = t.leader.SkippedTasks(t.ctx, j)
		t.check(err)
	}
	return results
}

// findNeeds migrates a confined job that was stored in format 1, which takes reading its spec.
func (t *term) findNeeds(j *store.Job) {
	if !j.Demand.Confined || j.Demand.Needs != nil {
		return
	}
	stored, err := t.leader.Spec(t.ctx, j.Number)
	if !t.check(err) {
		return
	}
	spec := &batchpb.Job{}
	if !t.check(proto.Unmarshal(stored, spec)) {
		return
	}
	j.Demand.Needs = trust.Needs(spec, &j.Demand, j.Name.Project)
	t.writes.SaveNeeds(j.Number, j.Demand.Needs)
}

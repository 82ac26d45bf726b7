package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// load builds the term's state from the database.
func (t *term) load() error {
	var use []sched.RecentUse
	if err := errors.Join(t.engine.Store.Setting(t.ctx, store.ClusterSetting, &t.config), t.engine.Store.Setting(t.ctx, store.RecentUseSetting, &use)); err != nil {
		return err
	}
	t.engine.config.Store(t.config)
	t.cluster = sched.New(*t.config)
	t.cluster.RestoreRecentUse(use)
	t.useSaved = t.now

	nodes, err := t.leader.Nodes(t.ctx)
	if err != nil {
		return err
	}
	for _, stored := range nodes {
		t.addNode(stored)
	}
	t.admitStored()
	t.now = clock()
	t.nextTick = t.now
	t.renewLeases()
	return t.broken
}

// Submitted hands over jobs that have just been committed, in the order of their
// numbers. It only hurries: the engine would find them by itself.
func (e *Engine) Submitted(ctx context.Context, jobs []*store.Job) {
	t, _ := e.termNow()
	if t == nil {
		if len(jobs) > 0 {
			_ = e.Store.Nudge(ctx)
		}
		return
	}
	_ = t.post(t.ctx, request{change: func(t *term) error { // the next term reads them all
		for _, j := range jobs {
			if j.Number == t.lastJob+1 {
				t.lastJob++
				t.admit(j, nil)
			} else if j.Number > t.lastJob {
				t.admitStored()
			}
		}
		return nil
	}})
}

// admitStored admits the live jobs that the engine has not seen yet.
func (t *term) admitStored() {
	const page = 5000
	last, err := t.leader.LastJob(t.ctx)
	for t.check(err) && t.lastJob < last {
		var jobs []store.Job
		if jobs, err = t.leader.LiveJobs(t.ctx, t.lastJob, page); err != nil {
			continue
		}
		t.admitAll(jobs)
		if len(jobs) > 0 {
			t.lastJob = jobs[len(jobs)-1].Number
		}
		if len(jobs) < page {
			t.lastJob = max(t.lastJob, last)
		}
	}
}

func (t *term) admitAll(jobs []store.Job) {
	var begun []int64
	for i := range jobs {
		if jobs[i].NextTask > 0 {
			begun = append(begun, jobs[i].Number)
		}
	}
	open := map[int64][]store.Attempt{}
	if len(begun) > 0 {
		attempts, err := t.leader.LatestAttempts(t.ctx, begun, model.TaskAssigned, model.TaskRunning, model.TaskPending)
		if !t.check(err) {
			return
		}
		for _, a := range attempts {
			open[a.Job] = append(open[a.Job], a)
		}
	}
	for i := range jobs {
		t.admit(&jobs[i], open[jobs[i].Number])
	}
}

// admit makes a job live, with its attempts that are under way or to be followed.
func (t *term) admit(stored *store.Job, open []store.Attempt) *job {
	j := newJob(stored)
	j.place.Forbidden = t.checkNew(j)
	t.jobs[j.Number] = j
	if j.inPool() {
		t.ofPools[j.Number], t.poolsMoved = j, true
	}
	j.place.Early = j.place.Demand.BeginTime.After(t.now)
	t.awaitDependencies(j)
	j.place.Pending, j.place.Held = j.Tasks.Pending, j.Held
	t.cluster.Add(&j.place)
	for i := range open {
		if a := &open[i]; a.State != model.TaskPending {
			t.restore(j, a)
		} else if j.Tasks.Pending > 0 {
			j.requeue(a)
		}
	}
	t.setAlarms(j)
	t.update(j)
	if at := slices.IndexFunc(j.place.Awaits, isFatal); at >= 0 {
		t.failForDependency(j, j.place.Awaits[at])
	}
	return j
}

func (t *term) restore(j *job, stored *store.Attempt) {
	n := t.nodes[stored.Node] // a node is removed only with no attempt under way
	a := &attempt{Attempt: *stored, job: j, node: n}
	if a.Ahead {
		n.ahead = append(n.ahead, a)
	} else {
		t.place(a, a.AssignTime)
	}
	j.hosts.restore(n, a.NodeIndex)
	a.attach()
}

// liveJob is nil for a job that has finished.
func (t *term) liveJob(number int64) *job {
	if number > t.lastJob {
		t.admitStored()
	}
	if j := t.jobs[number]; j != nil && !j.State.Finished() {
		return j
	}
	return nil
}

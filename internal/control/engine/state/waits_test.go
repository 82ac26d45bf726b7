package state_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
	"github.com/candor-batch/candor/store/record"
)

// reviewGap is the least time that a busy engine leaves between two reviews.
const reviewGap = 100 * time.Millisecond

// waitsOf describes a job's history as it would be shown now.
func (w *world) waitsOf(job int64) (described []string) {
	for _, stored := range w.job(job).Waits {
		wait := stored.Until(w.now)
		described = append(described, fmt.Sprintf("%s %s in %d", wait.Code, time.Duration(wait.Waited), wait.Count))
	}
	slices.Sort(described)
	return described
}

// why asks for an explanation, in a turn of its own.
func (w *world) why(job int64) (codes []model.Code) {
	for _, b := range w.machine.Explain(w.now, job, true).Blockers {
		codes = append(codes, b.Code)
	}
	w.turn()
	return codes
}

func (w *world) setQueue(to model.QueueState) {
	w.configure(func(c *model.ClusterConfig) { c.Queues[0].State = to })
}

func (w *world) hold(job int64, held bool) { w.apply(state.Hold{Job: job, Held: held}) }

func TestWhatTheHistoryCounts(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		happen func(w *world, job int64)
		want   []string
	}{
		"the time until the first review": {
			happen: func(w *world, _ int64) { w.wait(time.Second) },
			want:   []string{"INSUFFICIENT_RESOURCES 1s in 1"},
		},
		"a queue that is down while the job is held, though why is asked": {
			happen: func(w *world, job int64) {
				w.hold(job, true)
				w.setQueue(model.QueueDown)
				for range 2 {
					w.why(job)
					w.wait(550 * ms)
				}
				w.setQueue(model.QueueUp)
				w.wait(400 * ms)
			},
			want: []string{"HELD 1.5s in 1", "INSUFFICIENT_RESOURCES 1.5s in 1", "QUEUE_CLOSED 1.1s in 1"},
		},
		"a queue that is down between two reviews": {
			happen: func(w *world, _ int64) {
				w.wait(10 * ms)
				w.setQueue(model.QueueDown)
				w.wait(30 * ms)
				w.setQueue(model.QueueUp)
				w.wait(960 * ms)
			},
			want: []string{"INSUFFICIENT_RESOURCES 1s in 1", "QUEUE_CLOSED 30ms in 1"},
		},
		"two holds between two reviews": {
			happen: func(w *world, job int64) {
				for _, held := range []bool{true, false, true, false} {
					w.hold(job, held)
					w.wait(10 * ms)
				}
				w.wait(960 * ms)
			},
			want: []string{"HELD 20ms in 2", "INSUFFICIENT_RESOURCES 1s in 1"},
		},
		"a change of leader": {
			happen: func(w *world, job int64) {
				w.hold(job, true)
				w.wait(time.Second)
				w.now = w.now.Add(3 * time.Second)
				w.nextReview = w.now.Add(reviewGap)
				w.restart()
				w.connect(w.agents["n1"])
				w.wait(time.Second)
			},
			want: []string{"HELD 5s in 1", "INSUFFICIENT_RESOURCES 5s in 1"},
		},
		"the wait before a retry, but not the run": {
			happen: func(w *world, job int64) {
				w.wait(time.Second)
				w.run(1, 0, exit(0))
				w.submit(model.Demand{})
				w.wait(time.Second)
				w.run(job, 0, exit(1))
				w.wait(time.Second)
				equal(w.t, "the retry", w.reopen(job), nil)
				w.wait(2 * time.Second)
			},
			want: []string{"INSUFFICIENT_RESOURCES 3s in 2"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.node("n1", 1)
			w.submit(model.Demand{})
			w.reviewGap = reviewGap
			w.nextReview = w.now.Add(reviewGap)
			job := w.submit(model.Demand{})
			c.happen(w, job)
			equal(t, "the history", w.waitsOf(job), c.want)
		})
	}
}

func TestAJobWaitsFromItsSubmissionThoughNoServerLeads(t *testing.T) {
	w := newWorld(t)
	submission := store.Submission{Number: 1, CreateTime: w.now, Demand: model.Demand{TaskCount: 1, Parallelism: 1, Queue: model.DefaultQueue}}
	w.db.jobs = append(w.db.jobs, submission.Job())
	w.now = w.now.Add(5 * time.Second)
	w.restart()
	equal(t, "the history", w.waitsOf(1), []string{"NODE_UNAVAILABLE 5s in 1"})
}

func TestALargeClassIsWrittenSeldomAndLosesNothing(t *testing.T) {
	w := newWorld(t)
	w.node("n1", 1)
	var last int64
	for range 300 {
		last = w.submit(model.Demand{})
	}
	before := w.job(last).Version
	for range 5 {
		w.setQueue(model.QueueDown)
		w.wait(200 * time.Millisecond)
		w.setQueue(model.QueueUp)
		w.wait(200 * time.Millisecond)
	}
	w.wait(2 * time.Second)
	equal(t, "the writes for ten changes", w.job(last).Version-before, int64(2))
	equal(t, "the history", w.waitsOf(last), []string{"INSUFFICIENT_RESOURCES 4s in 1", "PRIORITY 3s in 6", "QUEUE_CLOSED 1s in 5"})
}

type waitKind struct {
	code     model.Code
	resource string
}

// observer asks why of every job in every turn, and adds up for how long each answer stood.
type observer struct {
	*world
	isCrowded bool // Too many jobs wait for a review to diagnose each.
	askedAt   time.Time
	current   map[int64]map[waitKind]bool
	waited    map[int64]map[waitKind]time.Duration
	changes   map[int64]int
}

func observe(w *world) *observer {
	o := &observer{world: w, askedAt: w.now, waited: map[int64]map[waitKind]time.Duration{}, changes: map[int64]int{}}
	w.inEachTurn = o.ask
	w.turn()
	return o
}

func (o *observer) ask() {
	if o.machine.NeedsPass() {
		return
	}
	for job, kinds := range o.current {
		if o.waited[job] == nil {
			o.waited[job] = map[waitKind]time.Duration{}
		}
		for kind := range kinds {
			o.waited[job][kind] += o.now.Sub(o.askedAt)
		}
	}
	earlier := o.current
	o.askedAt = o.now
	o.current = map[int64]map[waitKind]bool{}
	for _, j := range o.machine.LiveJobs() {
		if j.Demand.Queue == crowdsQueue {
			continue
		}
		o.current[j.Number] = o.kindsOf(j)
		if !maps.Equal(earlier[j.Number], o.current[j.Number]) {
			o.changes[j.Number]++
		}
	}
}

// kindsOf leaves out the last blockers, which name the silent nodes of tasks that do not wait.
func (o *observer) kindsOf(j state.LiveJob) map[waitKind]bool {
	silent := map[string]bool{}
	for _, a := range j.Attempts {
		if n, _ := o.machine.Node(a.Node); n.State == model.NodeNotResponding {
			silent[a.Node] = true
		}
	}
	kinds := map[waitKind]bool{}
	blockers := o.machine.Explain(o.now, j.Number, true).Blockers
	for _, b := range blockers[:max(0, len(blockers)-len(silent))] {
		kinds[waitKind{b.Code, b.Resource}] = true
	}
	return kinds
}

// check allows an error of one gap between reviews for each change of a job's blockers.
func (o *observer) check() {
	for _, j := range o.db.jobs {
		errors := map[waitKind]time.Duration{}
		maps.Copy(errors, o.waited[j.Number])
		for _, w := range j.Waits {
			errors[waitKind{w.Code, w.Resource}] -= time.Duration(w.Until(o.now).Waited)
		}
		for kind, missing := range errors {
			if bound := time.Duration(o.changes[j.Number]) * o.reviewGap; missing.Abs() > bound && o.isExact(j, kind) {
				held := o.waited[j.Number][kind]
				o.t.Errorf("job %d had %v for %s, and its history says %s; the bound is %s", j.Number, kind, held, held-missing, bound)
			}
		}
	}
}

// isExact leaves out, in a crowd, the blockers that why finds by looking into the future.
func (o *observer) isExact(j *record.Job, kind waitKind) bool {
	switch {
	case o.db.deleted[j.Number] || j.Demand.Queue == crowdsQueue:
		return false
	case !o.isCrowded:
		return true
	case len(j.Demand.After) > 0 || !j.Demand.BeginTime.IsZero():
		return slices.Contains([]model.Code{model.Held, model.BeginTime, model.DependencyPending, model.QueueClosed, model.NeverFits}, kind.code)
	}
	return kind.code != model.Priority
}

// crowdsQueue does not exist, so its jobs never start.
const crowdsQueue = "absent"

// waitAtRandom adds the waits that the other properties lack, and lets a little time pass after each step.
func (h *history) waitAtRandom() {
	for range 40 {
		switch h.IntN(10) {
		case 0:
			h.setQueue([]model.QueueState{model.QueueDown, model.QueueUp, model.QueueUp}[h.IntN(3)])
		case 1:
			h.configure(func(c *model.ClusterConfig) { c.Queues[0].Limits = map[string]float64{"cpus": float64(1 + h.IntN(8))} })
		case 2:
			after := []model.Dependency{{Number: h.anyJob(), State: "FINISHED"}}
			job := h.submit(model.Demand{PerTask: model.Resources{CPUMilli: 1000 * (1 + h.Int64N(3))}, After: after[:h.IntN(2)]})
			_ = h.try(state.Hold{Job: job, Held: h.oneIn(2)})
		default:
			h.step()
		}
		h.wait(time.Duration(h.IntN(300)) * time.Millisecond)
	}
	h.wait(reviewGap)
}

// Some seeds have their reviews come late, and some have a crowd. A twin, of which nobody asks why,
// must get the same history.
func TestTheHistoryHasEachBlockerForAsLongAsWhyHadIt(t *testing.T) {
	forEachSeed(t, func(t *testing.T, seed uint64) {
		asked, unasked := newHistory(t, seed), newHistory(t, seed)
		isCrowded := seed%3 == 0
		for _, h := range []*history{asked, unasked} {
			h.reviewGap = reviewGap * time.Duration(seed%2)
			for isCrowded && len(h.db.jobs) < 32 {
				h.submit(model.Demand{Queue: crowdsQueue})
			}
		}
		o := observe(asked.world)
		o.isCrowded = isCrowded
		asked.waitAtRandom()
		o.check()

		unasked.waitAtRandom()
		for i, j := range unasked.db.jobs {
			if diff := gocmp.Diff(j.Waits, asked.db.jobs[i].Waits); diff != "" {
				t.Errorf("the history of job %d (-unasked +asked):\n%s", j.Number, diff)
			}
		}
	})
}

package sched_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

// scene is a random cluster in which jobs wait. The same seed always makes the same scene, so
// a test can make it again to see what would have happened after some change.
type scene struct {
	*simulation
	seed int
}

func newScene(t *testing.T, seed int, seen map[string]int, with extras) scene {
	s := scene{newSimulation(t, seed, seen), seed}
	s.extras = with
	if with.hasWindows {
		s.configure(func(c *config) { *c = s.withWindows(*c, len(s.nodes)) })
	}
	s.oddness = pick(s.dice, 0, 5, 10, 20)
	s.configure(func(c *config) {
		for i := range c.Queues {
			if s.chance(30) {
				c.Queues[i].Limits = pick(s.dice, limits{"cpus": 2}, limits{"cpus": 4}, limits{"cpus": 8}, limits{npu: 2})
			}
		}
	})
	isTimed := s.chance(75)
	for range 4 + s.IntN(10) {
		j := s.job(fmt.Sprint("j", s.numbers+1))
		j.Demand.Pool = "" // Nobody knows when a pool gives its machines back.
		if s.chance(20) {
			pick(s.dice, devices(1), devices(2), memory(3), memory(4))(j)
		}
		if isTimed && j.Demand.MaxRunDuration == 0 {
			lasts(15 * time.Minute)(j)
		}
		s.submit(j)
		s.settle()
		s.passTime(s.now.Add(time.Duration(s.IntN(30)) * time.Second))
	}
	for _, n := range s.nodes {
		if s.chance(15) {
			pick(s.dice, state(model.NodeDraining), pausedFor(20*time.Minute))(n)
		}
		inUse := s.oracle().sum(npu, func(r *run) bool { return r.Node == n })
		for i := range n.Devices {
			n.Devices[i].Healthy = s.chance(85) || int64(i) < inUse // The engine would stop a task on a faulty one.
		}
		s.NodeChanged(n)
	}
	s.settle()
	return s
}

// again makes the scene anew, and finds in it the job that stands for j.
func (s scene) again(j *sched.Job) (scene, *sched.Job) {
	fresh := newScene(s.t.(*testing.T), s.seed, s.seen, s.extras)
	return fresh, fresh.numbered(j.Number)
}

func (w *world) numbered(number int64) *sched.Job {
	return *find(w.jobs, func(j *sched.Job) bool { return j.Number == number })
}

// due is when a task is killed, or zero if it never is.
func (r *run) due() (at time.Time) {
	if r.limit > 0 {
		at = r.began.Add(r.limit)
	}
	if killed := r.stopped.Add(model.PreemptionGracePeriod); r.victimFor != nil && (at.IsZero() || killed.Before(at)) {
		return killed
	}
	return at
}

// nextEvent is the next time at which a task is killed, a job may begin, or a pause or a reservation begins or ends, or else zero.
func (w *world) nextEvent() time.Time {
	times := []time.Time{w.nextEdge()}
	for _, r := range w.running {
		times = append(times, r.due())
	}
	for _, j := range w.jobs {
		if j.Early {
			times = append(times, j.Demand.BeginTime)
		}
	}
	for _, n := range w.nodes {
		if n.Paused {
			times = append(times, n.Info.PausedUntil)
		}
	}
	times = slices.DeleteFunc(times, time.Time.IsZero)
	if len(times) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(times, time.Time.Compare)
}

// passTime lets every task run to its limit, up to some time.
func (w *world) passTime(until time.Time) {
	for at := w.nextEvent(); !at.IsZero() && !at.After(until); at = w.nextEvent() {
		w.now = at
		w.SetTime(at)
		for _, r := range slices.Clone(w.running) {
			if r.due().Equal(at) {
				w.end(r)
			}
		}
		for _, j := range w.jobs {
			if j.Early && j.Demand.BeginTime.Equal(at) {
				j.Early = false
				w.Update(j)
			}
		}
		for _, n := range w.nodes {
			if n.Paused && n.Info.PausedUntil.Equal(at) {
				n.State = model.NodeReady
				n.Paused = false
				w.NodeChanged(n)
			}
		}
		w.settle()
	}
	w.now = until
}

// endOfTime stands for a start that no time limit brings about.
var endOfTime = epoch.AddDate(100, 0, 0)

// startOf plays the world forward until a job's next task starts.
func (w *world) startOf(j *sched.Job) time.Time {
	before := w.starts[j]
	w.settle()
	for w.starts[j] == before {
		at := w.nextEvent()
		if at.IsZero() {
			return endOfTime
		}
		w.passTime(at)
	}
	return w.now
}

// startsAtLast reports whether a job's next task starts, given that tasks without a time limit end too.
func (w *world) startsAtLast(j *sched.Job) bool {
	for w.startOf(j).Equal(endOfTime) {
		if len(w.running) == 0 {
			return false
		}
		w.end(w.running[0])
	}
	return true
}

// startAmong is when a job would start if no other jobs but some started any more tasks.
func (s scene) startAmong(j *sched.Job, others []*sched.Job) time.Time {
	fresh, subject := s.again(j)
	for _, other := range fresh.jobs {
		if other != subject && !slices.Contains(others, s.numbered(other.Number)) {
			other.Held = true
			fresh.Update(other)
		}
	}
	return fresh.startOf(subject)
}

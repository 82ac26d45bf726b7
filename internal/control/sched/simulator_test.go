package sched_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

var seeds = flag.Int("seeds", 40, "how many random clusters to simulate")

// simulation drives the scheduler through random events, and holds every pass
// and every explanation to the oracle.
type simulation struct {
	*world
	dice
	recorded map[*sched.Job][]sched.Blocker // by Review
	seen     map[string]int                 // how often each invariant had something to check
}

func newSimulation(t *testing.T, seed int, seen map[string]int) *simulation {
	d := dice{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
	d.oddness = pick(d, 0, 5, 15, 30)
	count := 1 + d.IntN(6)
	s := &simulation{newWorld(t, d.config(count)), d, map[*sched.Job][]sched.Blocker{}, seen}
	for i := range count {
		s.join(d.node(fmt.Sprint("n", i)))
	}
	return s
}

func simulate(t *testing.T, play func(*simulation), expected ...string) {
	forSeeds(t, *seeds, func(t *testing.T, seed int, seen map[string]int) { play(newSimulation(t, seed, seen)) }, expected...)
}

// forSeeds runs a subtest for each seed, and fails if none of them came to check one of the expected things.
func forSeeds(t *testing.T, count int, play func(t *testing.T, seed int, seen map[string]int), expected ...string) {
	t.Parallel()
	seen, ran := map[string]int{}, 0
	for seed := range count {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			ran++
			play(t, seed, seen)
		})
	}
	t.Log(seen)
	for _, what := range expected {
		if ran == count && seen[what] == 0 {
			t.Errorf("no simulation came to check %s", what)
		}
	}
}

func TestSimulation(t *testing.T) {
	simulate(t, func(s *simulation) {
		for range 50 {
			s.happen()
			s.schedule()
			s.checkExplanations()
			if s.chance(15) {
				s.followARemedy()
			}
		}
		s.drain()
	}, "a gang", "one of several gangs", "an exclusive job", "a victim", "a grant", "a promise", "the first in line", "held room", "a remedy")
}

// A job that could run alone must start though others of its priority never stop coming.
func TestNothingStarvesInAnEndlessStream(t *testing.T) {
	simulate(t, func(s *simulation) {
		var watched []*sched.Job
		for step := 0; step < 20 || len(watched) > 0; step++ {
			if step == 3000 {
				s.fail(watched[0], "starves")
			}
			for s.waiting() < 6 {
				j := s.job(fmt.Sprint("j", s.numbers+1))
				j.Demand.Priority, j.Demand.Nice, j.Demand.SkipQuota = 0, 0, false
				if step >= 20 {
					j.Demand.PerTask.CPUMilli, j.Demand.Gang, j.Demand.GangSize, j.Demand.Barriers = 1000, 0, 0, false
				}
				if !s.couldRunAlone(j) {
					break
				}
				s.submit(j)
				if step < 20 {
					watched = append(watched, j)
					s.seen["a wait"]++
				}
			}
			s.schedule()
			s.advance()
			watched = slices.DeleteFunc(watched, func(j *sched.Job) bool { return j.Pending == 0 })
		}
	}, "a wait")
}

func (s *simulation) waiting() int {
	return len(slices.DeleteFunc(slices.Clone(s.jobs), func(j *sched.Job) bool { return j.Pending == 0 }))
}

func (s *simulation) couldRunAlone(j *sched.Job) bool {
	asks := s.emptyOracle().asks(j)
	return asks > 0 && s.emptyOracle().fits(j, asks)
}

func (s *simulation) happen() {
	n := pick(s.dice, s.nodes...)
	switch roll := s.IntN(100); {
	case roll < 45:
		for range 1 + s.IntN(2) {
			j := s.job(fmt.Sprint("j", s.numbers+1))
			if len(s.jobs) > 0 && s.chance(25) { // so that classes have several jobs
				like := pick(s.dice, s.jobs...)
				j.Name.Project, j.Owner, j.Demand, j.Pending = like.Name.Project, like.Owner, like.Demand, like.Demand.TaskCount
			}
			s.submit(j)
		}
	case roll < 85:
		s.advance()
	case roll < 89 && n.Job == 0:
		n.State = pick(s.dice, model.NodeReady, model.NodeReady, model.NodeDraining, model.NodeNotResponding)
		s.NodeChanged(n)
	case roll < 93 && n.Job == 0 && len(n.Devices) > 0:
		n.Devices[s.IntN(len(n.Devices))].Healthy = s.chance(30)
		s.NodeChanged(n)
	case roll < 95:
		s.configure(func(c *config) { *c = s.dice.config(2) })
	case len(s.jobs) > 0:
		j := pick(s.dice, s.jobs...)
		j.Held, j.Early, j.Awaits = s.chance(20), false, nil
		if s.chance(30) && j.Regrouping == 0 {
			j.Pending = 0
		}
		s.update(j)
	}
}

// advance goes to the end of one task, which comes no later than any time limit.
func (s *simulation) advance() {
	s.provision()
	if len(s.running) == 0 {
		s.stopsAtEdge(endOfTime)
		return
	}
	next, at := pick(s.dice, s.running...), s.now.Add(time.Duration(s.IntN(300))*time.Second)
	for _, r := range s.running {
		if due := r.began.Add(r.limit); r.limit > 0 && due.Before(at) {
			next, at = r, due
		}
	}
	if victim := find(s.running, func(r *run) bool { return r.victimFor != nil }); victim != nil {
		next, at = *victim, s.now
	}
	if s.stopsAtEdge(at) {
		return
	}
	s.now = at
	s.end(next)
}

// stopsAtEdge goes to the next edge of a reservation, if one comes by some time.
func (s *simulation) stopsAtEdge(by time.Time) bool {
	edge := s.nextEdge()
	if edge.IsZero() || edge.After(by) {
		return false
	}
	s.now = edge
	return s.SetTime(edge)
}

// provision gives pools' jobs a machine for each slot, and takes back those of jobs that are gone.
func (s *simulation) provision() {
	machines := map[int64]int{}
	s.nodes = slices.DeleteFunc(s.nodes, func(n *sched.Node) bool {
		machines[n.Job]++
		gone := n.Job != 0 && !slices.ContainsFunc(s.jobs, func(j *sched.Job) bool { return j.Number == n.Job })
		if gone {
			s.RemoveNode(n)
		}
		return gone
	})
	for _, j := range s.jobs {
		if machines[j.Number] < j.Granted() {
			n := node(fmt.Sprint("vm-", j.Number, "-", machines[j.Number]), 0, npus(int(j.Demand.PerTask.Get(npu))))
			n.Job, n.Info.CPUMilli, n.Info.MemoryMiB = j.Number, j.Demand.PerTask.CPUMilli, j.Demand.PerTask.MemoryMiB
			s.join(n)
		}
	}
}

func (s *simulation) schedule() {
	for again, passes := true, 0; again; passes++ {
		if passes == 100 {
			s.fail(nil, "the passes do not end")
		}
		plan := s.Decide(s.now)
		s.checkPlan(plan)
		s.apply(plan)
		again = plan.Again
	}
}

// drain lets all tasks end. What then still waits must be unable to run.
func (s *simulation) drain() {
	isBooting := func(j *sched.Job) bool { return j.Granted() > 0 }
	for step := 0; len(s.running) > 0 || !s.nextEdge().IsZero() || slices.ContainsFunc(s.jobs, isBooting); step++ {
		if step == 2000 {
			s.fail(nil, "the cluster never empties")
		}
		s.advance()
		s.schedule()
	}
	for _, j := range s.jobs {
		if s.couldRunAlone(j) {
			s.fail(j, "waits in an idle cluster")
		}
	}
}

func (s *simulation) fail(j *sched.Job, format string, args ...any) {
	s.t.Helper()
	var state strings.Builder
	fmt.Fprintf(&state, "at %v\n%+v\n", s.now.Sub(epoch), s.world.config)
	for _, n := range s.nodes {
		fmt.Fprintf(&state, "%s %s cpus %d npus %d/%d %v %v:", n.Name, n.State, n.Info.CPUMilli, size(n, npu, false), size(n, npu, true), n.Info.Labels, n.Info.Features)
		for _, r := range s.running {
			if r.Node == n {
				fmt.Fprintf(&state, " %s(%v+%v victim:%t)", r.Job.Name.ID, r.began.Sub(epoch), r.limit, r.victimFor != nil)
			}
		}
		state.WriteString("\n")
	}
	for _, other := range s.jobs {
		if other != j && len(s.runsOf(other)) == 0 && len(s.jobs) > 13 {
			continue
		}
		demand, _ := json.Marshal(other.Demand) // It has nothing that JSON cannot hold.
		fmt.Fprintf(&state, "%s %s/%s pending %d granted %d %s\n\t%s\n", other.Name.ID, other.Name.Project, other.Owner,
			other.Pending, other.Granted(), demand, outline(s.Explain(other, s.now).Blockers))
	}
	if j != nil {
		format = j.Name.ID + " " + format
	}
	s.t.Fatalf("%s\n%s", fmt.Sprintf(format, args...), &state)
}

package state_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/store"
)

func (w *world) sharingNode(name string, cpus int64) *agent {
	a := newAgent(name, cpus, 0)
	a.status.Info.Features = append(a.status.Info.Features, model.FeatureSharedSlots)
	return w.join(a, 0)
}

// prefetchedJobs lists the jobs that wait on a node for a slot.
func (w *world) prefetchedJobs() (jobs []int64) {
	for _, j := range w.db.jobs {
		if assigned := w.db.latest(j.Number, model.TaskAssigned); len(assigned) > 0 && assigned[0].Prefetched {
			jobs = append(jobs, j.Number)
		}
	}
	return jobs
}

func TestShortJobsArePrefetchedOnlyWhileNothingIsAgainstIt(t *testing.T) {
	changeStatus := func(change func(*model.NodeInfo)) func(*world) {
		return func(w *world) {
			a := w.agents["n1"]
			change(&a.status.Info)
			w.send(a, agentproto.FromAgent{Status: &a.status})
		}
	}
	for name, c := range map[string]struct {
		demand    model.Demand
		taskTime  time.Duration
		meanwhile func(*world)
		want      []int64
	}{
		"short jobs, of which the last four are left": {want: []int64{11, 12, 13, 14}},

		"slower jobs":            {taskTime: 40 * time.Millisecond, want: []int64{11, 12}},
		"long jobs":              {taskTime: time.Second},
		"one of them is held":    {meanwhile: func(w *world) { w.apply(state.Hold{Job: 12, Held: true}) }, want: []int64{11, 13, 14}},
		"they refuse a requeue":  {demand: model.Demand{NoRequeue: true}},
		"they are exclusive":     {demand: model.Demand{Exclusive: true}},
		"another user waits":     {meanwhile: func(w *world) { w.submitAs(store.Submission{Owner: "bob", Demand: model.Demand{Nice: 1}}) }},
		"a larger job waits":     {meanwhile: func(w *world) { w.submit(model.Demand{PerTask: model.Resources{CPUMilli: 2000}}) }},
		"an array is among them": {meanwhile: func(w *world) { w.submit(model.Demand{TaskCount: 2}) }, want: []int64{11, 12, 13, 14, 15}},
		"the node is draining":   {meanwhile: func(w *world) { w.apply(state.Drain{Node: "n1", Reason: "repairs"}) }},
		"the node has shrunk":    {meanwhile: changeStatus(func(info *model.NodeInfo) { info.MaxTasks = 1 })},
		"the agent is older":     {meanwhile: changeStatus(func(info *model.NodeInfo) { info.Features = nil })},
		"a limit is lowered": {meanwhile: func(w *world) {
			w.configure(func(c *model.ClusterConfig) { c.Queues[0].Limits = map[string]float64{model.LimitCPUs: 1} })
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sharingNode("n1", 2)
			for range 18 {
				w.submit(c.demand)
			}
			const timed = 8
			for job := int64(1); job <= timed; job++ {
				if job == timed && c.meanwhile != nil {
					c.meanwhile(w)
				}
				w.start(job, 0)
				w.wait(c.taskTime)
				w.run(job, 0, exit(0))
			}
			equal(t, "the prefetched jobs", w.prefetchedJobs(), c.want)
		})
	}
}

// prefetchTwo leaves the jobs 9 and 10 running, 11 and 12 prefetched, and four more waiting.
func (w *world) prefetchTwo() *agent {
	w.t.Helper()
	a := w.sharingNode("n1", 2)
	for range 16 {
		w.submit(model.Demand{})
	}
	for job := range int64(8) {
		w.run(job+1, 0, exit(0))
	}
	w.start(9, 0)
	w.start(10, 0)
	equal(w.t, "the prefetched jobs", w.prefetchedJobs(), []int64{11, 12})
	return a
}

func TestWhatWouldKeepAPrefetchedJobFromStartingRecallsIt(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*world)
		want   bool
	}{
		"a hold":                  {func(w *world) { w.apply(state.Hold{Job: 11, Held: true}) }, true},
		"an update":               {func(w *world) { _ = w.update(11, func(u *state.Update) { u.Demand.Nice = 1 }) }, true},
		"a drain":                 {func(w *world) { w.apply(state.Drain{Node: "n1", Reason: "repairs"}) }, true},
		"a new cluster file":      {func(w *world) { w.configure(func(*model.ClusterConfig) {}) }, true},
		"a hold of a running job": {func(w *world) { w.apply(state.Hold{Job: 9, Held: true}) }, false},
		"an end":                  {func(w *world) { w.run(9, 0, exit(0)) }, false},
	} {
		w := newWorld(t)
		a := w.prefetchTwo()
		w.outputs = nil
		c.change(w)
		recalls := func(o state.Output) bool { return o.Orders[a.session] != nil && o.Orders[a.session].Recall }
		equal(t, "whether a recall follows "+name, slices.ContainsFunc(w.outputs, recalls), c.want)
	}
}

func TestAPrefetchedJobThatNeverArrivedDoesNotStartAfterAHold(t *testing.T) {
	w := newWorld(t)
	a := w.prefetchTwo()
	delete(a.held, model.AttemptID{Job: 11})
	w.disconnect(a)
	w.apply(state.Hold{Job: 11, Held: true})
	w.connect(a)
	equal(t, "its attempts", w.attempts(11, 0), []string{"0 PENDING UNUSED"})
}

func TestAJobThatIsGivenBackTakesNewDependencies(t *testing.T) {
	w := newWorld(t)
	a := w.prefetchTwo()
	w.end(a, model.AttemptID{Job: 11}, model.Outcome{Stopped: model.StopUnused})
	err := w.update(11, func(u *state.Update) {
		u.Demand.After = []model.Dependency{{Number: 10, State: "SUCCEEDED"}}
		u.SetsAfter = true
	})
	equal(t, "the update", err, nil)
	w.restart()
	w.connect(a)
	w.run(9, 0, exit(0))
	w.run(12, 0, exit(0))
	equal(t, "its attempts while the other runs", w.attempts(11, 0), []string{"0 PENDING UNUSED"})
	w.run(10, 0, exit(0))
	w.run(11, 0, exit(1))

	equal(t, "running the other again", w.reopen(10, model.TaskSucceeded), nil)
	equal(t, "the retry", w.reopen(11), nil)
	equal(t, "what the retry waits for", w.job(11).Reason, string(model.Priority))
}

func TestAJobThatIsGivenBackWaitsAsIfItHadNeverLeft(t *testing.T) {
	w := newWorld(t)
	w.configure(func(c *model.ClusterConfig) { c.Queues[0].MaxQueueDuration = model.Duration(time.Minute) })
	a := w.prefetchTwo()
	w.end(a, model.AttemptID{Job: 11}, model.Outcome{Stopped: model.StopUnused})
	equal(t, "its state", w.job(11).State, model.JobQueued)
	equal(t, "its attempts", w.attempts(11, 0), []string{"0 PENDING UNUSED"})
	equal(t, "its reason", w.job(11).Reason, string(model.InsufficientResources))

	w.wait(time.Minute)
	equal(t, "its reason in the end", w.job(11).Reason, string(model.QueueLimit))

	w.end(a, model.AttemptID{Job: 12}, model.Outcome{Stopped: model.StopUnused})
	equal(t, "the reason of one that comes back too late", w.job(12).Reason, string(model.QueueLimit))
}

// supervisor starts an agent's attempts by the rule of agentproto.Assignment. Its reports reach the engine late.
type supervisor struct {
	*world
	agent   *agent
	waiting []agentproto.Assignment
	running map[int64]int
	begun   []model.AttemptID // These are running.
	seen    map[model.AttemptID]bool
	reports []agentproto.Report
	ran     map[int64]int // This counts the successes of each job.
}

func (s *supervisor) fillSlots() {
	for _, id := range s.agent.attempts() {
		if p := s.agent.held[id]; !s.seen[id] {
			s.seen[id] = true
			s.waiting = append(s.waiting, agentproto.Assignment{Attempt: id, Slots: p.Slots, SlotJobs: p.SlotJobs})
		}
	}
	s.waiting = slices.DeleteFunc(s.waiting, func(a agentproto.Assignment) bool {
		if a.Slots > 0 && a.SlotsTaken(s.running) >= a.Slots {
			return false
		}
		s.running[a.Attempt.Job]++
		s.begun = append(s.begun, a.Attempt)
		s.reports = append(s.reports, agentproto.Report{Attempt: a.Attempt, Time: s.now, Started: true})
		return true
	})
}

func (s *supervisor) endOne(at int) {
	id := s.begun[at]
	s.begun = slices.Delete(s.begun, at, at+1)
	s.running[id.Job]--
	s.ran[id.Job]++
	s.reports = append(s.reports, agentproto.Report{Attempt: id, Time: s.now, Ended: &model.Outcome{}})
}

func (s *supervisor) giveBack() {
	s.reports = append(s.reports, agentproto.Report{Attempt: s.waiting[0].Attempt, Time: s.now, Ended: &model.Outcome{Stopped: model.StopUnused}})
	s.waiting = s.waiting[1:]
}

func (s *supervisor) sendReports() {
	for _, r := range s.reports {
		if r.Ended != nil {
			delete(s.agent.held, r.Attempt)
		}
	}
	s.send(s.agent, agentproto.FromAgent{Reports: s.reports})
	s.reports = nil
}

func TestANodeThatSharesSlotsRunsEachJobOnceAndNeverTooMany(t *testing.T) {
	forEachSeed(t, func(t *testing.T, seed uint64) {
		const cpus, jobs = 4, 50
		random := rand.New(rand.NewPCG(seed, 0))
		w := newWorld(t)
		s := &supervisor{world: w, agent: w.sharingNode("n1", cpus), running: map[int64]int{}, seen: map[model.AttemptID]bool{}, ran: map[int64]int{}}
		w.submit(model.Demand{TaskCount: 2}) // Its slots come free at some time, for the scheduler to give out.
		for range jobs {
			w.submit(model.Demand{})
		}
		var hasPrefetched bool
		for len(s.agent.held) > 0 {
			s.fillSlots()
			hasPrefetched = hasPrefetched || len(s.waiting) > 0
			if len(s.begun) > cpus {
				t.Fatalf("%v run at once", s.begun)
			}
			switch n := random.IntN(100); {
			case n < 1:
				w.restart()
				w.connect(s.agent)
			case n < 2:
				w.submitAs(store.Submission{Owner: "bob", Demand: model.Demand{Priority: 1}})
			case n < 5 && len(s.waiting) > 0:
				s.giveBack()
			case n < 30:
				s.sendReports()
			case len(s.begun) > 0: // The newest end first, so that some attempts run for long.
				s.endOne(max(random.IntN(len(s.begun)), random.IntN(len(s.begun))))
			}
		}
		equal(t, "whether jobs were prefetched", hasPrefetched, true)
		for _, j := range w.db.jobs {
			equal(t, "the job's state", j.State, model.JobSucceeded)
			equal(t, "whether it has been RUNNING", j.StartTime.IsZero(), false)
			equal(t, "how often it ran", s.ran[j.Number], j.Demand.TaskCount)
		}
		equal(t, "the CPU in use", w.machine.Nodes()[0].Used.CPUMilli, 0)
	})
}

package state_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/spec/indexes"
	"github.com/candor-batch/candor/store/record"
)

var seeds = flag.Uint64("seeds", 30, "how many random histories each property tries")

// history is a world in which random things happen.
type history struct {
	*world
	*rand.Rand
	nodes []*agent
}

func newHistory(t *testing.T, seed uint64) *history {
	h := &history{world: newWorld(t), Rand: rand.New(rand.NewPCG(seed, 0))}
	h.configure(func(c *model.ClusterConfig) { c.Queues[0].Preemption = true })
	for i := range 3 {
		h.nodes = append(h.nodes, h.join(newAgent(fmt.Sprint("n", i), 2, 2), 0))
	}
	h.submitAny()
	return h
}

func forEachSeed(t *testing.T, test func(t *testing.T, seed uint64)) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { test(t, seed) })
	}
}

func (h *history) oneIn(n int) bool { return h.IntN(n) == 0 }

func (h *history) submitAny() {
	d := model.Demand{TaskCount: 1 + h.IntN(5), Priority: h.IntN(3), Retry: model.RetryPolicy{MaxRetries: h.IntN(3)}}
	switch h.IntN(12) {
	case 0:
		d.Gang = d.TaskCount
		d.Barriers = true
	case 1:
		d.PerTask.Set(gpu, 1)
	case 2:
		d.Parallelism = 1
	case 3:
		d.BeginTime = h.now.Add(5 * time.Second)
	case 4:
		d.TaskCount = 70 // This is enough to be prefetched.
	case 5:
		if len(h.db.jobs) > 0 {
			d.After = []model.Dependency{{Number: h.anyJob(), State: "SUCCEEDED", Fatal: true}}
		}
	case 6:
		d.Gang = 1 + h.IntN(d.TaskCount)
	case 7, 8:
		d = inGangs(d.TaskCount, 2+h.IntN(2), d)
		d.NoRequeue = h.oneIn(4)
	case 9:
		d.Deadline = h.now.Add(time.Duration(h.IntN(30)) * time.Second)
		d.MaxRunDuration = model.Duration(time.Duration(h.IntN(2)) * 5 * time.Second)
	}
	if len(h.db.jobs) > 0 && h.oneIn(2) {
		d.AfterAny = h.oneIn(3)
		for range 1 + h.IntN(2) {
			d.After = append(d.After, h.anyDependency(&d))
		}
	}
	h.submit(d)
}

// anyDependency cancels the job if it is out of reach, so that every job can end.
func (h *history) anyDependency(d *model.Demand) model.Dependency {
	other := h.job(max(h.anyJob(), h.anyJob()))
	size := other.Demand.PartSize()
	after := model.Dependency{Number: other.Number, CancelIfNever: true, Cancelled: h.oneIn(2)}
	after.State = []string{"SUCCEEDED", "SUCCEEDED", "FAILED", "FINISHED", model.AwaitStart}[h.IntN(5)]
	isOneGang := d.IsGang() && d.GangSize == 0
	switch {
	case after.State == model.AwaitStart:
		after.Delay = model.Duration(time.Duration(h.IntN(2)) * 3 * time.Second)
	case !isOneGang && h.oneIn(2):
		after.Pairing = &model.Pairing{
			Own: indexes.Range(0, d.TaskCount/d.PartSize()).String(), Other: indexes.Range(0, other.Demand.TaskCount/size).String(), Size: size,
		}
		return after
	}
	if h.oneIn(2) {
		after.Part = &model.Part{Task: h.IntN(other.Demand.TaskCount/size) * size, Size: size}
	}
	return after
}

func (h *history) anyJob() int64 { return 1 + h.Int64N(int64(len(h.db.jobs))) }

func (h *history) step() {
	a := h.nodes[h.IntN(len(h.nodes))]
	switch n := h.IntN(20); {
	case n < 2:
		h.submitAny()
	case n < 5:
		h.control(h.anyJob())
	case n < 6:
		h.wait(time.Duration(h.IntN(20)) * time.Second)
	case a.session == 0:
		h.connect(a)
	case n < 9:
		h.disturb(a)
	case n < 10:
		for range 25 {
			h.work(a, exit(0))
		}
	default:
		h.work(a, exit(h.IntN(2)))
	}
}

// control does what a user might. A refusal is as good an answer as any.
func (h *history) control(job int64) {
	if h.db.deleted[job] {
		return
	}
	switch h.IntN(8) {
	case 0:
		h.operate(record.VerbCancel, job)
	case 1:
		h.operate(record.VerbDelete, job)
	case 2:
		_ = h.try(state.Hold{Job: job, Held: h.oneIn(2)})
	case 3:
		_ = h.try(state.CancelTasks{Job: job, Tasks: []int{h.IntN(2), 2 + h.IntN(4)}})
	case 4:
		_ = h.try(state.Requeue{Job: job})
	case 5:
		_ = h.reopen(job, model.TaskSucceeded)
	default:
		_ = h.reopen(job)
	}
}

func (h *history) disturb(a *agent) {
	switch h.IntN(9) {
	case 0:
		h.disconnect(a)
	case 1:
		h.disconnect(a)
		h.wait(lease + 2*time.Second)
	case 2:
		a.forget()
		a.boot += h.IntN(2)
		h.connect(a)
	case 3:
		a.deaf = true
	case 4:
		h.apply(state.Drain{Node: a.name, Reason: "repairs", Down: h.oneIn(2)})
	case 5:
		h.setFault(a, h.IntN(2), "XID 79", h.oneIn(2))
	case 6:
		h.restart()
	case 7: // A new agent adopts the tasks of the last.
		a.process++
		h.connect(a)
	default:
		h.mend(a)
	}
}

// work ends one of an agent's attempts, with the outcome unless it was told to stop.
func (h *history) work(a *agent, outcome model.Outcome) {
	held := a.attempts()
	if len(held) == 0 || a.session == 0 {
		return
	}
	id := held[0]
	if reason := a.stops[id]; reason != "" && !h.oneIn(4) {
		h.end(a, id, model.Outcome{Stopped: reason})
		return
	}
	h.report(a, agentproto.Report{Attempt: id, Started: true})
	if !outcome.Succeeded() && h.oneIn(2) {
		return
	}
	h.end(a, id, outcome)
	if h.oneIn(5) { // Any report may come twice.
		h.report(a, agentproto.Report{Attempt: id, Ended: new(exit(9))})
	}
}

func (h *history) mend(a *agent) {
	h.connect(a)
	h.apply(state.Resume{Node: a.name})
	for i, d := range a.status.Devices {
		h.setFault(a, i, "", false)
		h.apply(state.ClearDevice{Node: a.name, Device: d.ID})
	}
}

const steps = 150

func TestEveryJobEndsOnceTheFaultsAreMended(t *testing.T) {
	forEachSeed(t, func(t *testing.T, seed uint64) {
		h := newHistory(t, seed)
		for range steps {
			h.step()
		}
		for _, a := range h.nodes {
			h.mend(a)
		}
		for _, j := range h.db.jobs {
			_ = h.try(state.Hold{Job: j.Number, Held: false})
		}
		for range h.db.jobs { // Each may have a delay after the one before it.
			h.wait(6 * time.Second)
			for slices.ContainsFunc(h.nodes, func(a *agent) bool { return len(a.held) > 0 }) {
				for _, a := range h.nodes {
					h.work(a, exit(0))
				}
			}
		}
		for _, j := range h.db.jobs {
			if !j.State.Finished() {
				t.Errorf("job %d is %s with %+v, and waits for %s", j.Number, j.State, j.Tasks, j.Reason)
			}
		}
		for _, n := range h.machine.Nodes() {
			if n.State != model.NodeReady || n.Used.CPUMilli != 0 {
				t.Errorf("node %s is %s, and has %d millicores in use", n.Name, n.State, n.Used.CPUMilli)
			}
		}
	})
}

func liveJobs(m *state.Machine) []state.LiveJob {
	jobs := m.LiveJobs()
	slices.SortFunc(jobs, func(a, b state.LiveJob) int { return cmp.Compare(a.Number, b.Number) })
	for _, j := range jobs {
		slices.SortFunc(j.Attempts, func(a, b record.Attempt) int { return compareIDs(a.ID(), b.ID()) })
	}
	return jobs
}

func TestANewTermKnowsWhatTheLastOneDid(t *testing.T) {
	options := gocmp.Options{cmpopts.EquateEmpty(), cmpopts.IgnoreFields(state.LiveJob{}, "Demand", "Name")}
	forEachSeed(t, func(t *testing.T, seed uint64) {
		h := newHistory(t, seed)
		for step := range steps {
			h.step()
			if step%10 != 0 {
				continue
			}
			loaded := h.db.load(h.now)
			if diff := gocmp.Diff(liveJobs(h.machine), liveJobs(loaded), options); diff != "" {
				t.Fatalf("after %d steps, the jobs differ (-memory +database):\n%s", step, diff)
			}
			if diff := gocmp.Diff(h.machine.Nodes(), loaded.Nodes(), options); diff != "" {
				t.Fatalf("after %d steps, the nodes differ (-memory +database):\n%s", step, diff)
			}
		}
	})
}

func TestTheSameInputsGiveTheSameOutput(t *testing.T) {
	forEachSeed(t, func(t *testing.T, seed uint64) {
		first, second := newHistory(t, seed), newHistory(t, seed)
		for range steps {
			first.step()
			second.step()
		}
		if !reflect.DeepEqual(first.outputs, second.outputs) {
			t.Fatal(gocmp.Diff(first.outputs, second.outputs))
		}
	})
}

package state_test

import (
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/record"
)

func isLive(a record.Attempt) bool {
	return a.State == model.TaskAssigned || a.State == model.TaskRunning
}

// checkChanges holds a turn's writes to what was committed before it.
func (w *world) checkChanges(c state.Changes) {
	w.t.Helper()
	for _, a := range c.Attempts {
		history := w.db.history(a.Job, a.Task)
		if a.Number < len(history) && history[a.Number].Outcome != nil {
			w.t.Fatalf("attempt %v changes after its end", a.ID())
		}
		if a.Retry > w.job(a.Job).Demand.Retry.MaxRetries {
			w.t.Fatalf("attempt %v has used %d retries", a.ID(), a.Retry)
		}
		isNew := a.Number >= len(history)
		if isNew && isTooLate(&w.job(a.Job).Demand, a) {
			w.t.Fatalf("attempt %v is made too late for its deadline", a.ID())
		}
		wasHeld := w.job(a.Job).Held
		isReleased := slices.ContainsFunc(c.Jobs, func(j state.JobChange) bool { return j.Number == a.Job && !j.Held })
		if isNew && wasHeld && !isReleased {
			w.t.Fatalf("attempt %v of a held job is made", a.ID())
		}
	}
	for _, j := range c.Jobs {
		old := w.job(j.Number)
		isReopened := slices.ContainsFunc(c.Reopened, func(r state.Reopened) bool { return r.Job == j.Number })
		if j.Version != old.Version+1 || old.State.Finished() && !isReopened {
			w.t.Fatalf("job %d goes from %s, version %d, to %s, version %d", j.Number, old.State, old.Version, j.State, j.Version)
		}
	}
}

// checkOrders makes sure that nothing is sent which has not been committed.
func (w *world) checkOrders(to *agent, orders *state.Orders) {
	w.t.Helper()
	for _, p := range orders.Start {
		history := w.db.history(p.Attempt.Job, p.Attempt.Task)
		if p.Attempt.Number >= len(history) || history[p.Attempt.Number].Node != to.name {
			w.t.Fatalf("%s is told to start %v, which is not on record for it", to.name, p.Attempt)
		}
	}
}

// checkDatabase looks at what a turn's writes have touched, once they are committed.
func (w *world) checkDatabase(c state.Changes) {
	w.t.Helper()
	touched := map[int64]bool{}
	for _, a := range c.Attempts {
		touched[a.Job] = true
		w.checkCounterparts(a)
		history := w.db.history(a.Job, a.Task)
		if slices.ContainsFunc(history[:len(history)-1], isLive) {
			w.t.Fatalf("attempt %v is made while an earlier one is under way", a.ID())
		}
	}
	for _, j := range c.Jobs {
		touched[j.Number] = true
	}
	for job := range touched {
		w.checkCounts(w.job(job))
	}
	for _, op := range w.db.operations {
		if op.EndTime.IsZero() && w.job(op.Job).State.Finished() {
			w.t.Fatalf("job %d has finished, but its operation has not", op.Job)
		}
	}
	if len(c.Attempts) > 0 {
		w.checkNodes()
		w.checkGangs(c)
		w.checkWholeGangs(c)
	}
}

func (w *world) checkCounts(j *record.Job) {
	w.t.Helper()
	count := func(state model.TaskState) int { return len(w.db.latest(j.Number, state)) }
	want := model.TaskCounts{
		Assigned: count(model.TaskAssigned), Running: count(model.TaskRunning), Succeeded: count(model.TaskSucceeded), Failed: count(model.TaskFailed),
		Pending: j.Tasks.Pending, Unexecuted: j.Tasks.Unexecuted,
	}
	for _, a := range w.db.latest(j.Number, model.TaskFailed) {
		if a.Outcome.Stopped == model.StopCancelled {
			want.Cancelled++
		}
	}
	if want.Cancelled > 0 && !slices.ContainsFunc(j.Events, func(e model.Event) bool { return strings.HasSuffix(e.Description, " by "+j.CancelledBy+".") }) {
		w.t.Fatalf("job %d is cancelled by %q, of whom no event tells", j.Number, j.CancelledBy)
	}
	if j.Tasks != want || want.Total() != j.Demand.TaskCount || min(want.Pending, want.Unexecuted) < 0 {
		w.t.Fatalf("job %d of %d tasks counts %+v, and its attempts say %+v", j.Number, j.Demand.TaskCount, j.Tasks, want)
	}
	hasWork := want.Pending+want.Live() > 0
	if j.State.Finished() == hasWork || j.EndTime.IsZero() != hasWork {
		w.t.Fatalf("job %d is %s, with the end time %v and the tasks %+v", j.Number, j.State, j.EndTime, j.Tasks)
	}
	if j.State == model.JobSucceeded && want.Succeeded != j.Demand.TaskCount {
		w.t.Fatalf("job %d has succeeded with the tasks %+v", j.Number, j.Tasks)
	}
}

// checkNodes makes sure that no node, device or job has more than its share under way.
func (w *world) checkNodes() {
	w.t.Helper()
	cpus := map[string]int64{}
	devices := map[[2]string]bool{}
	for _, j := range w.db.jobs {
		if j.Tasks.Live() == 0 {
			continue
		}
		withSlot := slices.DeleteFunc(w.db.latest(j.Number, model.TaskAssigned, model.TaskRunning), func(a record.Attempt) bool { return a.Prefetched })
		if len(withSlot) > j.Demand.Parallelism {
			w.t.Fatalf("job %d has %d tasks under way, and a parallelism of %d", j.Number, len(withSlot), j.Demand.Parallelism)
		}
		for _, a := range withSlot {
			cpus[a.Node] += j.Demand.PerTask.CPUMilli
			for _, id := range a.Devices {
				if devices[[2]string{a.Node, id}] {
					w.t.Fatalf("%s of %s is given out twice", id, a.Node)
				}
				devices[[2]string{a.Node, id}] = true
			}
		}
	}
	for name, used := range cpus {
		if has := w.db.nodes[name].Info.CPUMilli; used > has {
			w.t.Fatalf("node %s has %d millicores, and %d are given out", name, has, used)
		}
	}
}

// checkGangs makes sure that a gang which has lost a member in a turn has no task left that is not told to stop.
func (w *world) checkGangs(c state.Changes) {
	w.t.Helper()
	for _, lost := range c.Attempts {
		if lost.Outcome == nil || lost.Outcome.Succeeded() || !w.job(lost.Job).Demand.IsGang() {
			continue
		}
		for _, a := range w.db.latest(lost.Job, model.TaskAssigned, model.TaskRunning) {
			// The whole gang may have started again in the same turn.
			isNew := slices.ContainsFunc(c.Attempts, func(changed record.Attempt) bool { return changed.ID() == a.ID() })
			if a.Stopping == "" && !isNew && isSameGang(w.job(lost.Job), a.Task, lost.Task) {
				w.t.Fatalf("attempt %v runs on, though its gang has lost %v", a.ID(), lost.ID())
			}
		}
	}
}

func isTooLate(d *model.Demand, a record.Attempt) bool {
	return !d.Deadline.IsZero() && a.AssignTime.After(d.LatestStart())
}

func isSameGang(j *record.Job, a, b int) bool {
	size := j.Demand.GangSize
	return size == 0 || a/size == b/size
}

// checkWholeGangs makes sure that each of several gangs starts whole, on distinct nodes that it numbers from 0.
func (w *world) checkWholeGangs(c state.Changes) {
	w.t.Helper()
	for _, a := range c.Attempts {
		size := w.job(a.Job).Demand.GangSize
		nodes := map[string]bool{}
		for member := range size {
			history := w.db.history(a.Job, a.Task-a.Task%size+member)
			if len(history) <= a.Number {
				w.t.Fatalf("attempt %v lacks member %d of its gang", a.ID(), member)
			}
			peer := history[a.Number]
			if nodes[peer.Node] || peer.NodeIndex != member || !peer.AssignTime.Equal(a.AssignTime) {
				w.t.Fatalf("attempt %v on %s has the peer %+v", a.ID(), a.Node, peer)
			}
			nodes[peer.Node] = true
		}
	}
}

// checkCounterparts makes sure that a task starts only once its counterpart has succeeded. It is for
// jobs whose indexes count from 0.
func (w *world) checkCounterparts(a record.Attempt) {
	w.t.Helper()
	d := &w.job(a.Job).Demand
	if a.Number > 0 || d.AfterAny {
		return
	}
	for _, after := range d.After {
		if after.Pairing == nil || after.State != "SUCCEEDED" {
			continue
		}
		first := a.Task / d.PartSize() * after.Pairing.Size
		for task := first; task < min(first+after.Pairing.Size, w.job(after.Number).Demand.TaskCount); task++ {
			hasSucceeded := func(other record.Attempt) bool { return other.Outcome != nil && other.Outcome.Succeeded() }
			if !slices.ContainsFunc(w.db.history(after.Number, task), hasSucceeded) {
				w.t.Fatalf("attempt %v is made before task %d of job %d has succeeded", a.ID(), task, after.Number)
			}
		}
	}
}

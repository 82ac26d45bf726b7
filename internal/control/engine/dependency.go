package engine

import (
	"slices"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

// A job can only name older jobs, so dependencies have no cycle, and admitting
// in the order of numbers meets a job before those that wait for it.

func isFatal(a sched.Await) bool { return a.Fatal && a.Result != "" }

// unmet lists the dependencies that keep a job waiting.
func (t *term) unmet(after []model.Dependency) (awaits []sched.Await) {
	for _, d := range after {
		switch result := t.result(d.Number); {
		case !result.Finished():
			awaits = append(awaits, sched.Await{Dependency: d})
		case !d.MetBy(result):
			awaits = append(awaits, sched.Await{Dependency: d, Result: result})
		}
	}
	return awaits
}

func (t *term) result(number int64) model.JobState {
	if other := t.jobs[number]; other != nil {
		return other.State
	}
	state, err := t.leader.Result(t.ctx, number)
	t.check(err)
	return state
}

func (t *term) awaitDependencies(j *job) {
	if j.NextTask > 0 { // they were met once, and that stands
		return
	}
	j.place.Awaits = t.unmet(j.place.Demand.After)
	for _, a := range j.place.Awaits {
		if others := t.dependants[a.Number]; len(others) == 0 || others[len(others)-1] != j {
			t.dependants[a.Number] = append(others, j)
		}
	}
}

func (t *term) forgetDependencies(j *job) {
	for _, a := range j.place.Awaits {
		if t.dependants[a.Number] = slices.DeleteFunc(t.dependants[a.Number], func(other *job) bool { return other == j }); len(t.dependants[a.Number]) == 0 {
			delete(t.dependants, a.Number)
		}
	}
}

// tellDependants passes on that a job has finished, or runs again after a retry.
func (t *term) tellDependants(of *job) {
	dependants := t.dependants[of.Number]
	delete(t.dependants, of.Number)
	var result model.JobState
	if of.State.Finished() {
		result = of.State
	}
	for _, j := range dependants {
		if j.State.Finished() { // by way of an earlier one in this list
			continue
		}
		j.place.Awaits = slices.DeleteFunc(j.place.Awaits, func(a sched.Await) bool { return a.Number == of.Number && a.MetBy(result) })
		stillWaits := false
		for i, a := range j.place.Awaits {
			if a.Number == of.Number {
				j.place.Awaits[i].Result, stillWaits = result, true
			}
		}
		if at := slices.IndexFunc(j.place.Awaits, isFatal); at >= 0 {
			t.failForDependency(j, j.place.Awaits[at])
			continue
		}
		if stillWaits {
			t.dependants[of.Number] = append(t.dependants[of.Number], j)
		}
		t.update(j)
	}
}

func (t *term) failForDependency(j *job, a sched.Await) {
	t.fail(j, model.DependencyNeverSatisfied, explain.NeverSatisfied(a))
}

package state

import (
	"slices"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/record"
)

// A job can only name older jobs. So dependencies have no cycle, and admitting jobs in the
// order of their numbers meets each job before those that wait for it.

// Results has the final states of the jobs that UnknownResults has asked for. A job that is
// missing has expired with its result, and counts as cancelled.
type Results map[int64]model.JobState

// UnknownResults lists the jobs that a job still depends on and that the Machine does not hold.
func (m *Machine) UnknownResults(j *record.Job) []int64 {
	if j.NextTask > 0 {
		return nil
	}
	var unknown []int64
	for _, dependency := range j.Demand.After {
		if m.jobs[dependency.Number] == nil {
			unknown = append(unknown, dependency.Number)
		}
	}
	return unknown
}

func (m *Machine) resultOf(number int64, results Results) model.JobState {
	if other := m.jobs[number]; other != nil {
		return other.State
	}
	if result, known := results[number]; known {
		return result
	}
	return model.JobCancelled
}

// unmet lists the dependencies that keep a job waiting.
func (m *Machine) unmet(j *job, results Results) []sched.Await {
	var awaits []sched.Await
	for _, d := range j.demand().After {
		if slices.Contains(j.Met, d.Number) {
			continue
		}
		result := m.resultOf(d.Number, results)
		switch {
		case !result.Finished():
			awaits = append(awaits, sched.Await{Dependency: d})
		case !d.MetBy(result):
			awaits = append(awaits, sched.Await{Dependency: d, Result: result})
		}
	}
	return awaits
}

func (m *Machine) awaitDependencies(j *job, results Results) {
	if j.NextTask > 0 { // They were met once, and that stands.
		return
	}
	j.sched.Awaits = m.unmet(j, results)
	for _, a := range j.sched.Awaits {
		others := m.dependants[a.Number]
		if isListed := len(others) > 0 && others[len(others)-1] == j; !isListed {
			m.dependants[a.Number] = append(others, j)
		}
	}
	for _, d := range j.demand().After {
		isAwaited := slices.ContainsFunc(j.sched.Awaits, func(a sched.Await) bool { return a.Number == d.Number })
		if !isAwaited {
			m.recordMet(j, d.Number)
		}
	}
}

// recordMet stores that a job no longer waits for another. Otherwise a new term would look at
// that job again, which may have been run again and have failed since.
func (m *Machine) recordMet(j *job, other int64) {
	if !slices.Contains(j.Met, other) {
		j.Met = append(j.Met, other)
		m.markJob(j)
	}
}

func (m *Machine) forgetDependencies(j *job) {
	for _, a := range j.sched.Awaits {
		others := slices.DeleteFunc(m.dependants[a.Number], func(other *job) bool { return other == j })
		if len(others) == 0 {
			delete(m.dependants, a.Number)
		} else {
			m.dependants[a.Number] = others
		}
	}
}

// tellDependants passes on that a job has finished, or that it runs again.
func (m *Machine) tellDependants(of *job) {
	dependants := m.dependants[of.Number]
	delete(m.dependants, of.Number)
	var result model.JobState
	if of.State.Finished() {
		result = of.State
	}
	for _, j := range dependants {
		if j.State.Finished() { // It has failed by way of an earlier job in this list.
			continue
		}
		stillWaits := j.takeResult(of.Number, result)
		if m.failIfNeverSatisfied(j) {
			continue
		}
		if stillWaits {
			m.dependants[of.Number] = append(m.dependants[of.Number], j)
		} else {
			m.recordMet(j, of.Number)
		}
		m.updateJob(j)
	}
}

// takeResult drops the dependencies that another job's result meets. The result is empty
// while that job runs.
func (j *job) takeResult(other int64, result model.JobState) (stillWaits bool) {
	j.sched.Awaits = slices.DeleteFunc(j.sched.Awaits, func(a sched.Await) bool {
		return a.Number == other && a.MetBy(result)
	})
	for i, a := range j.sched.Awaits {
		if a.Number == other {
			j.sched.Awaits[i].Result = result
			stillWaits = true
		}
	}
	return stillWaits
}

// failIfNeverSatisfied fails a job that has asked not to wait in vain.
func (m *Machine) failIfNeverSatisfied(j *job) (failed bool) {
	at := slices.IndexFunc(j.sched.Awaits, func(a sched.Await) bool { return a.Fatal && a.Result != "" })
	if at < 0 {
		return false
	}
	m.fail(j, model.DependencyNeverSatisfied, explain.NeverSatisfied(j.sched.Awaits[at]))
	return true
}

package state

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/indexes"
	"github.com/candor-batch/candor/store/record"
)

// A job can only name older jobs. So dependencies have no cycle, and admitting jobs in the
// order of their numbers meets each job before those that wait for it.

// Results is what the database knows of a job's dependencies.
type Results struct {
	// Jobs has what UnknownResults has asked for. A job that is missing has expired, and counts as cancelled.
	Jobs map[int64]record.Result
	// Skipped are the job's own tasks that still wait for their counterparts, though later ones have started.
	Skipped []int
}

// dependencies are what a job still waits for. How they stand follows from the other jobs as
// they are now, so a new term comes to the same answer.
type dependencies struct {
	conditions []*condition
	due        time.Time // This is when they must be looked at again, if nothing else happens.
	parts      *parts    // It is nil unless the job's parts wait for counterparts.
}

// condition is a dependency with what is known of the other job.
type condition struct {
	model.Dependency
	waiter *job // It is nil once the job no longer waits.
	other  record.Result
	// These are the two lists of the Pairing.
	ownIndexes, otherIndexes indexes.Set
}

// UnknownResults lists those of a job's dependencies that the Machine cannot judge by what it holds.
func (m *Machine) UnknownResults(j *record.Job) []model.Dependency {
	var unknown []model.Dependency
	progress := record.Progress{NextTask: j.NextTask} // A job that runs again forgets which were met.
	for _, d := range progress.OpenDependencies(&j.Demand) {
		other := m.jobs[d.Number]
		needsAttempts := d.Part != nil || d.Pairing != nil || d.Delay > 0
		if other == nil || needsAttempts && other.NextTask > 0 {
			unknown = append(unknown, d)
		}
	}
	return unknown
}

// readDependencies is nil if the job has none left.
func (m *Machine) readDependencies(j *job, results Results) *dependencies {
	if j.Tasks.Pending == 0 {
		return nil
	}
	var conditions []*condition
	for _, d := range j.OpenDependencies(j.demand()) {
		conditions = append(conditions, m.newCondition(j, d, results))
	}
	if conditions == nil {
		return nil
	}
	return &dependencies{conditions: conditions}
}

func (m *Machine) newCondition(j *job, d model.Dependency, results Results) *condition {
	stored, isStored := results.Jobs[d.Number]
	other := m.jobs[d.Number]
	if !isStored && other == nil {
		stored = record.Expired
	}
	c := &condition{Dependency: d, waiter: j, other: stored}
	if d.Pairing != nil {
		c.ownIndexes, _ = indexes.ParseSet(d.Pairing.Own) // Submission has checked both lists.
		c.otherIndexes, _ = indexes.ParseSet(d.Pairing.Other)
	}
	c.copyTasks(stored.Tasks)
	if other != nil {
		m.catchUp(c, other)
	}
	return c
}

// awaitDependencies makes a job hear of the jobs that it waits for.
func (m *Machine) awaitDependencies(j *job, results Results) {
	j.dependencies = m.readDependencies(j, results)
	if j.dependencies == nil {
		return
	}
	for _, c := range j.dependencies.conditions {
		others := m.dependants[c.Number]
		if isListed := len(others) > 0 && others[len(others)-1] == j; !isListed {
			m.dependants[c.Number] = append(others, j)
		}
		if other := m.liveJob(c.Number); other != nil {
			other.watchers.add(c)
		}
	}
	m.judge(j)
	m.setAlarm(j)
}

// unmet lists the dependencies that would keep a job from starting any task, if it were admitted.
func (m *Machine) unmet(j *job, results Results) []sched.Await {
	j.dependencies = m.readDependencies(j, results)
	if j.dependencies == nil {
		return nil
	}
	j.sortParts(m.now)
	return j.awaits(m.now)
}

// judge works out anew what a job waits for, and forgets the dependencies that are met.
func (m *Machine) judge(j *job) {
	m.retireMet(j)
	if j.dependencies == nil {
		j.sched.Awaits = nil
		return
	}
	j.dependencies.due = time.Time{}
	for _, c := range j.dependencies.conditions {
		j.dependencies.due = earliest(j.dependencies.due, c.judgeWhole(m.now).Due)
	}
	j.sortParts(m.now)
	j.sched.Awaits = j.awaits(m.now)
}

// judgeWhole says how the condition stands for all of the job's parts at once.
func (c *condition) judgeWhole(now time.Time) record.Verdict {
	if c.Pairing != nil && c.other.State != model.JobSucceeded {
		return record.Verdict{}
	}
	return c.other.Judge(&c.Dependency, now)
}

// retireMet stores that a job no longer waits for some others. Otherwise a new term would look at
// those again, which may have been run again and have failed since.
func (m *Machine) retireMet(j *job) {
	awaited := map[int64]bool{}
	var anyIsMet, needsMore bool
	for _, c := range j.dependencies.conditions {
		isMet := c.judgeWhole(m.now).Met
		awaited[c.Number] = awaited[c.Number] || !isMet
		anyIsMet = anyIsMet || isMet && !c.Fatal
		needsMore = needsMore || !isMet && c.Fatal
	}
	isDone := func(c *condition) bool {
		if j.demand().AfterAny {
			return anyIsMet && !needsMore
		}
		return !awaited[c.Number]
	}
	for _, c := range j.dependencies.conditions {
		if isDone(c) && !slices.Contains(j.Met, c.Number) {
			j.Met = append(j.Met, c.Number)
			m.markJob(j)
		}
	}
	m.retire(j, isDone)
}

// retire removes some conditions. It must take all or none of those on one job.
func (m *Machine) retire(j *job, isDone func(*condition) bool) {
	j.dependencies.conditions = slices.DeleteFunc(j.dependencies.conditions, func(c *condition) bool {
		if !isDone(c) {
			return false
		}
		c.waiter = nil
		others := slices.DeleteFunc(m.dependants[c.Number], func(other *job) bool { return other == j })
		if len(others) == 0 {
			delete(m.dependants, c.Number)
		} else {
			m.dependants[c.Number] = others
		}
		return true
	})
	if len(j.dependencies.conditions) == 0 {
		j.dependencies = nil
	}
}

func (m *Machine) forgetDependencies(j *job) {
	if j.dependencies != nil {
		m.retire(j, func(*condition) bool { return true })
	}
	j.sched.Awaits = nil
}

// awaits lists what keeps a job from starting any task.
func (j *job) awaits(now time.Time) []sched.Await {
	parts := j.dependencies.parts
	if parts == nil {
		return j.awaitsOfPart(0, now)
	}
	first, isWaiting := parts.firstWaiting()
	if !isWaiting || j.Tasks.Pending > j.gatedTasks() {
		return nil
	}
	return j.awaitsOfPart(first, now)
}

// awaitsOfPart lists what keeps one of a job's parts from starting.
func (j *job) awaitsOfPart(part int, now time.Time) []sched.Await {
	var awaits, alternatives []sched.Await
	var anyIsMet bool
	for _, c := range j.dependencies.conditions {
		d := c.forPart(part)
		verdict := c.other.Judge(&d, now)
		await := sched.Await{Dependency: d, Result: verdict.Wrong, Due: verdict.Due}
		switch isAlternative := j.demand().AfterAny && !c.Fatal; {
		case verdict.Met:
			anyIsMet = anyIsMet || isAlternative
		case isAlternative:
			alternatives = append(alternatives, await)
		default:
			awaits = append(awaits, await)
		}
	}
	if anyIsMet {
		return awaits
	}
	return append(awaits, anyOf(alternatives)...)
}

// anyOf makes alternatives one thing to wait for, as long as one of them may still be met.
func anyOf(alternatives []sched.Await) []sched.Await {
	at := slices.IndexFunc(alternatives, func(a sched.Await) bool { return a.Result == "" })
	if at < 0 || len(alternatives) == 1 {
		return alternatives
	}
	either := alternatives[at]
	either.Or = alternatives
	return []sched.Await{either}
}

// rejudge follows a change in the jobs that a job waits for.
func (m *Machine) rejudge(j *job) {
	m.judge(j)
	m.endIfNeverSatisfied(j)
	m.setAlarm(j)
	m.updateJob(j)
}

func givesUp(a sched.Await) bool { return a.Result != "" && (a.Fatal || a.CancelIfNever) }

// endIfNeverSatisfied fails or cancels a job, or cancels some of its parts, if it has asked not to wait for what will not come.
func (m *Machine) endIfNeverSatisfied(j *job) {
	if j.dependencies == nil {
		return
	}
	awaits := j.sched.Awaits
	if j.dependencies.parts != nil {
		awaits = j.awaitsOfHopeless(m.now)
	}
	if at := slices.IndexFunc(awaits, func(a sched.Await) bool { return a.Fatal && a.Result != "" }); at >= 0 {
		m.fail(j, model.DependencyNeverSatisfied, explain.NeverSatisfied(awaits[at]))
		return
	}
	if j.dependencies.parts != nil {
		m.cancelHopeless(j)
		return
	}
	if at := slices.IndexFunc(awaits, givesUp); at >= 0 {
		m.addEvent(j, model.EventOperationalInfo, "Job is cancelled: "+explain.NeverSatisfied(awaits[at])+".")
		j.cancelledInVain = true
		m.abandon(j)
		m.updateJob(j)
	}
}

package state

import (
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

// parts sorts the tasks or gangs of a job that have never started by how their dependencies stand.
// The end of a counterpart moves one part, so it costs the same however large the jobs are.
type parts struct {
	ready   btree.Set[int]
	waiting btree.Set[int]
	stuck   btree.Set[int] // These wait in vain.
	// hopeless has those that would wait in vain, until they are cancelled at the end of the turn.
	hopeless btree.Set[int]
}

// forPart is the dependency as it holds for one of the waiting job's parts.
func (c *condition) forPart(part int) model.Dependency {
	d := c.Dependency
	if d.Pairing == nil {
		return d
	}
	index := c.ownIndexes.At(part)
	if position, exists := c.otherIndexes.Position(index); exists {
		d.Part = &model.Part{Task: position * d.Pairing.Size, Size: d.Pairing.Size, Index: index}
	}
	return d
}

// partAwaiting is the inverse of forPart.
func (c *condition) partAwaiting(otherTask int) (part int, exists bool) {
	return c.ownIndexes.Position(c.otherIndexes.At(otherTask / c.Pairing.Size))
}

// sortParts looks at all parts that have never started.
func (j *job) sortParts(now time.Time) {
	if !j.demand().PairsTasks() {
		return
	}
	j.dependencies.parts = &parts{}
	size := j.demand().PartSize()
	for _, rerun := range j.reruns {
		if rerun.number == 0 && rerun.task%size == 0 {
			j.sortPart(rerun.task/size, now)
		}
	}
	for task := j.NextTask; task < j.Tasks.Total(); task += size {
		if !j.IsDropped(task) {
			j.sortPart(task/size, now)
		}
	}
}

func (j *job) sortPart(part int, now time.Time) {
	p := j.dependencies.parts
	switch awaits := j.awaitsOfPart(part, now); {
	case len(awaits) == 0:
		p.ready.Insert(part)
	case slices.ContainsFunc(awaits, givesUp):
		p.hopeless.Insert(part)
	case slices.ContainsFunc(awaits, func(a sched.Await) bool { return a.Result != "" }):
		p.stuck.Insert(part)
	default:
		p.waiting.Insert(part)
	}
}

// remove reports whether the part was there, and so has never started.
func (p *parts) remove(part int) bool {
	for _, set := range []*btree.Set[int]{&p.ready, &p.waiting, &p.stuck, &p.hopeless} {
		if set.Contains(part) {
			set.Delete(part)
			return true
		}
	}
	return false
}

// firstWaiting is the part that stands for all that are not ready. It is one that can still hope, if there is any.
func (p *parts) firstWaiting() (part int, exists bool) {
	for _, set := range []*btree.Set[int]{&p.waiting, &p.stuck, &p.hopeless} {
		if set.Len() > 0 {
			return set.Min()
		}
	}
	return 0, false
}

// parts is nil unless some of the job's parts may wait for counterparts.
func (j *job) parts() *parts {
	if j.dependencies == nil {
		return nil
	}
	return j.dependencies.parts
}

func (j *job) hasHopelessParts() bool { return j.parts() != nil && j.parts().hopeless.Len() > 0 }

// gatedTasks counts the pending tasks whose parts are not ready.
func (j *job) gatedTasks() int {
	p := j.parts()
	if p == nil {
		return 0
	}
	return (p.waiting.Len() + p.stuck.Len() + p.hopeless.Len()) * j.demand().PartSize()
}

// takeReady takes the lowest part that is ready, and returns its first task.
func (j *job) takeReady() int {
	part, _ := j.parts().ready.PopMin() // The scheduler is offered only the parts that are ready.
	first := part * j.demand().PartSize()
	var skipped []int
	for task := j.NextTask; task < first; task++ {
		if !j.IsDropped(task) {
			skipped = append(skipped, task)
		}
	}
	j.addSkipped(skipped)
	return first
}

// addSkipped keeps tasks that have been passed over among the reruns. They must be in order, and above all that are there.
func (j *job) addSkipped(tasks []int) {
	added := make([]nextAttempt, len(tasks))
	for i, task := range tasks {
		added[len(tasks)-1-i].task = task
	}
	j.reruns = slices.Insert(j.reruns, 0, added...)
}

// awaitsOfHopeless lists what the first part that is to be given up waits for.
func (j *job) awaitsOfHopeless(now time.Time) []sched.Await {
	first, exists := j.parts().hopeless.Min()
	if !exists {
		return nil
	}
	return j.awaitsOfPart(first, now)
}

func (m *Machine) cancelHopeless(j *job) {
	awaits := j.awaitsOfHopeless(m.now)
	if awaits == nil {
		return
	}
	var firsts []int
	for _, part := range j.parts().hopeless.Keys() {
		firsts = append(firsts, part*j.demand().PartSize())
	}
	tasks := j.takeWaiting(j.withGangs(firsts))
	slices.Sort(tasks)
	cause := awaits[slices.IndexFunc(awaits, givesUp)]
	m.addRepeatableEvent(j, tasksAre(tasks)+" cancelled: "+explain.NeverSatisfied(cause)+".")
	j.cancelledInVain = len(tasks) == j.Tasks.Pending+j.Tasks.Live()
	m.drop(j, tasks)
}

// ExplainTask is Explain for one task, which may wait for its counterpart while others wait for something else.
func (m *Machine) ExplainTask(now time.Time, number int64, task int, seesAll bool) explain.Wait {
	m.Schedule(now)
	j := m.liveJob(number)
	if j == nil || j.parts() == nil {
		return m.Explain(now, number, seesAll)
	}
	gated := j.asPart(task/j.demand().PartSize(), now)
	if gated.Awaits == nil {
		return m.Explain(now, number, seesAll)
	}
	return m.subject(j, seesAll).Wait(m.cluster.Explain(gated, now), nil, m.inquire(seesAll).follow)
}

// asPart is a copy of the scheduler's job that has the dependencies of one part.
func (j *job) asPart(part int, now time.Time) *sched.Job {
	gated := j.sched
	gated.Awaits = nil
	if j.parts().waiting.Contains(part) || j.parts().stuck.Contains(part) {
		gated.Awaits = j.awaitsOfPart(part, now)
	}
	return &gated
}

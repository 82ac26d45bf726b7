package state

import (
	"slices"

	"github.com/candor-batch/candor/internal/model"
)

// With a GangSize, a job's tasks form consecutive gangs, which know nothing of each other. A gang
// always starts whole, so its members have the same attempt number. The first member to end
// without success decides whether the gang starts again. Any other job counts as a single gang here.

func (j *job) hasGangs() bool { return j.demand().GangSize > 0 }

// gangOf numbers a job's gangs from 0.
func (j *job) gangOf(task int) int {
	if !j.hasGangs() {
		return 0
	}
	return task / j.demand().GangSize
}

// withGangs adds the other members of their gangs to some tasks, which are in order.
func (j *job) withGangs(tasks []int) []int {
	size := j.demand().PartSize()
	var all []int
	for _, task := range tasks {
		if len(all) > 0 && task <= all[len(all)-1] {
			continue
		}
		for member := range size {
			all = append(all, task-task%size+member)
		}
	}
	return all
}

// members lists the attempts of a gang that are on nodes, in order.
func (j *job) members(gang int) []*attempt {
	if !j.hasGangs() {
		return valuesByKey(j.live)
	}
	var found []*attempt
	for _, task := range j.liveAmong(j.withGangs([]int{gang * j.demand().GangSize})) {
		found = append(found, j.live[task])
	}
	return found
}

// rerunsOf gives the bounds of a task's or a gang's entries in the reruns.
func (j *job) rerunsOf(part int) (from, to int) {
	size := j.demand().PartSize()
	return j.rerunPosition((part+1)*size - 1), j.rerunPosition(part*size - 1)
}

// startsAgain reports whether a member of the gang is to run again.
func (j *job) startsAgain(gang int) bool {
	from, to := j.rerunsOf(gang)
	return from < to
}

// countIncomplete looks at the gangs of which only some members wait to run again. Either those wait for the
// others to end, or the others have ended for good and will be brought back.
func (j *job) countIncomplete() (regrouping, broughtBack int) {
	for gang := range j.incomplete {
		from, to := j.rerunsOf(gang)
		switch waiting := to - from; {
		case waiting == 0 || waiting == j.demand().GangSize:
			delete(j.incomplete, gang)
		case j.hosts[gang] != nil:
			regrouping += waiting
		default:
			broughtBack += j.demand().GangSize - waiting
		}
	}
	return regrouping, broughtBack
}

// takePart takes all tasks of the next part to start, the highest first.
func (j *job) takePart() []nextAttempt {
	size := j.demand().PartSize()
	first := j.nextPart()
	from, to := j.rerunsOf(first / size)
	reruns := j.reruns[from:to]
	taken := make([]nextAttempt, size)
	for i := range taken {
		task := first + size - 1 - i
		switch {
		case from == to:
			taken[i] = nextAttempt{task: task}
		case len(reruns) > 0 && reruns[0].task == task:
			taken[i] = reruns[0]
			reruns = reruns[1:]
		default:
			taken[i] = j.bringBack(task, j.reruns[from])
		}
	}
	j.reruns = slices.Delete(j.reruns, from, to)
	j.NextTask = max(j.NextTask, first+size)
	return taken
}

// nextPart is the first task of the part that is to start next. Those that have run before come first.
func (j *job) nextPart() int {
	for _, rerun := range slices.Backward(j.reruns) {
		isSkipped := rerun.number == 0 && j.parts() != nil
		isRegrouping := j.hasGangs() && j.hosts[j.gangOf(rerun.task)] != nil
		if !isSkipped && !isRegrouping {
			return rerun.task - rerun.task%j.demand().PartSize()
		}
	}
	if j.parts() != nil {
		return j.takeReady()
	}
	for j.IsDropped(j.NextTask) {
		j.NextTask++
	}
	return j.NextTask
}

// bringBack makes a task pending that had succeeded or was cancelled, because its gang cannot run without it.
func (j *job) bringBack(task int, peer nextAttempt) nextAttempt {
	was := model.TaskSucceeded
	if at, isDropped := slices.BinarySearch(j.Dropped, task); isDropped {
		was = model.TaskUnexecuted
		j.Dropped = slices.Concat(j.Dropped[:at], j.Dropped[at+1:])
		j.droppedChanged = true
	}
	j.Tasks.Move(was, model.TaskPending, 1)
	return nextAttempt{task: task, number: peer.number, retry: peer.retry}
}

// leaveGang follows the end of a gang's task. Unless it has succeeded, the others would wait for
// it for ever and hold their nodes meanwhile, so they are stopped. If it is to run again, they
// are too, and all start together once the last has ended.
func (m *Machine) leaveGang(a *attempt) {
	j := a.job
	j.barrierMoved = j.demand().Barriers
	if a.State == model.TaskSucceeded {
		return
	}
	hasFailed := a.State == model.TaskFailed
	for _, other := range j.members(j.gangOf(a.Task)) {
		m.stop(other, model.StopGang)
		// Only this reason tells a new term that the member is not to run again.
		if hasFailed && j.hasGangs() && other.Stopping != model.StopGang && !isFinal(other.Stopping) {
			other.Stopping = model.StopGang
			m.markAttempt(other)
		}
	}
	if hasFailed && !j.hasGangs() {
		m.abandon(j)
	}
}

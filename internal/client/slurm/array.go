package slurm

import (
	"os"
	"slices"
	"strconv"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/indexes"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

// isArray is false for tasks that all start together, which are one job on several nodes.
func isArray(r *jobRequest) bool {
	return r.Slurm.Array != "" || r.TaskCount > 1 && r.Gang < r.TaskCount
}

// partSize is how many tasks each element has, one on each of its nodes. A record of use has only sbatch's field.
func (r *jobRequest) partSize() int { return max(1, r.GangSize, r.Slurm.GangSize) }

// split appends the jobs that a record stands for. An array gives one for each element that has
// started, one for all that wait, one for all that have missed the deadline, and one for the rest.
func (s *session) split(jobs []*job, record *model.JobRecord, request *jobRequest) []*job {
	whole := &job{JobRecord: record, jobRequest: request, session: s}
	if !isArray(request) {
		whole.missed = record.Missed != ""
		whole.setState(record.Attempts, record.Waiting != "")
		return append(jobs, whole)
	}
	size := request.partSize()
	elements := indexes.Range(0, request.TaskCount/size)
	if request.Slurm.Array != "" {
		elements = setOf(request.Slurm.Array)
	}
	whole.elements = &elements

	slices.SortFunc(record.Attempts, byTask)
	waiting := whole.firstTasks(setOf(record.Waiting))
	var started indexes.Set
	for rest := record.Attempts; len(rest) > 0; {
		first := rest[0].Task - rest[0].Task%size
		count, _ := slices.BinarySearchFunc(rest, model.Attempt{Task: first + size}, byTask)
		element := whole.element(first)
		element.setState(rest[:count], waiting.Contains(first))
		jobs = append(jobs, element)
		started.Add(first)
		rest = rest[count:]
	}
	missed := whole.firstTasks(setOf(record.Missed))
	addFolded := func(tasks indexes.Set, waits, hasMissed bool) {
		if size > 1 { // An element is listed once, also while its nodes are in different states.
			tasks = without(tasks, started)
		}
		if tasks.Len() > 0 {
			folded := whole.fold(tasks)
			folded.missed = hasMissed
			folded.setState(nil, waits)
			jobs = append(jobs, folded)
		}
	}
	addFolded(waiting, true, false)
	addFolded(missed, false, true)
	addFolded(without(whole.firstTasks(setOf(record.Abandoned)), missed), false, false)
	return jobs
}

// firstTasks has the first task of each element that has one of some tasks.
func (j *job) firstTasks(tasks indexes.Set) indexes.Set {
	size := j.partSize()
	if size == 1 {
		return tasks
	}
	var firsts indexes.Set
	for task := range tasks.All() {
		if first := task - task%size; !firsts.Contains(first) {
			firsts.Add(first)
		}
	}
	return firsts
}

func without(tasks, others indexes.Set) indexes.Set {
	if others.Len() == 0 {
		return tasks
	}
	var rest indexes.Set
	for task := range tasks.All() {
		if !others.Contains(task) {
			rest.Add(task)
		}
	}
	return rest
}

func byTask(a, b model.Attempt) int { return a.Task - b.Task }

// setOf reads a list of indexes that the server has written or checked.
func setOf(list string) indexes.Set {
	set, _ := indexes.ParseSet(list)
	return set
}

// fold is a copy of the job that stands for some of the array's elements together.
func (j *job) fold(tasks indexes.Set) *job {
	part := *j
	part.members = tasks
	part.folded = true
	return &part
}

// element is a copy of the job that stands for the element with a first task.
func (j *job) element(task int) *job {
	part := j.fold(indexes.Of(task))
	part.folded = false
	return part
}

// unfold gives each element a job of its own.
func unfold(jobs []*job) (all []*job) {
	for _, j := range jobs {
		if !j.folded {
			all = append(all, j)
			continue
		}
		for task := range j.members.All() {
			all = append(all, j.element(task))
		}
	}
	return all
}

// tasksOf is the first tasks of the elements that some parts of one array stand for. The server adds the rest.
func tasksOf(jobs []*job) indexes.Set {
	return indexes.Union(mapped(jobs, func(j *job) indexes.Set { return j.members })...)
}

// isElement reports whether the job is a single element of an array.
func (j *job) isElement() bool { return j.elements != nil && !j.folded }

// firstTask is the lowest task that the job stands for.
func (j *job) firstTask() int {
	if j.members.Len() == 0 {
		return 0
	}
	return j.members.At(0)
}

// rawID is SLURM_JOB_ID.
func (j *job) rawID() int64 {
	switch {
	case !j.isElement():
		return j.Number
	case j.Slurm.SpreadIDs:
		return slurmspec.SpreadElementID(j.Number, j.firstTask())
	}
	return slurmspec.ElementID(j.Number, j.firstTask())
}

// indexOf is the array index of the element that has a task.
func (j *job) indexOf(task int) int { return j.elements.At(task / j.partSize()) }

// positions counts the job's elements from the start of its array.
func (j *job) positions() indexes.Set {
	if j.partSize() == 1 {
		return j.members
	}
	var positions indexes.Set
	for task := range j.members.All() {
		positions.Add(task / j.partSize())
	}
	return positions
}

// throttle is how many of the array's elements may run at once, or 0 for all.
func (j *job) throttle() int {
	if !j.isFromSbatch() && j.Parallelism < j.TaskCount {
		return j.Parallelism / j.partSize()
	}
	return j.Slurm.Throttle
}

// indexList is the array indexes that the job stands for, as in 2-9%2. It is empty outside an array.
func (j *job) indexList() string {
	if j.elements == nil {
		return ""
	}
	if j.isElement() {
		return strconv.Itoa(j.indexOf(j.firstTask()))
	}
	list := j.elements.Select(j.positions()).String()
	if j.throttle() > 0 {
		list += "%" + strconv.Itoa(j.throttle())
	}
	return list
}

// shownIndexes is indexList, cut to the length that SLURM_BITSTR_LEN allows.
func (j *job) shownIndexes() string {
	most, err := strconv.Atoi(os.Getenv("SLURM_BITSTR_LEN"))
	if err != nil || most < 0 {
		most = 64
	}
	list := j.indexList()
	if most == 0 || len(list) < most {
		return list
	}
	return list[:max(most-4, 0)] + "..."
}

// id is the job's id as users see it, such as 3, 3_0 or 3_[2-9%2].
func (j *job) id() string {
	number := strconv.FormatInt(j.Number, 10)
	switch {
	case j.folded:
		return number + "_[" + j.shownIndexes() + "]"
	case j.isElement():
		return number + "_" + j.indexList()
	}
	return number
}

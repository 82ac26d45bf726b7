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

// split appends the jobs that a record stands for. An array gives one for each task that
// has started, one for all that wait, and one for all that will not run.
func (s *session) split(jobs []*job, record *model.JobRecord, request *jobRequest) []*job {
	whole := &job{JobRecord: record, jobRequest: request, session: s}
	if !isArray(request) {
		whole.setState(record.Attempts, record.Waiting != "")
		return append(jobs, whole)
	}
	elements := indexes.Range(0, request.TaskCount)
	if request.Slurm.Array != "" {
		elements = setOf(request.Slurm.Array)
	}
	whole.elements = &elements

	slices.SortFunc(record.Attempts, byTask)
	for i := range record.Attempts {
		started := whole.element(record.Attempts[i].Task)
		started.setState(record.Attempts[i:i+1], false)
		jobs = append(jobs, started)
	}
	if record.Waiting != "" {
		waiting := whole.fold(setOf(record.Waiting))
		waiting.setState(nil, true)
		jobs = append(jobs, waiting)
	}
	if record.Abandoned != "" {
		abandoned := whole.fold(setOf(record.Abandoned))
		abandoned.setState(nil, false)
		jobs = append(jobs, abandoned)
	}
	return jobs
}

func byTask(a, b model.Attempt) int { return a.Task - b.Task }

// setOf reads a list of indexes that the server has written or checked.
func setOf(list string) indexes.Set {
	set, _ := indexes.ParseSet(list)
	return set
}

// fold is a copy of the job that stands for some of the array's tasks together.
func (j *job) fold(tasks indexes.Set) *job {
	part := *j
	part.members = tasks
	part.folded = true
	return &part
}

// element is a copy of the job that stands for one of the array's tasks.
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

// tasksOf is the tasks that some parts of one array stand for.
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
	if j.isElement() {
		return slurmspec.ElementID(j.Number, j.firstTask())
	}
	return j.Number
}

// throttle is how many of the array's elements may run at once, or 0 for all.
func (j *job) throttle() int {
	if !j.isFromSbatch() && j.Parallelism < j.TaskCount {
		return j.Parallelism
	}
	return j.Slurm.Throttle
}

// indexList is the array indexes that the job stands for, as in 2-9%2. It is empty outside an array.
func (j *job) indexList() string {
	if j.elements == nil {
		return ""
	}
	if j.isElement() {
		return strconv.Itoa(j.elements.At(j.firstTask()))
	}
	list := j.elements.Select(j.members).String()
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

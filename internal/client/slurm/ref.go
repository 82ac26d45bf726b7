package slurm

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/spec/indexes"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

// ref names a job, some elements of an array, or a step.
type ref struct {
	number  int64
	indexes indexes.Set // empty for all
	task    int         // of an element that is named by its own id, or else -1
	step    string
}

// parseRef reads ids such as 3, 3_7, 3_[1-9] and 3.batch.
func parseRef(text string) (ref, error) {
	id, step, _ := strings.Cut(text, ".")
	digits, list, hasIndexes := strings.Cut(id, "_")
	number, err := strconv.ParseUint(digits, 10, 63)
	if err != nil || number == 0 {
		return ref{}, errors.New("no job id")
	}
	r := ref{number: int64(number), task: -1, step: step}
	if job, task, hasOwnID := slurmspec.ElementOf(r.number); hasOwnID {
		r.number, r.task = job, task
	} else if hasIndexes && list != "*" {
		list, _, _ = strings.Cut(strings.Trim(list, "[]"), "%")
		r.indexes, err = indexes.ParseSet(list)
	}
	return r, err
}

// parseRefs reads lists of ids. If one is not valid, it returns that text instead.
func parseRefs(texts []string) (refs []ref, bad string) {
	for _, text := range splitList(strings.Join(texts, ",")) {
		r, err := parseRef(text)
		if err != nil {
			return nil, text
		}
		refs = append(refs, r)
	}
	return refs, ""
}

func (r ref) isWhole() bool { return r.indexes.Len() == 0 && r.task < 0 }

// named keeps the jobs and elements that are named, or all if none is.
func named(jobs []*job, refs []ref) (kept []*job) {
	if refs == nil {
		return jobs
	}
	byNumber := map[int64][]ref{}
	for _, r := range refs {
		byNumber[r.number] = append(byNumber[r.number], r)
	}
	for _, j := range jobs {
		own := byNumber[j.Number]
		if slices.ContainsFunc(own, ref.isWhole) {
			kept = append(kept, j)
			continue
		}
		if tasks := j.tasksNamedBy(own); tasks.Len() == 1 {
			kept = append(kept, j.element(tasks.At(0)))
		} else if tasks.Len() > 1 {
			kept = append(kept, j.fold(tasks))
		}
	}
	return kept
}

// tasksNamedBy picks those of the job's tasks that some refs to elements of its array name.
func (j *job) tasksNamedBy(refs []ref) (tasks indexes.Set) {
	for task := range j.members.All() {
		index := j.indexOf(task)
		if slices.ContainsFunc(refs, func(r ref) bool { return r.task == task || r.indexes.Contains(index) }) {
			tasks.Add(task)
		}
	}
	return tasks
}

// isNamedBy reports whether some refs name the step or its whole job. No refs at all name every step.
func (s *jobStep) isNamedBy(refs []ref) bool {
	return refs == nil || slices.ContainsFunc(refs, func(r ref) bool {
		return r.number == s.job.Number && (r.step == "" || r.step == s.ID)
	})
}

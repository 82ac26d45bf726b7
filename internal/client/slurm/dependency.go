package slurm

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

var errDependency = errors.New("Job dependency problem")

// awaitedStates says what the other job must do, for each kind of dependency. Without burst buffers, nothing follows a job's end.
var awaitedStates = map[string]string{
	"after": model.AwaitStart, "afterok": "SUCCEEDED", "aftercorr": "SUCCEEDED", "afternotok": "FAILED",
	"afterany": "FINISHED", "afterburstbuffer": "FINISHED",
}

// after translates --dependency into the entries of candor.after. As in Slurm, one ? makes all of them alternatives.
func (b *submission) after() ([]object, error) {
	if b.dependency == "0" {
		return nil, nil
	}
	anyWillDo := strings.Contains(b.dependency, "?")
	var all []object
	var oneIsMet bool
	for _, item := range splitList(strings.ToLower(strings.ReplaceAll(b.dependency, "?", ","))) {
		entries, err := b.entriesOf(item)
		if err != nil {
			return nil, err
		}
		if anyWillDo && item == "singleton" && len(entries) > 1 {
			return nil, errors.New("Candor does not support singleton after ? while several jobs have the name")
		}
		oneIsMet = oneIsMet || len(entries) == 0
		all = append(all, entries...)
	}
	if anyWillDo && oneIsMet {
		return nil, nil
	}
	return all, nil
}

// entriesOf translates one kind of dependency with its ids.
func (b *submission) entriesOf(item string) ([]object, error) {
	if item == "singleton" {
		return b.namesakes()
	}
	kind, ids, _ := strings.Cut(item, ":")
	if _, err := parseRef(kind); err == nil { // Ids without a kind mean afterany.
		kind = "afterany"
		ids = item
	}
	var entries []object
	for id := range strings.FieldsFuncSeq(ids, func(r rune) bool { return r == ':' }) {
		id, minutes, hasDelay := strings.Cut(id, "+")
		delay, err := strconv.ParseUint(minutes, 10, 24)
		if hasDelay && err != nil {
			return nil, errDependency
		}
		found, err := b.awaited(id)
		if err != nil {
			return nil, err
		}
		for _, entry := range found {
			entry["state"] = awaitedStates[kind]
			if kind == "after" && delay > 0 { // Slurm too ignores it elsewhere.
				entry["delay"] = model.Duration(time.Duration(delay) * time.Minute)
			}
			if kind == "aftercorr" && entry["task"] == nil {
				entry["eachTask"] = true
			}
		}
		entries = append(entries, found...)
	}
	if awaitedStates[kind] == "" || entries == nil {
		return nil, errDependency
	}
	return entries, nil
}

// awaited has an entry for the job of an id, or for each element that the id names.
func (b *submission) awaited(id string) ([]object, error) {
	r, err := parseRef(id)
	if err != nil || r.step != "" {
		return nil, errDependency
	}
	number := strconv.FormatInt(r.number, 10)
	if r.isWhole() {
		return []object{{"job": number}}, nil
	}
	elements, err := b.jobs(query{refs: []ref{r}})
	if err != nil {
		return nil, err
	}
	if len(elements) == 0 {
		return nil, fmt.Errorf("%w: there is no element %s", errDependency, id)
	}
	var entries []object
	for task := range tasksOf(elements).All() {
		entries = append(entries, object{"job": number, "task": task})
	}
	return entries, nil
}

// namesakes has an entry for each of the caller's unfinished jobs that has this job's name.
func (b *submission) namesakes() ([]object, error) {
	me, err := b.caller()
	if err != nil {
		return nil, err
	}
	jobs, err := b.jobs(query{})
	if err != nil {
		return nil, err
	}
	jobs = (&filter{names: list{b.Name}, users: list{me.User}}).keep(jobs)
	jobs = slices.CompactFunc(jobs, func(a, b *job) bool { return a.Number == b.Number })
	return mapped(jobs, func(j *job) object { return object{"job": strconv.FormatInt(j.Number, 10), "state": "FINISHED"} }), nil
}

var dependencyKinds = map[string]string{model.AwaitStart: "after", "SUCCEEDED": "afterok", "FAILED": "afternotok", "FINISHED": "afterany"}

// dependency is what the job still waits for, as Slurm writes it.
func (j *job) dependency() string {
	if len(j.attempts) > 0 { // It is an element that has started, while others wait.
		return ""
	}
	separator := ","
	if j.AfterAny {
		separator = "?"
	}
	return strings.Join(mapped(j.Awaits, awaitedText), separator)
}

func awaitedText(a model.Awaited) string {
	kind := dependencyKinds[a.State]
	if a.EachTask {
		kind = "aftercorr"
	}
	text := fmt.Sprint(kind, ":", a.Job)
	switch {
	case a.Element != nil:
		text += fmt.Sprint("_", *a.Element)
	case a.OfArray:
		text += "_*"
	}
	if a.Delay > 0 {
		text += fmt.Sprint("+", int64((time.Duration(a.Delay)+time.Minute-1)/time.Minute))
	}
	if a.Never {
		return text + "(failed)"
	}
	return text + "(unfulfilled)"
}

package slurm

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

var errDependency = errors.New("Job dependency problem")

// awaitedStates says how the other job must end, for each kind of dependency.
var awaitedStates = map[string]string{"afterok": "SUCCEEDED", "afternotok": "FAILED", "afterany": "FINISHED", "singleton": "FINISHED"}

// after translates --dependency into the entries of candor.after.
func (b *submission) after() ([]object, error) {
	if strings.Contains(b.dependency, "?") {
		return nil, errors.New("Candor does not support ? in --dependency; all that it lists must hold")
	}
	var entries []object
	for _, item := range splitList(b.dependency) {
		kind, ids, _ := strings.Cut(strings.ToLower(item), ":")
		if _, err := parseRef(kind); err == nil { // Ids without a kind mean afterany.
			kind = "afterany"
			ids = item
		}
		refs, err := b.awaitedJobs(kind, ids)
		if err != nil {
			return nil, err
		}
		for _, r := range refs {
			entries = append(entries, object{"job": strconv.FormatInt(r.number, 10), "state": awaitedStates[kind]})
			if !r.isWhole() {
				b.warn("the job waits for all of array %d, not for one element", r.number)
			}
		}
	}
	return entries, nil
}

func (b *submission) awaitedJobs(kind, ids string) ([]ref, error) {
	switch kind {
	case "singleton":
		return b.namesakes()
	case "after", "aftercorr", "afterburstbuffer":
		return nil, fmt.Errorf("Candor does not support the dependency %s; it has afterok, afternotok, afterany and singleton", kind)
	}
	refs, bad := parseRefs(strings.Split(ids, ":"))
	if awaitedStates[kind] == "" || bad != "" || refs == nil {
		return nil, errDependency
	}
	return refs, nil
}

// namesakes are the caller's unfinished jobs that have this job's name.
func (b *submission) namesakes() ([]ref, error) {
	me, err := b.caller()
	if err != nil {
		return nil, err
	}
	jobs, err := b.jobs(query{})
	if err != nil {
		return nil, err
	}
	var refs []ref
	for _, j := range (&filter{names: list{b.Name}, users: list{me.User}}).keep(jobs) {
		refs = append(refs, ref{number: j.Number, task: -1})
	}
	return slices.CompactFunc(refs, func(a, b ref) bool { return a.number == b.number }), nil
}

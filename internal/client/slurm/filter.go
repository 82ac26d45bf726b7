package slurm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/model"
)

// filter is the options by which squeue, sacct and scancel choose jobs.
type filter struct {
	accounts, names, partitions, users, states, reservations list
	nodes                                                    []string
}

// keep removes the jobs that do not match, in place.
func (f *filter) keep(jobs []*job) []*job {
	return slices.DeleteFunc(jobs, func(j *job) bool { return !f.matches(j) })
}

func (f *filter) matches(j *job) bool {
	whose := f.matchesAccount(j) && j.isOfAny(f.users)
	what := f.names.has(j.name()) && f.states.has(j.state)
	where := f.matchesPartition(j) && f.reservations.has(j.Reservation)
	return whose && what && where && f.matchesNodes(j)
}

// accountName is the job's account in Slurm's sense.
func (j *job) accountName() string { return cmp.Or(j.Slurm.Account, j.Project) }

// matchesAccount takes a project to stand for the accounts below it too. As in Slurm, letter case does not count.
func (f *filter) matchesAccount(j *job) bool {
	return f.accounts.hasFold(j.Project) || f.accounts.hasFold(j.accountName())
}

func (l list) hasFold(value string) bool {
	return len(l) == 0 || slices.ContainsFunc(l, func(item string) bool { return strings.EqualFold(item, value) })
}

func (f *filter) matchesPartition(j *job) bool {
	return f.partitions == nil || slices.ContainsFunc(j.partitions(), f.partitions.has)
}

func (f *filter) matchesNodes(j *job) bool {
	return f.nodes == nil || slices.ContainsFunc(j.attempts, func(a model.Attempt) bool { return slices.Contains(f.nodes, a.Node) })
}

// readStates puts the states in their long form. It returns the first name that is not a state.
func (f *filter) readStates() (bad string) {
	for i, name := range f.states {
		f.states[i] = stateNamed(name)
		if f.states[i] == "" {
			return name
		}
	}
	return ""
}

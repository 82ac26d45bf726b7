package state

import (
	"reflect"
	"slices"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/record"
)

// SetAdmins says which tokens of admins and of Unix users exist now. Any server may have made or revoked one.
type SetAdmins struct{ record.Admins }

func (in SetAdmins) apply(m *Machine) error {
	if reflect.DeepEqual(in.Admins, m.admins) {
		return nil
	}
	m.admins = in.Admins
	for _, n := range m.nodes {
		m.askAboutUsers(n)
	}
	m.recheckRights()
	return nil
}

// KnowsGrantor is false for an admin's or a Unix user's job whose token the last SetAdmins did not list.
// The token may be newer than that, so the caller should read the admins again before Admit.
func (m *Machine) KnowsGrantor(j *record.Job) bool {
	return m.knowsGrantor(j.Grantor, &j.Demand) && m.knowsUnixGrantor(j.Grantor, &j.Demand)
}

func (m *Machine) knowsUnixGrantor(grantor model.Grantor, d *model.Demand) bool {
	_, isListed := slices.BinarySearch(m.admins.UnixTokens, grantor)
	return d.UnixUser == "" || isListed
}

func (m *Machine) knowsGrantor(grantor model.Grantor, d *model.Demand) bool {
	isStoredToken := grantor > model.NoGrantor
	return d.Confined || !isStoredToken || slices.Contains(m.admins.Tokens, grantor)
}

// forbidden holds a job to the cluster file and the tokens as they are now. It returns nil
// if the job may start tasks.
func (m *Machine) forbidden(j *job) *model.Forbidden {
	hasAnotherToken := slices.Contains(m.admins.Users, j.sched.Owner)
	if !m.knowsGrantor(j.grantor, j.demand()) && !hasAnotherToken {
		return &model.Forbidden{OwnerRevoked: true}
	}
	if d := j.demand(); !m.knowsUnixGrantor(j.grantor, d) && !slices.Contains(m.admins.UnixUsers, d.UnixUser) {
		return &model.Forbidden{UnixUserRevoked: true}
	}
	return trust.Recheck(j.demand(), j.name().Project, m.config)
}

// recheckRights stops the jobs that have lost a right from starting tasks, and frees those that have it back.
func (m *Machine) recheckRights() {
	for _, j := range valuesByKey(m.jobs) {
		if j.State.Finished() {
			continue
		}
		was := j.sched.Forbidden
		j.sched.Forbidden = m.forbidden(j)
		if j.sched.Forbidden != nil {
			m.recallJob(j)
		}
		if was != nil || j.sched.Forbidden != nil {
			m.updateJob(j)
		}
	}
}

// checkPermitted refuses to run a job again that could start no task.
func (m *Machine) checkPermitted(j *job) error {
	forbidden := m.forbidden(j)
	if forbidden == nil {
		return nil
	}
	return model.PermissionDenied.Errorf("NOT_PERMITTED: job %s cannot run again: %s", j.name().ID, m.subject(j, false).Forbidden(forbidden))
}

// lacks reports whether a permission that the job needs has been taken away.
func (j *job) lacks(p model.Permission) bool {
	return j.sched.Forbidden != nil && slices.Contains(j.sched.Forbidden.Lacks, p)
}

// lostItsPool reports whether the job's pool has become a kind that it was not checked for.
func (j *job) lostItsPool() bool {
	return j.sched.Forbidden != nil && j.sched.Forbidden.PoolChanged
}

package engine

import (
	"slices"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"google.golang.org/protobuf/proto"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
)

// Requester is who asks for a job to run again.
type Requester struct {
	User    string
	Grantor model.Grantor
}

// forbidden holds a job to the cluster file and the tokens as they are now. It returns nil if the job may start tasks.
func (t *term) forbidden(j *job) *model.Forbidden {
	d := &j.place.Demand
	hasAnotherToken := slices.Contains(t.admins.Users, j.place.Owner)
	if t.lacksItsAdminToken(j) && !hasAnotherToken {
		return &model.Forbidden{OwnerRevoked: true}
	}
	if d.Confined && d.Needs == nil {
		t.findNeeds(j)
	}
	return trust.Recheck(d, j.name().Project, t.config)
}

// lacksItsAdminToken reports whether an admin's job was submitted with a token that is not among those last read.
func (t *term) lacksItsAdminToken(j *job) bool {
	isStoredToken := j.grantor > model.NoGrantor
	return !j.place.Demand.Confined && isStoredToken && !slices.Contains(t.admins.Tokens, j.grantor)
}

// readAdmins notices the admins' tokens that any server has made or revoked.
func (t *term) readAdmins() {
	admins, err := t.leader.Admins(t.ctx)
	unchanged := slices.Equal(admins.Tokens, t.admins.Tokens) && slices.Equal(admins.Users, t.admins.Users)
	if !t.check(err) || unchanged {
		return
	}
	t.admins = admins
	t.recheckAll()
}

// checkNew is forbidden for a job that is not live yet, whose token may be newer than the last tick.
func (t *term) checkNew(j *job) *model.Forbidden {
	if t.lacksItsAdminToken(j) {
		t.readAdmins()
	}
	return t.forbidden(j)
}

// findNeeds migrates a job that was stored in format 1, which takes reading its spec.
func (t *term) findNeeds(j *job) {
	stored, err := t.leader.Spec(t.ctx, j.Number)
	if !t.check(err) {
		return
	}
	spec := &batchpb.Job{}
	if !t.check(proto.Unmarshal(stored, spec)) {
		return
	}
	d := &j.place.Demand
	d.Needs = trust.Needs(spec, d, j.name().Project)
	t.changes.SaveNeeds(j.Number, d.Needs)
}

// recheckAll closes or opens the gates of the live jobs.
func (t *term) recheckAll() {
	for _, j := range t.jobs {
		if j.State.Finished() {
			continue
		}
		was := j.place.Forbidden
		j.place.Forbidden = t.forbidden(j)
		if was != nil || j.place.Forbidden != nil {
			t.update(j)
		}
	}
}

// checkPermitted refuses to run a job again that could start no task.
func (t *term) checkPermitted(j *job) error {
	f := t.checkNew(j)
	if f == nil {
		return nil
	}
	return model.PermissionDenied.Errorf("NOT_PERMITTED: job %s cannot run again: %s", j.name().ID, t.subject(j, false).Forbidden(f))
}

// lacks reports whether a permission that the job needs has been taken away.
func (j *job) lacks(p model.Permission) bool {
	return j.place.Forbidden != nil && slices.Contains(j.place.Forbidden.Lacks, p)
}

// lostItsPool reports whether the job's pool has become a kind that it was not checked for.
func (j *job) lostItsPool() bool {
	return j.place.Forbidden != nil && j.place.Forbidden.PoolChanged
}

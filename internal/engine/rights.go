package engine

import (
	"slices"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"google.golang.org/protobuf/proto"

	"github.com/candor-batch/candor/internal/explain"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/trust"
)

// Requester is who asks for a job to run again.
type Requester struct {
	User    string
	Grantor model.Grantor
}

// forbidden holds a job to the cluster file as it is now. It returns nil if the job may start tasks.
func (t *term) forbidden(number int64, name model.JobName, d *model.Demand) *model.Forbidden {
	if d.Confined && d.Needs == nil {
		t.findNeeds(number, name, d)
	}
	return trust.Recheck(d, name.Project, t.config)
}

// findNeeds migrates a job that was stored in format 1, which takes reading its spec.
func (t *term) findNeeds(number int64, name model.JobName, d *model.Demand) {
	stored, err := t.leader.Spec(t.ctx, number)
	if !t.check(err) {
		return
	}
	spec := &batchpb.Job{}
	if !t.check(proto.Unmarshal(stored, spec)) {
		return
	}
	d.Needs = trust.Needs(spec, d, name.Project)
	t.changes.SaveNeeds(number, d.Needs)
}

// recheck closes or opens a live job's gate after the cluster file has changed.
func (t *term) recheck(j *job) {
	was := j.place.Forbidden
	j.place.Forbidden = t.forbidden(j.Number, j.name(), &j.place.Demand)
	if was != nil || j.place.Forbidden != nil {
		t.update(j)
	}
}

// checkPermitted refuses to run a job again that could start no task.
func (t *term) checkPermitted(number int64, name model.JobName, d *model.Demand) error {
	f := t.forbidden(number, name, d)
	if f == nil {
		return nil
	}
	why := explain.Subject{Name: name, Demand: d}.Forbidden(f)
	return model.PermissionDenied.Errorf("NOT_PERMITTED: job %s cannot run again: %s", name.ID, why)
}

// lacks reports whether a permission that the job needs has been taken away.
func (j *job) lacks(p model.Permission) bool {
	return j.place.Forbidden != nil && slices.Contains(j.place.Forbidden.Lacks, p)
}

// lostItsPool reports whether the job's pool has become a kind that it was not checked for.
func (j *job) lostItsPool() bool {
	return j.place.Forbidden != nil && j.place.Forbidden.PoolChanged
}

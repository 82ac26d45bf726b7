package trust

import (
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

// WorkdirAccess says what of an archive's bucket the tasks of a caller's job could read, and refuses if the archive is not
// part of that. Nodes fetch it with a task's token, which even in an admin's job opens no other project's own bucket.
func (c Caller) WorkdirAccess(config *model.ClusterConfig, project string, archive model.Object) (BucketAccess, error) {
	task := Caller{Role: Task, Project: project, Trusted: c.Trusted}
	access, err := task.BucketAccess(config, archive.Bucket)
	if err == nil && (access.Whole || model.Covers(access.Folders, archive.Name)) {
		return access, nil
	}
	u := use{permission: model.Permission{List: model.AllowBuckets, Name: archive.Bucket + "/" + archive.Name}}
	return BucketAccess{}, &NotPermittedError{Problems: []syntax.Problem{{Path: jobspec.WorkdirPath, Message: u.refusal(project)}}}
}

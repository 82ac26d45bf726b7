package runner

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/candor-batch/candor/internal/agent/tasklog"
	"github.com/candor-batch/candor/internal/model"
)

// archivesDir is the folder in WorkDir that holds the cache of archives. OpenWorkspaces removes what a dead supervisor has left in it.
const archivesDir = "candor-archives"

// unpackWorkdir fills the task's folder from the archive in the job's candor.workdir.
func (a *Attempt) unpackWorkdir() error {
	if a.task.Workdir == "" {
		return nil
	}
	object, ok := model.ParseObject(a.task.Workdir)
	if !ok || a.task.Storage == nil {
		return fmt.Errorf("the workdir %s is not in one of the server's buckets", a.task.Workdir)
	}
	storage := a.task.Storage
	archive, err := a.node.archives.Open(a.ctx, a.node.storage.Client(storage.Token), storage.Project, object)
	if err != nil {
		return a.workdirFailure("fetch", err)
	}
	defer archive.Close()
	// The time is in the past, so that a file shows any write by the task, however coarse the file system's clock is.
	a.uploadTime = time.Now().Add(-2 * time.Second).Truncate(time.Second)
	if err := archive.Unpack(a.ctx, a.workspace.workDir(), a.uploadTime, a.user.accessFiles); err != nil {
		return a.workdirFailure("unpack", err)
	}
	return nil
}

// workdirFailure blames a full disk on the task. As a fault of the node, a large archive would go on to fill one node after another.
func (a *Attempt) workdirFailure(action string, err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		err = fmt.Errorf("the disk of node %s has no room to %s the workdir %s", a.node.Name, action, a.task.Workdir)
		a.fail(model.Outcome{ExitCode: model.ExitOther, Cause: model.CauseDiskFull, Detail: tasklog.Truncate(err.Error())})
		return err
	}
	return fmt.Errorf("%s the workdir %s: %w", action, a.task.Workdir, err)
}

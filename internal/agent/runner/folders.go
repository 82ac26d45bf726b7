package runner

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/candor-batch/candor/internal/agent/jobssh"
	"github.com/candor-batch/candor/internal/agent/sandbox"
	"github.com/candor-batch/candor/internal/agent/tasklog"
	"github.com/candor-batch/candor/internal/agent/volumes"
	"github.com/candor-batch/candor/internal/agent/workdir"
	"github.com/candor-batch/candor/internal/agent/workdisk"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/podproto"
)

// nodeFolders is the part of a Node that gives tasks their files.
type nodeFolders struct {
	Volumes     *volumes.Node
	Workspaces  *Workspaces
	archives    *workdir.Cache
	sandboxes   *sandbox.Pool // nil if the node cannot make any
	diskWatches []*workdisk.Watch
}

// attemptFolders is the files as one attempt sees them.
type attemptFolders struct {
	sandbox      *sandbox.Sandbox // nil for an admin's task, and on a node that cannot make any
	workspace    *workspace
	uploadTime   time.Time // that of all files that came from the job's workdir; zero without one
	view         *volumes.View
	enter        func(func() error) error // calls a function within the view; nil if the task sees the node's own files
	hasOwnThread bool                     // the view has mounts of its own, and so a thread
	hostsFile    string
	ssh          *jobssh.Member        // nil without permissiveSsh
	tails        map[int][]*outputTail // of the streams of each runnable that runs; guarded by Attempt.mu
}

// openFolders removes the folders that a dead supervisor has left, and prepares to make new ones.
func (n *Node) openFolders() error {
	buckets, err := n.openBuckets()
	if err != nil {
		return err
	}
	n.Volumes, err = volumes.NewNode(n.VolumesDir, buckets)
	if err != nil {
		return err
	}
	n.Volumes.Disks = n.Disks
	workspaces, workspacesErr := OpenWorkspaces(n.WorkDir, n.ID.String())
	releasedErr := removeFromTempDir("candor-" + n.NodeID.String() + "-") // Earlier releases named their folders so.
	volumesErr := n.Volumes.Clean()
	if err := errors.Join(workspacesErr, releasedErr, volumesErr); err != nil {
		n.Logger.Warn("could not remove all that earlier tasks left", "error", err)
	}
	n.Workspaces = workspaces
	n.onClose(workspaces.Close)
	n.archives = workdir.NewCache(filepath.Join(n.WorkDir, archivesDir))
	n.onClose(n.archives.Close)
	if err := n.openSandboxes(buckets.Folders()); err != nil {
		return err
	}
	return n.watchDisks()
}

// prepareFolders gives the attempt its folder, its volumes and its view of the node.
func (a *Attempt) prepareFolders() error {
	stages := []func() error{
		a.joinSandbox,
		a.makeWorkspace,
		a.writeHostsFile,
		a.joinSSH,
		a.mount,
		a.hideOtherNPUs,
		a.confine,
		a.joinDiskWatches,
		a.openPathLog,
		a.unpackWorkdir,
	}
	for _, stage := range stages {
		if err := stage(); err != nil {
			return err
		}
	}
	return nil
}

// jobKey tells the attempt's job from all others.
func (a *Attempt) jobKey() string { return fmt.Sprint(a.task.Attempt.Job, " ", a.task.JobUID) }

func (a *Attempt) makeWorkspace() error {
	workspaces := a.node.Workspaces
	key := workspaceKey{job: a.jobKey(), user: a.user, parent: workspaces.parentFor(a.user), prefix: workspaces.prefix}
	if a.sandbox != nil {
		key.job = ""
		key.parent = a.sandbox.Dir()
		key.prefix = "" // The path of a Unix socket in the folder must stay short.
	}
	if a.node.Pod != nil && a.sharesFolder() {
		key.parent = podproto.Dir // Only that folder is in the sidecars too.
	}
	workspace, err := workspaces.take(key, a.jobKey(), a.spec.GetRunnables())
	if err != nil {
		return nodeFault{fmt.Errorf("make the task's folder: %w", err)}
	}
	a.workspace = workspace
	a.undo = append(a.undo, workspace.release)
	return nil
}

func (a *Attempt) mount() error {
	if err := a.mountView(a.peerFiles(a.mayShadowEtc())); err != nil {
		return err
	}
	// A script.path may lie in a volume, so it can be read only now.
	if a.lacksGoogleHostsFile() {
		if err := a.view.Close(); err != nil {
			return err
		}
		return a.mountView(a.peerFiles(true))
	}
	return nil
}

func (a *Attempt) mountView(files map[string]string) error {
	request := volumes.Request{
		Volumes:        a.spec.GetVolumes(),
		Files:          files,
		Sandbox:        a.sandbox,
		UID:            a.user.uid,
		GID:            a.user.gid,
		AllowedBuckets: a.allowedBuckets(),
		ServerBuckets:  a.serverBuckets(),
		Note:           a.noter(0),
	}
	view, err := a.node.Volumes.Mount(a.ctx, request)
	if err != nil {
		return err
	}
	a.view = view
	a.hasOwnThread = len(request.Volumes)+len(request.Files) > 0
	if a.hasOwnThread {
		a.enter = view.Do
	}
	if len(request.Volumes) > 0 {
		context.AfterFunc(a.gracePeriods, view.Abort) // Not even SIGKILL ends a process that waits for gcsfuse.
	}
	a.undo = append(a.undo, func() error { return a.closeView(view) })
	return nil
}

// closeView fails the task if what it wrote to a bucket did not get there.
func (a *Attempt) closeView(view *volumes.View) error {
	err := view.Close()
	if !errors.Is(err, volumes.ErrNotSaved) {
		return err
	}
	a.log.Notice(a.lastRunnable(), "%v", err)
	a.fail(model.Outcome{ExitCode: model.ExitOther, Cause: model.CauseOutputFailed, Detail: tasklog.Truncate(err.Error())})
	return nil
}

// inView calls f with the task's view of the files.
func (a *Attempt) inView(f func() error) error {
	if a.enter == nil {
		return f()
	}
	return a.enter(f)
}

// openPathLog opens the log's files from within the task's volumes, where logsPath usually is.
func (a *Attempt) openPathLog() error {
	if a.task.LogsPath == "" {
		return nil
	}
	var files *tasklog.Files
	writer := a.node.Users.usual // As on Google, runAsNonRoot does not keep the log from being written.
	if a.task.Confinement != nil {
		writer = a.user
	}
	path := filepath.Join("/", a.task.LogsPath) // On Google, a task starts in /.
	err := a.inViewOf(path, func() error {
		return writer.accessFiles(func() (err error) {
			files, err = tasklog.OpenFiles(a.task.LogsPath, a.taskName(), a.taskID(), a.open)
			return err
		})
	})
	if err != nil {
		return fmt.Errorf("open the log at logsPath: %w", a.explainHidden(path, err))
	}
	a.log.CopyTo(files)
	a.undo = append(a.undo, a.log.CloseFiles)
	return nil
}

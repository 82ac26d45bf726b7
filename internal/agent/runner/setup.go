package runner

import (
	"fmt"
	"sync"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"google.golang.org/protobuf/proto"

	"github.com/candor-batch/candor/internal/agent/jobssh"
	"github.com/candor-batch/candor/internal/agent/tasklog"
	"github.com/candor-batch/candor/internal/agent/volumes"
	"github.com/candor-batch/candor/internal/model"
)

// setup is what prepare makes. It does not change while runnables run.
type setup struct {
	spec        batchpb.TaskSpec
	variables   []variables // the job's own, for each runnable
	user        *User
	memoryLimit int64 // bytes; 0 unless it is enforced
	taskLimit   *limit
	workspace   *workspace
	view        *volumes.View
	enter       func(func() error) error // calls a function within the view; nil if the task sees the node's own files
	hostsFile   string
	ssh         *jobssh.Member // nil without permissiveSsh
	// extraVariables are what the launch, the job's token and its steps add for scripts.
	extraVariables variables
	commandsDir    string      // goes first on PATH, if it is set
	files          scriptFiles // of the first runnable
	// endProcesses ends all scripts' processes. They get one grace period, however often it is called.
	endProcesses func() error
	// undo is called from last to first, when nothing of the task runs any more.
	undo []func() error
}

// prepare does all that comes before the first runnable.
func (a *Attempt) prepare() error {
	if err := a.reporter.Start(); err != nil {
		return nodeFault{fmt.Errorf("record the task's start: %w", err)}
	}
	if err := proto.Unmarshal(a.task.Spec, &a.spec); err != nil {
		return fmt.Errorf("read the task's spec: %w", err)
	}
	if allowed := a.spec.GetMaxRunDuration().AsDuration(); allowed > 0 {
		a.taskLimit = a.newLimit(model.CauseTaskTimeout, allowed)
		go a.taskLimit.enforce(a.ctx, a.end)
	}
	a.extraVariables = variables{}
	// Each stage may use what those before it have made.
	stages := []func() error{
		a.adaptToPod,
		a.chooseUser,
		a.makeWorkspace,
		a.writeHostsFile,
		a.joinSSH,
		a.mount,
		a.confine,
		a.openPathLog,
		a.resolveVariables,
		a.makeGroup,
		a.serveSSH,
		a.addLaunchVariables,
		a.offerAPI,
		a.offerCommands,
		a.applyUmask,
		a.openScriptFiles,
		a.serveSteps,
	}
	for _, stage := range stages {
		if err := stage(); err != nil {
			return err
		}
	}
	return nil
}

func (a *Attempt) makeWorkspace() error {
	workspace, err := a.node.Workspaces.take(a.task.JobUID, a.user)
	if err != nil {
		return nodeFault{fmt.Errorf("make the task's folder: %w", err)}
	}
	a.workspace = workspace
	a.undo = append(a.undo, workspace.release)
	return nil
}

func (a *Attempt) mount() error {
	request := volumes.Request{Volumes: a.spec.GetVolumes(), Files: a.peerFiles(), UID: a.user.uid, GID: a.user.gid, Note: a.noter(0)}
	view, err := a.node.Volumes.Mount(a.ctx, request)
	if err != nil {
		return err
	}
	a.view = view
	if len(request.Volumes)+len(request.Files) > 0 {
		a.enter = view.Do
	}
	a.undo = append(a.undo, view.Close)
	return nil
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
	err := a.view.Do(func() error {
		return writer.accessFiles(func() (err error) {
			files, err = tasklog.OpenFiles(a.task.LogsPath, a.taskName(), a.taskID())
			return err
		})
	})
	if err != nil {
		return fmt.Errorf("open the log at logsPath: %w", err)
	}
	a.log.CopyTo(files)
	a.undo = append(a.undo, a.log.CloseFiles)
	return nil
}

func (a *Attempt) makeGroup() error {
	if a.node.EnforceMemory && !a.task.Launch.NoMemoryLimit {
		a.memoryLimit = a.spec.GetComputeResource().GetMemoryMib() << 20
	}
	group, err := a.node.Processes.NewGroup(a.memoryLimit)
	if err != nil {
		return nodeFault{err}
	}
	a.endProcesses = sync.OnceValue(group.Terminate)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.group = group
	if a.paused {
		group.Pause()
	}
	return nil
}

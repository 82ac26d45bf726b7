package runner

import (
	"errors"
	"fmt"
	"sync"
	"time"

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
	enter       func(func() error) error // into the view; nil if that is the node's own
	hostsFile   string
	ssh         *jobssh.Member // nil without permissiveSsh
	batch       *batch         // nil unless the job is sbatch's
	// endProcesses ends all scripts' processes, in one grace however many ask.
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
	for _, step := range []func() error{
		a.adaptToPod, a.chooseUser, a.makeWorkspace, a.writeHostsFile, a.joinSSH, a.mount, a.confine, a.openPathLog, a.resolveVariables, a.makeGroup, a.serveSSH,
		a.prepareBatch, a.serveSteps,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (a *Attempt) makeWorkspace() (err error) {
	if a.workspace, err = a.node.Workspaces.take(a.task.JobUID, a.user); err != nil {
		return nodeFault{fmt.Errorf("make the task's folder: %w", err)}
	}
	a.undo = append(a.undo, a.workspace.release)
	return nil
}

func (a *Attempt) mount() (err error) {
	request := volumes.Request{Volumes: a.spec.GetVolumes(), Files: a.peerFiles(), UID: a.user.uid, GID: a.user.gid, Note: a.noter(0)}
	if a.view, err = a.node.Volumes.Mount(a.ctx, request); err != nil {
		return err
	}
	if len(request.Volumes)+len(request.Files) > 0 {
		a.enter = a.view.Do
	}
	a.undo = append(a.undo, a.view.Close)
	return nil
}

// openPathLog looks from within the task's volumes, where logsPath usually is.
func (a *Attempt) openPathLog() error {
	if a.task.LogsPath == "" {
		return nil
	}
	var files *tasklog.Files
	writer := a.node.Users.usual // as on Google, runAsNonRoot does not keep the log from being written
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
	if s := a.task.Slurm; a.node.EnforceMemory && (s == nil || s.MemoryPerNode+s.MemoryPerCPU > 0) {
		a.memoryLimit = a.spec.GetComputeResource().GetMemoryMib() << 20
	}
	group, err := a.node.Processes.NewGroup(a.memoryLimit)
	if err != nil {
		return nodeFault{err}
	}
	a.endProcesses = sync.OnceValue(group.Terminate)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.group = group; a.paused {
		group.Pause()
	}
	return nil
}

// cleanUp ends what still runs, completes the log and returns what was used.
func (a *Attempt) cleanUp() (usage model.Usage) {
	var troubles []error
	if a.ssh != nil { // first, so that new sessions go to the job's other tasks
		troubles = append(troubles, a.ssh.Close())
	}
	if a.group != nil {
		mayHoldOutput := a.hasLeftovers.Load() || anyOpen(a.pipes)
		if mayHoldOutput && a.group.HasPipeReader() {
			a.tellOfCutPipe(a.lastRunnable())
		}
		troubles = append(troubles, a.endProcesses())
		a.background.Wait()
		a.steps.Wait()
		a.failForLastOOMKills()
		for _, p := range a.pipes {
			p.close()
		}
		usage = a.withSidecars(a.group.Close())
	}
	for i := len(a.undo) - 1; i >= 0; i-- {
		troubles = append(troubles, a.undo[i]())
	}
	if a.containers != nil {
		used := a.containers.Usage()
		usage.CPUTime += used.CPUTime
		usage.PeakMemoryBytes = max(usage.PeakMemoryBytes, used.PeakMemoryBytes)
	}
	if err := errors.Join(troubles...); err != nil {
		a.log.Notice(a.lastRunnable(), "cleaning up after the task: %v", err)
	}
	a.log.Close()
	usage.CPUTime = model.Duration(time.Duration(usage.CPUTime).Round(time.Microsecond))
	return usage
}

func (a *Attempt) lastRunnable() int { return max(0, len(a.spec.GetRunnables())-1) }

// taskName and taskID are as in Google's logs.
func (a *Attempt) taskName() string {
	return fmt.Sprintf("%s-group0-%d", a.task.JobUID, a.task.Attempt.Task)
}

func (a *Attempt) taskID() string { return fmt.Sprintf("task/%s/%d/0", a.taskName(), a.task.Retry) }

func (a *Attempt) noter(runnable int) func(string) {
	return func(line string) { a.log.Notice(runnable, "%s", line) }
}

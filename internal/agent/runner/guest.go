package runner

import (
	"context"
	"errors"
	"io"
	"slices"
	"syscall"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/agent/guest"
	"github.com/candor-batch/candor/internal/agent/pod"
	"github.com/candor-batch/candor/internal/agent/procs"
	"github.com/candor-batch/candor/internal/shared/stream"
)

// startGuest starts a client's command where the task is at work. It waits while that is not settled.
func (a *Attempt) startGuest(ctx context.Context, args []string, terminal *stream.Terminal) (runningGuest, error) {
	at, err := a.foreground.await(ctx)
	if err != nil {
		return nil, err
	}
	if _, runnables := a.runningNow(); at.runnable == nil && len(runnables) > 0 {
		at.runnable = runnables[len(runnables)-1] // The task is at a barrier, so its work is in the background.
	}
	switch r := at.runnable.(type) {
	case *containerRun:
		return r.container.StartGuest(ctx, args, terminal)
	case *sidecarRun:
		return a.startGuestInSidecar(r, args, terminal)
	case *script:
		at.index = r.index
	}
	if a.hasOnlyContainers() { // Such a task has never had a process on the node itself, so a guest gets none either.
		return nil, errors.New("the task waits at a barrier, and none of its containers is running")
	}
	return a.startGuestAsScript(at.index, args, terminal)
}

func (a *Attempt) hasOnlyContainers() bool {
	isScript := func(r *batchpb.Runnable) bool { return r.GetScript() != nil }
	runnables := a.spec.GetRunnables()
	return slices.ContainsFunc(runnables, isContainer) && !slices.ContainsFunc(runnables, isScript)
}

// sidecarGuest is a guest in a container of a pod.
type sidecarGuest struct {
	*pod.Guest
	attempt *Attempt
}

func (a *Attempt) startGuestInSidecar(r *sidecarRun, args []string, terminal *stream.Terminal) (runningGuest, error) {
	started, err := r.StartGuest(args, terminal)
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	a.inSidecars = append(a.inSidecars, started.Process)
	a.mu.Unlock()
	if a.isPaused() { // Otherwise this would send SIGCONT to all of the task's processes.
		a.matchContainers()
	}
	return sidecarGuest{Guest: started, attempt: a}, nil
}

func (g sidecarGuest) Wait(ctx context.Context, stdout, stderr io.Writer) guest.Result {
	defer g.attempt.forgetInSidecar(g.Process)
	return g.Guest.Wait(ctx, stdout, stderr)
}

// forgetInSidecar keeps only the CPU time of a guest that has ended, since a task may have any number of them.
func (a *Attempt) forgetInSidecar(ended *pod.Process) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.guestCPUTime += ended.Result.Usage.CPUTime
	// Others may still be reading the old list.
	a.inSidecars = slices.DeleteFunc(slices.Clone(a.inSidecars), func(p *pod.Process) bool { return p == ended })
}

// scriptGuest is a guest among the processes of the task's scripts.
type scriptGuest struct {
	guest.Streams
	attempt     *Attempt
	process     *procs.Process
	killsBefore int64 // of the kernel, for memory
}

// startGuestAsScript gives a guest all that the script at an index gets.
func (a *Attempt) startGuestAsScript(i int, args []string, terminal *stream.Terminal) (runningGuest, error) {
	command := guest.Command{AsUser: a.asUser}
	env := variables{}
	env.add(a.scriptEnv(a.variables[i], func(string) {})) // The log has those notes already.
	if terminal != nil {
		command.Terminal = &terminal.Size
		env["TERM"] = terminal.Type
		if env["HOME"] == a.workspace.workDir() && env["HISTFILE"] == "" {
			env["HISTFILE"] = "" // Otherwise a shell would leave all that was typed among the task's outputs.
		}
	}
	command.Command = procs.Command{Args: args, Env: env.list(), Dir: a.guestDir(i), Credential: a.user.credential, Enter: a.enter}
	g := &scriptGuest{attempt: a, killsBefore: a.group.OOMKills()}
	var err error
	g.process, g.Streams, err = guest.Start(a.group, command)
	if err != nil {
		return nil, err
	}
	return g, nil
}

// guestDir is where the script at an index starts. On a node that runs only steps, it is the job's folder if that is there.
func (a *Attempt) guestDir(i int) string {
	dir := a.workspace.workDir()
	if i == 0 {
		return a.files.dir
	}
	if named := a.task.Launch.Dir; named != nil && a.isFurtherNode() {
		_ = a.asUser(func() error {
			found, err := a.enterableDir(*named)
			if err == nil {
				dir = found
			}
			return err
		})
	}
	return dir
}

func (g *scriptGuest) Signal(signal syscall.Signal) { g.process.SignalAll(signal) }

func (g *scriptGuest) Wait(ctx context.Context, stdout, stderr io.Writer) guest.Result {
	finishOutput := g.CopyOutput(stdout, stderr)
	defer finishOutput()
	result := guest.Await(ctx, g.process)
	if result.Code == guest.ExitKilled && !result.WasDismissed && g.takeOOMKill() {
		result.Reason = "the kernel has killed the command, for lack of memory"
	}
	return result
}

// takeOOMKill claims one kill for memory since the guest began, so that the task does not fail for it.
func (g *scriptGuest) takeOOMKill() bool {
	a := g.attempt
	a.mu.Lock()
	defer a.mu.Unlock()
	isNew := a.group.OOMKills() > max(g.killsBefore, a.oomKills)
	if isNew {
		a.oomKills++
	}
	return isNew
}

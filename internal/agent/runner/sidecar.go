package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/pod"
	"github.com/candor-batch/candor/internal/agent/sampler"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/runflags"
)

// sidecarRun is a container runnable that has started in a pod.
type sidecarRun struct {
	*pod.Process
	attempt *Attempt
	index   int
	pipes   []*pipe
}

func (a *Attempt) startInSidecar(ctx context.Context, i int, c *batchpb.Runnable_Container) (running, error) {
	command, err := a.sidecarCommand(ctx, i, c)
	if err != nil {
		return nil, err
	}
	s := &sidecarRun{attempt: a, index: i}
	var ends []int
	for _, stream := range []model.Stream{model.Stdout, model.Stderr} {
		p, writeEnd, err := newPipe(a.masked(a.log.Writer(i, stream)), a.user)
		if err != nil {
			return nil, nodeFault{err}
		}
		defer unix.Close(writeEnd)
		_ = unix.Fchmod(writeEnd, 0o666) // Otherwise the image's user could not open /dev/stderr.
		ends = append(ends, writeEnd)
		s.pipes = append(s.pipes, p)
		a.pipes = append(a.pipes, p)
	}
	s.Process, err = a.node.Pod.Start(ctx, i, command, ends[0], ends[1])
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	a.inSidecars = append(a.inSidecars, s.Process)
	a.mu.Unlock()
	a.matchContainers()
	return s, nil
}

func (a *Attempt) sidecarCommand(ctx context.Context, i int, c *batchpb.Runnable_Container) (pod.Command, error) {
	env := variables{}
	a.addTaskEnv(env, a.variables[i])
	if err := a.shareFolder(i, c, env); err != nil {
		return pod.Command{}, err
	}
	flags, err := runflags.Expand(c.GetOptions(), env.list())
	if err != nil {
		return pod.Command{}, fmt.Errorf("options: %w", err)
	}
	for _, note := range flags.Notes {
		a.noter(i)(note)
	}
	env.add(flags.Config.Env)
	a.addDeviceEnv(env, a.noter(i))
	command := pod.Command{Env: env, Dir: flags.Config.WorkingDir, Args: c.GetCommands()}
	if command.Dir == "" && a.sharesFolder() {
		command.Dir = a.sharedFolderPath()
	}
	if a.storageGrant != nil && !c.GetBlockExternalNetwork() {
		a.storageGrant.UseProxyOf(env)
		command.Storage = &a.storageSettings
	}
	command.ShutdownGrace = gracePeriod(a.task.GracePeriod, stopped(model.StopShutdown))
	entrypoint := flags.Config.Entrypoint
	if c.GetEntrypoint() != "" {
		entrypoint = []string{c.GetEntrypoint()}
	}
	switch {
	case entrypoint == nil:
		command.Args, err = a.withImageEntrypoint(ctx, i, c)
		if err != nil {
			return command, err
		}
	case entrypoint[0] != "":
		command.Args = slices.Concat(entrypoint, command.Args)
	}
	if len(command.Args) == 0 {
		return command, errors.New("neither the container nor its image has a command")
	}
	return command, nil
}

// withImageEntrypoint returns the command line that the image's own entrypoint and command make.
func (a *Attempt) withImageEntrypoint(ctx context.Context, i int, c *batchpb.Runnable_Container) ([]string, error) {
	username, password, err := a.registryLogin(c)
	if err != nil {
		return nil, err
	}
	image := c.GetImageUri()
	if digest := a.images.Pinned(image); model.IsRegistryDigest(digest) {
		image = digest
	}
	args, err := a.node.Pod.CommandLine(ctx, image, pod.Login{Username: username, Password: password}, c.GetCommands())
	if err == nil {
		return args, nil
	}
	err = fmt.Errorf("the entrypoint of image %s cannot be read from its registry (%w)", c.GetImageUri(), err)
	if len(args) == 0 || ctx.Err() != nil {
		return nil, fmt.Errorf("%w; set the container's entrypoint", err)
	}
	a.log.Notice(i, "%v, so its commands run without one; to say what runs, set the container's entrypoint", err)
	return args, nil
}

func (s *sidecarRun) target() sampler.Target { return sampler.Target{PID: s.PID, Mark: s.Mark} }

func (s *sidecarRun) reaped() model.Usage { return s.Result.Usage }

func (s *sidecarRun) exited() <-chan struct{} { return s.Ended }

func (s *sidecarRun) terminate(cause error) bool {
	select {
	case <-s.Ended:
		return false
	default:
		grace, release := s.attempt.beginGrace(cause)
		defer release()
		s.Terminate(grace.Done())
		return true
	}
}

func (s *sidecarRun) outcome() model.Outcome {
	for _, p := range s.pipes {
		p.close()
	}
	outcome := outcomeOf(s.Result.Status)
	if outcome.Cause == model.CauseSignal { // A container engine would report only the exit code.
		outcome.Cause = model.CauseExitCode
		outcome.Signal = ""
	}
	if s.Result.OOMKilled {
		return s.attempt.outOfMemory(s.index, outcome, s.Result.MemoryLimit)
	}
	return outcome
}

// cpuTimeOfSidecars returns what the task's container runnables and their guests have used, once all have ended.
func (a *Attempt) cpuTimeOfSidecars() model.Duration {
	total := a.guestCPUTime
	for _, p := range a.inSidecars {
		total += p.Result.Usage.CPUTime
	}
	return total
}

package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// killedBySIGKILL is the exit code of a container that SIGKILL has ended.
const killedBySIGKILL = 137

// Container is a container that has started.
type Container struct {
	// PID is its first process, or 0 if the agent cannot see that.
	PID int

	task         *Task
	id           string
	stopSignal   string
	memoryLimit  int64
	processLimit int64
	cgroup       string // its path; "" if the agent cannot see it
	isLast       bool
	killed       atomic.Bool
	signalled    atomic.Bool

	done   chan struct{}
	result Result
	err    error
}

// Result is how a container ended.
type Result struct {
	ExitCode int // 128+N after the signal N
	// OOMKilled says that the kernel killed one of its processes for memory,
	// which the container may have survived.
	OOMKilled        bool
	MemoryLimitBytes int64 // what it ran under, or 0
	// ProcessLimit is the limit on processes and threads if the container has reached it, and otherwise 0.
	ProcessLimit int64
	// PeakThreads is the most that counted against that limit, or 0 if that is not known.
	PeakThreads int64
}

// launch creates and starts a container, and follows it in the background until it ends.
func (t *Task) launch(ctx context.Context, request client.ContainerCreateOptions, defaults imageDefaults, spec Spec) (_ *Container, err error) {
	api := t.engine.api
	image := spec.Container.GetImageUri()
	created, err := t.create(ctx, request, defaults, spec)
	if err != nil {
		return nil, fmt.Errorf("create a container of %s: %w", image, err)
	}
	for _, warning := range created.Warnings {
		spec.note("the container engine warns: " + warning)
	}
	// The context life lasts as long as the container. ctx can end it only until launch returns.
	life, endLife := context.WithCancel(context.WithoutCancel(ctx))
	detachFromCtx := context.AfterFunc(ctx, endLife)
	defer func() {
		detachFromCtx()
		if err != nil {
			endLife()
			err = errors.Join(err, t.engine.removeContainer(ctx, created.ID))
		}
	}()

	// Attaching and waiting come before the start, or a quick exit would be missed.
	stream, err := api.ContainerAttach(life, created.ID, client.ContainerAttachOptions{Stream: true, Stdout: true, Stderr: true})
	if err != nil {
		return nil, fmt.Errorf("attach to a container of %s: %w", image, err)
	}
	context.AfterFunc(life, stream.Close)
	exit := api.ContainerWait(life, created.ID, client.ContainerWaitOptions{Condition: container.WaitConditionNextExit})
	stopExpecting := t.expectCgroup(created.ID)
	defer stopExpecting() // By then addCgroup has taken over.
	if _, err := api.ContainerStart(ctx, created.ID, client.ContainerStartOptions{}); err != nil {
		go exitCode(exit) //nolint:errcheck // This only lets the client's goroutine end.
		return nil, fmt.Errorf("start a container of %s: %w", image, err)
	}

	c := &Container{task: t, id: created.ID, stopSignal: "SIGTERM", memoryLimit: request.HostConfig.Memory, isLast: spec.IsLast, done: make(chan struct{})}
	if limit := request.HostConfig.PidsLimit; limit != nil {
		c.processLimit = *limit
	}
	stopCounting := func() {}
	if seen, err := api.ContainerInspect(ctx, c.id, client.ContainerInspectOptions{}); err == nil {
		c.stopSignal = cmp.Or(seen.Container.Config.StopSignal, c.stopSignal)
		c.cgroup = cgroupOf(seen.Container.State.Pid, c.id)
		if c.cgroup != "" {
			c.PID = seen.Container.State.Pid
			t.meter.watch(life, c.cgroup)
			stopCounting = t.addCgroup(c.cgroup)
		}
	}
	go func() {
		defer close(c.done)
		defer endLife()
		defer stopCounting()
		copyErr := copyOutput(stream.Reader, request.Config.Tty, spec)
		c.result, c.err = c.finish(life, exit)
		c.err = errors.Join(c.err, copyErr)
	}()
	return c, nil
}

func copyOutput(stream io.Reader, tty bool, spec Spec) (err error) {
	if tty {
		_, err = io.Copy(spec.Stdout, stream)
	} else {
		_, err = stdcopy.StdCopy(spec.Stdout, spec.Stderr, stream)
	}
	if err != nil {
		_, _ = io.Copy(io.Discard, stream) // Otherwise the container would block on its next write.
		return fmt.Errorf("copy a container's output: %w", err)
	}
	return nil
}

// finish waits for the container's exit, finds out how it ended, and removes it.
func (c *Container) finish(ctx context.Context, exit client.ContainerWaitResult) (Result, error) {
	engine := c.task.engine
	code, err := exitCode(exit)
	if err != nil {
		return Result{}, fmt.Errorf("lost the container engine while a container ran: %w", err)
	}
	c.task.meter.readParent()

	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	result := Result{ExitCode: code, MemoryLimitBytes: c.memoryLimit}
	wasShort := false
	if seen, err := engine.api.ContainerInspect(ctx, c.id, client.ContainerInspectOptions{}); err == nil {
		result.OOMKilled = seen.Container.State.OOMKilled && c.confirmsOOMKill(code)
		wasShort = ranShortly(seen.Container.State)
	}
	if c.looksOOMKilled(code) {
		result.OOMKilled = true
	}
	if c.task.meter.reachedProcessLimit(c.cgroup, c.processLimit) {
		result.ProcessLimit = c.processLimit
		result.PeakThreads = c.task.meter.peakThreads(c.cgroup)
	}
	if c.remove(ctx, code, wasShort) == nil { // Otherwise Task.Close tries again, and reports the error.
		c.task.cleared.Add(1)
	}
	return result, nil
}

// remove removes a container that has ended. It need not wait for that if a short task is about to succeed.
// But a later runnable may want the container's name. And a container that has run for long, has failed or
// was stopped may have filled the disk, which the next task needs and must not be blamed for.
func (c *Container) remove(ctx context.Context, exitCode int, wasShort bool) error {
	engine := c.task.engine
	endsTaskWell := c.isLast && exitCode == 0 && !c.signalled.Load()
	// Podman tells of an exit before it has freed the container's ports and mounts.
	if endsTaskWell && wasShort && !engine.isPodman && engine.lateRemovals.tryBegin(ctx, c.id, c.task.config.Logger) {
		return nil
	}
	return engine.removeContainer(ctx, c.id)
}

// confirmsOOMKill reports whether the engine's word of a kill for memory can be believed. On cgroup v1
// it also says so of a container whose neighbour was killed.
func (c *Container) confirmsOOMKill(exitCode int) bool {
	if !hierarchies().HasMemoryOnV1() || c.memoryLimit > 0 {
		return true
	}
	return exitCode == killedBySIGKILL || c.task.meter.reading(c.cgroup).OOMKills > 0
}

// looksOOMKilled reports whether the container reached its memory limit and died of a SIGKILL that
// the agent did not send. The engine misses such a kill if it hears of the exit before the kernel's notice.
func (c *Container) looksOOMKilled(exitCode int) bool {
	if exitCode != killedBySIGKILL || c.killed.Load() {
		return false
	}
	return c.memoryLimit > 0 && c.task.ChargedMemory() >= c.memoryLimit
}

// Wait returns once the container has ended, all of its output is written and it is
// removed, or left to the Engine for that. It may be called more than once.
func (c *Container) Wait() (Result, error) {
	<-c.done
	return c.result, c.err
}

// Terminate sends the container's stop signal, which is SIGTERM unless its
// image or options name another. It does nothing to one that has ended.
func (c *Container) Terminate(ctx context.Context) error { return c.signal(ctx, c.stopSignal) }

// Kill ends the container at once, also if it is paused.
func (c *Container) Kill(ctx context.Context) error {
	c.killed.Store(true)
	return c.signal(ctx, "SIGKILL")
}

func (c *Container) signal(ctx context.Context, signal string) error {
	c.signalled.Store(true)
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	_, err := c.task.engine.api.ContainerKill(ctx, c.id, client.ContainerKillOptions{Signal: signal})
	if ignoreLostRace(err) != nil {
		return fmt.Errorf("send %s to container %.12s: %w", signal, c.id, err)
	}
	return nil
}

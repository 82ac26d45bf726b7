package container

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/moby/moby/client"

	"github.com/candor-batch/candor/internal/agent/cgroup"
	"github.com/candor-batch/candor/internal/spec/runflags"
)

// Task is the containers of one attempt. It is safe for concurrent use.
type Task struct {
	engine *Engine
	config TaskConfig
	name   string // names its network, and starts the names of its containers
	meter  meter
	// offline has the name of each container that has no way out of its network.
	offline sync.Map
	// cleared counts the launches whose container is gone, or is left to the Engine to remove.
	cleared atomic.Int64

	mu           sync.Mutex // held while a container is made, so that Pause and Close miss none
	launches     int64
	cgroupParent string // as the engine is told it; set before the first container
	hasNetwork   bool
	resumed      chan struct{} // not nil while paused
	closed       bool
	listeners    []func() // each closes the service within one container
}

// Task begins an attempt. It costs nothing until a container is started.
func (e *Engine) Task(config TaskConfig) *Task {
	return &Task{engine: e, config: config, name: e.prefix + attemptName(config.Attempt)}
}

// Start pulls the image if need be and starts a container. ctx bounds only the
// start. While the task is paused, it waits.
func (t *Task) Start(ctx context.Context, spec Spec) (*Container, error) {
	flags, err := runflags.Expand(spec.Container.GetOptions(), spec.Env)
	if err != nil {
		return nil, fmt.Errorf("read the container's options: %w", err)
	}
	for _, line := range flags.Notes {
		spec.note(line)
	}
	if err := t.confine(flags, spec.Container.GetVolumes()); err != nil {
		return nil, err
	}
	request, err := t.request(spec, flags)
	if err != nil {
		return nil, err
	}
	find := func(spec Spec) (string, error) { return t.findImage(ctx, spec, flags) }
	if spec.usesMachineAccount() {
		request.Config.Image, err = findImageAsMachine(ctx, spec, find)
	} else {
		request.Config.Image, err = find(spec)
	}
	if err != nil {
		return nil, err
	}
	image, err := t.engine.defaultsOf(ctx, request.Config.Image)
	if err != nil {
		return nil, err
	}
	needsListener := t.offerService(ctx, request, image, spec)

	if err := t.lockUnpaused(ctx); err != nil {
		return nil, err
	}
	defer t.mu.Unlock()
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	t.launches++
	if t.launches == 1 {
		t.chooseCgroupParent()
	}
	request.HostConfig.CgroupParent = t.cgroupParent
	if request.Name == "" {
		request.Name = fmt.Sprintf("%s_%d", t.name, t.launches)
	}
	if spec.Container.GetBlockExternalNetwork() && !t.hasNetwork {
		options := client.NetworkCreateOptions{Driver: "bridge", Internal: true, Labels: t.labels()}
		if _, err := t.engine.api.NetworkCreate(ctx, t.name, options); err != nil {
			return nil, fmt.Errorf("create a network for blockExternalNetwork: %w", err)
		}
		t.hasNetwork = true
	}
	c, err := t.launch(ctx, request, image, spec)
	if err == nil && needsListener {
		t.listenWithin(c, spec)
	}
	return c, err
}

// lockUnpaused waits until the task is not paused. It returns with t.mu held, unless it fails.
func (t *Task) lockUnpaused(ctx context.Context) error {
	for ctx.Err() == nil {
		t.mu.Lock()
		resumed := t.resumed
		closed := t.closed
		if resumed == nil && !closed {
			return nil
		}
		t.mu.Unlock()
		if closed {
			return errors.New("start a container: its task has ended")
		}
		select {
		case <-resumed:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// Pause freezes the task's containers and holds back those about to start.
func (t *Task) Pause(ctx context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.resumed == nil {
		t.resumed = make(chan struct{})
	}
	if t.launches == 0 {
		return nil
	}
	return t.engine.pause(ctx, t.config.Attempt)
}

// Unpause undoes Pause.
func (t *Task) Unpause(ctx context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.wakeStarts()
	if t.launches == 0 {
		return nil
	}
	return t.engine.unpause(ctx, t.config.Attempt)
}

// wakeStarts lets the calls of Start that wait for the end of a pause go on. The caller holds t.mu.
func (t *Task) wakeStarts() {
	if t.resumed != nil {
		close(t.resumed)
		t.resumed = nil
	}
}

// CPUTime returns what the task's containers have used so far.
func (t *Task) CPUTime() time.Duration {
	t.meter.readParent()
	return t.meter.cpuTime()
}

// ReadMemory returns what the task's containers have held since the last call.
func (t *Task) ReadMemory(now time.Time) []cgroup.Memory { return t.meter.readMemory(now) }

// ChargedMemory returns the most bytes that were charged to their parent cgroup or to one of them, with the cache of files.
func (t *Task) ChargedMemory() int64 { return t.meter.chargedMemory() }

// UsageIsSampled reports whether the figures may miss the last moments of each container.
func (t *Task) UsageIsSampled() bool { return !t.meter.hasParent() }

// Close kills and removes whatever is left of the task, even if ctx has ended.
func (t *Task) Close(ctx context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	t.wakeStarts()
	for _, stop := range t.listeners {
		stop()
	}
	if t.launches == 0 {
		return nil
	}
	t.meter.readParent()
	t.meter.dropGauges(func(*cgroup.Gauge) bool { return true })
	defer t.removeCgroupParent()
	if t.cleared.Load() == t.launches && !t.hasNetwork {
		return nil
	}
	return t.engine.remove(ctx, t.config.Attempt)
}

func (t *Task) labels() map[string]string {
	return map[string]string{agentLabel: t.engine.agentID, attemptLabel: attemptName(t.config.Attempt)}
}

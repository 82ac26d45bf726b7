package agent

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/candor-batch/candor/internal/agent/cgroup"
	"github.com/candor-batch/candor/internal/agent/container"
	"github.com/candor-batch/candor/internal/agent/devices"
	"github.com/candor-batch/candor/internal/agent/machine"
	"github.com/candor-batch/candor/internal/agent/runner"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/version"
)

// status is what the agent tells the server of its node.
type status struct {
	fixed   model.NodeInfo
	folder  *folder
	node    *runner.Node
	monitor *devices.Monitor
	logger  *slog.Logger
	changed chan struct{}
	recheck chan struct{}
	sshLack error // asked once, since asking starts a process

	// Both count since the last launch that worked.
	failedLaunches, drains atomic.Int32

	mu          sync.Mutex
	survey      survey
	engine      *container.Engine
	launchFault string
	filesFault  string
}

func newStatus(config Config, folder *folder, layout cgroup.Layout, node *runner.Node, logger *slog.Logger) (_ *status, err error) {
	s := &status{folder: folder, node: node, logger: logger, changed: make(chan struct{}, 1), recheck: make(chan struct{}, 1)}
	s.sshLack = node.SSH.Probe()
	s.fixed = model.NodeInfo{
		Address: config.Address, Version: version.String(), Labels: config.Labels, Warnings: node.Processes.Warnings(),
		CPUMilli: cmp.Or(int64(math.Round(config.CPUs*1000)), machine.CPUMilli(layout)), MemoryMiB: config.MemoryMiB,
	}
	s.fixed.Arch, s.fixed.Kernel, s.fixed.BootTime = machine.Describe()
	if config.MemoryMiB == 0 {
		if s.fixed.MemoryMiB, err = machine.MemoryMiB(layout); err != nil {
			return nil, err
		}
	}
	s.monitor, err = devices.NewMonitor(devices.Config{Probe: config.DeviceProbe, Interval: config.DeviceProbeInterval, FaultCodesFile: config.FaultCodesFile})
	return s, err
}

// firstProbePatience is how long a starting agent waits to learn of its devices,
// so that the node does not show up without them.
const firstProbePatience = 2 * time.Second

// watch takes the first look at the node, and keeps looking until stop is called.
func (s *status) watch(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watchers sync.WaitGroup
	watchers.Go(func() { s.monitor.Run(ctx, func() { signal(s.changed) }) })
	s.look(ctx)
	patience, giveUp := context.WithTimeout(ctx, firstProbePatience)
	defer giveUp()
	for seen := s.monitor.Snapshot(); !seen.Probed && len(seen.Warnings) == 0 && patience.Err() == nil; seen = s.monitor.Snapshot() {
		select {
		case <-s.changed:
		case <-patience.Done():
		}
	}
	watchers.Go(func() { s.keepLooking(ctx) })
	return func() {
		cancel()
		watchers.Wait()
		if s.engine != nil {
			_ = s.engine.Close()
		}
	}
}

// take returns the status as it is now, which answers any earlier change.
func (s *status) take(localAddress string) agentproto.Status {
	select {
	case <-s.changed:
	default:
	}
	probes := s.monitor.Snapshot()
	if s.node.Pod != nil {
		probes.Devices, probes.Probed = s.node.Pod.Devices(), true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	info := s.fixed
	info.Address = cmp.Or(info.Address, localAddress)
	info.Features, info.Lacks = s.survey.features, s.survey.lacks
	info.Fault = cmp.Or(s.survey.diskFault, s.launchFault, s.filesFault)
	info.Warnings = slices.Concat(info.Warnings, probes.Warnings)
	return agentproto.Status{Info: info, Devices: probes.Devices, Probed: probes.Probed}
}

func (s *status) hasChanged() bool { return len(s.changed) > 0 }

func (s *status) devices() []model.DeviceReport { return s.monitor.Snapshot().Devices }

func (s *status) containerEngine() (*container.Engine, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.engine == nil {
		return nil, errors.New(s.survey.lacks[model.FeatureContainers])
	}
	return s.engine, nil
}

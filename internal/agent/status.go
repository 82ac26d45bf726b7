package agent

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/candor-batch/candor/internal/agent/cgroup"
	"github.com/candor-batch/candor/internal/agent/devices"
	"github.com/candor-batch/candor/internal/agent/machine"
	"github.com/candor-batch/candor/internal/agent/runner"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/version"
)

// status keeps track of the node's resources, features and faults, which the agent reports to the server.
type status struct {
	fixed   model.NodeInfo // the part that cannot change while the agent runs
	folder  *folder
	node    *runner.Node
	monitor *devices.Monitor
	logger  *slog.Logger
	changed chan struct{} // signalled when the server needs a new status
	recheck chan struct{} // signalled to have the node checked again at once

	// These begin again with each launch that works.
	failedLaunches     atomic.Int32
	launchedSinceDrain atomic.Bool

	mu          sync.Mutex
	survey      survey
	launchFault string
	drainPauses *backoff.ExponentialBackOff
	filesFault  string
}

func newStatus(config Config, folder *folder, layout cgroup.Layout, logger *slog.Logger) (*status, error) {
	info := model.NodeInfo{
		Address:   config.Address,
		Version:   version.String(),
		Labels:    config.Labels,
		CPUMilli:  cmp.Or(int64(math.Round(config.CPUs*1000)), machine.CPUMilli(layout)),
		MemoryMiB: config.MemoryMiB,
	}
	info.Arch, info.Kernel, info.BootTime = machine.Describe()
	if info.MemoryMiB == 0 {
		measured, err := machine.MemoryMiB(layout)
		if err != nil {
			return nil, err
		}
		info.MemoryMiB = measured
	}
	monitor, err := devices.NewMonitor(devices.Config{Probe: config.DeviceProbe, Interval: config.DeviceProbeInterval, FaultCodesFile: config.FaultCodesFile})
	if err != nil {
		return nil, err
	}
	return &status{
		fixed:   info,
		folder:  folder,
		monitor: monitor,
		logger:  logger,
		changed: make(chan struct{}, 1),
		recheck: make(chan struct{}, 1),
	}, nil
}

// watch checks the node once before it returns, and then keeps checking until stop is called.
func (s *status) watch(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watchers sync.WaitGroup
	watchers.Go(func() { s.monitor.Run(ctx, func() { signal(s.changed) }) })
	s.look(ctx)
	s.awaitFirstProbe(ctx)
	watchers.Go(func() { s.keepChecking(ctx) })
	return func() {
		cancel()
		watchers.Wait()
	}
}

const firstProbeTimeout = 2 * time.Second

// awaitFirstProbe waits briefly until the device probes have answered or one has failed,
// so that a starting node does not show up without its devices.
func (s *status) awaitFirstProbe(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, firstProbeTimeout)
	defer cancel()
	for ctx.Err() == nil {
		probes := s.monitor.Snapshot()
		if probes.Probed || len(probes.Warnings) > 0 {
			return
		}
		select {
		case <-s.changed:
		case <-ctx.Done():
		}
	}
}

// take returns the current status and clears the changed signal, since the result includes every change so far.
func (s *status) take(localAddress string) agentproto.Status {
	select {
	case <-s.changed:
	default:
	}
	probes := s.monitor.Snapshot()
	if s.node.Pod != nil {
		probes.Devices = s.node.Pod.Devices()
		probes.Probed = true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	info := s.fixed
	info.Address = cmp.Or(info.Address, localAddress)
	info.Features = s.survey.features
	info.Lacks = s.survey.lacks
	info.Fault = cmp.Or(s.survey.diskFault, s.launchFault, s.filesFault)
	info.Warnings = slices.Concat(info.Warnings, probes.Warnings)
	return agentproto.Status{Info: info, Devices: probes.Devices, Probed: probes.Probed}
}

func (s *status) hasChanged() bool { return len(s.changed) > 0 }

func (s *status) devices() []model.DeviceReport { return s.monitor.Snapshot().Devices }

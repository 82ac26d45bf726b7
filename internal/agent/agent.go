// Package agent is the program that runs on every node. It is internal to Candor.
//
// This package holds the conversation with the server. The runner package runs
// each attempt, and the spool keeps its reports until the server has them.
package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/candor-batch/candor/internal/agent/cgroup"
	"github.com/candor-batch/candor/internal/agent/lease"
	"github.com/candor-batch/candor/internal/agent/link"
	"github.com/candor-batch/candor/internal/agent/machine"
	"github.com/candor-batch/candor/internal/agent/runner"
	"github.com/candor-batch/candor/internal/agent/spool"
	"github.com/candor-batch/candor/internal/agent/watchdog"
)

// shutdownTimeout is how long a stopping agent waits for the server to accept its
// last reports. Those that it could not deliver stay in the spool.
const shutdownTimeout = 5 * time.Second

// agent holds the parts of a running agent.
type agent struct {
	config      Config
	logger      *slog.Logger
	servers     []*link.Server
	process     string // a random id, by which the server notices that the agent has restarted
	folder      *folder
	spool       *spool.Spool
	status      *status
	tasks       *tasks
	leaseKeeper *leaseKeeper
}

// helperChecked is set once RunHelper has found that this process is not a helper.
var helperChecked bool

// RunHelper must be the first call in main and TestMain. If this process was
// started as one of the agent's helpers, it does that work and exits.
func RunHelper() {
	watchdog.Main()
	runner.RunHelper()
	helperChecked = true
}

// Run serves as a node until ctx is cancelled, which is a clean stop.
func Run(ctx context.Context, config Config) error {
	if !helperChecked {
		return errors.New("agent.RunHelper was not called, so this program cannot be its own watchdog")
	}
	if err := config.check(); err != nil {
		return err
	}
	servers, err := link.Parse(config.Server, config.CAFile)
	if err != nil {
		return err
	}
	a := &agent{config: config, logger: cmp.Or(config.Logger, slog.Default()), servers: servers, process: rand.Text()}
	a.folder, err = openFolder(ctx, config.DataDir, config.Name)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	defer a.folder.close()
	a.status, err = newStatus(config, a.folder, cgroup.Discover(), a.logger)
	if err != nil {
		return err
	}
	clock := lease.New()
	id := runner.ID(a.folder.digest())
	node, err := runner.Open(ctx, runner.Config{
		Name: config.Name, NodeID: id, ID: id, DataDir: string(a.folder.Dir), WorkDir: a.folder.Path(workDir), VolumesDir: a.folder.Path(volumesDir),
		PullsFile: a.folder.Path(pullsFile), TaskUser: config.TaskUser, EnforceMemory: config.EnforceMemory, MemoryMiB: a.status.fixed.MemoryMiB,
		Buckets: config.Buckets, Disks: config.Disks, Pod: config.Pod, ServerURL: config.serverForTasks, Devices: a.status.devices,
		Launched: a.status.launched, Lease: clock, Logger: a.logger,
	})
	if err != nil {
		return err
	}
	defer node.Close()
	a.status.node = node
	a.status.fixed.Warnings = node.Warnings()
	a.spool, err = spool.Open(a.folder.Path(spoolDir), machine.BootID())
	if err != nil {
		return err
	}
	defer a.spool.Close()
	stopWatching := a.status.watch(ctx)
	defer stopWatching()
	a.tasks = newTasks(node, a.spool, newTaskLimit(machine.FileLimit(), a.status.setFilesFault))
	a.leaseKeeper, err = newLeaseKeeper(clock, a.tasks, a.folder, node.Processes.Scope(), a.logger)
	if err != nil {
		return err
	}
	defer a.leaseKeeper.close()
	return a.serve(ctx)
}

// serve talks to the server until it refuses the agent or ctx ends, and returns
// when no task is left.
func (a *agent) serve(ctx context.Context) error {
	// The connection outlasts ctx, so that the server hears how the stopped tasks ended.
	connection, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	var stopping sync.WaitGroup
	stopping.Go(func() {
		select {
		case <-ctx.Done():
			a.logger.Info("stopping")
			// Only Kubernetes knows why a pod ends, so the agent leaves it to tell the server.
			if a.config.Pod != nil {
				disconnect()
			}
		case <-connection.Done():
		}
		a.tasks.leave()
		select {
		case <-time.After(runner.MaxShutdownGrace + shutdownTimeout):
			disconnect()
		case <-connection.Done():
		}
	})
	err := a.stayConnected(connection)
	disconnect()
	stopping.Wait()
	a.spool.Abandon()
	a.tasks.wait()
	return err
}

// unlessStopped returns err, or nil if the agent has been asked to stop.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

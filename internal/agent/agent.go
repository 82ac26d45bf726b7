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
	"github.com/candor-batch/candor/internal/agent/container"
	"github.com/candor-batch/candor/internal/agent/link"
	"github.com/candor-batch/candor/internal/agent/machine"
	"github.com/candor-batch/candor/internal/agent/procs"
	"github.com/candor-batch/candor/internal/agent/runner"
	"github.com/candor-batch/candor/internal/agent/sampler"
	"github.com/candor-batch/candor/internal/agent/spool"
	"github.com/candor-batch/candor/internal/agent/volumes"
	"github.com/candor-batch/candor/internal/agent/watchdog"
)

// farewellPatience is how long a stopping agent waits for the server to take its
// last reports. What is left stays in the spool.
const farewellPatience = 5 * time.Second

// agent is one run of the program.
type agent struct {
	config  Config
	logger  *slog.Logger
	servers []*link.Server
	process string // Hello.Process
	folder  *folder
	spool   *spool.Spool
	status  *status
	tasks   *tasks
	tenure  *tenure
}

var helperChecked bool

// RunHelper must be the first call in main and TestMain. If this process was
// started as one of the agent's helpers, it does that work and exits.
func RunHelper() {
	watchdog.Main()
	helperChecked = true
}

// Run serves as a node until ctx is cancelled, which is a clean stop.
func Run(ctx context.Context, config Config) (err error) {
	if !helperChecked {
		return errors.New("agent.RunHelper was not called, so this program cannot be its own watchdog")
	}
	if err := config.check(); err != nil {
		return err
	}
	a := &agent{config: config, logger: cmp.Or(config.Logger, slog.Default()), process: rand.Text()}
	if a.servers, err = link.Parse(config.Server, config.CAFile); err != nil {
		return err
	}
	node := &runner.Node{Name: config.Name, EnforceMemory: config.EnforceMemory, Pod: config.Pod, Sampler: sampler.New("/")}
	node.ServerURL = config.serverForTasks
	sampling, stopSampling := context.WithCancel(context.WithoutCancel(ctx))
	defer stopSampling()
	go node.Sampler.Run(sampling)
	if node.Users, err = runner.NewUsers(config.TaskUser); err != nil {
		return err
	}
	if a.folder, err = openFolder(ctx, config.DataDir, config.Name); err != nil {
		return unlessStopped(ctx, err)
	}
	defer a.folder.close()
	if node.Pulls, err = container.OpenPullRecord(a.folder.Path(pullsFile)); err != nil {
		return err
	}

	layout := cgroup.Discover()
	node.Processes = procs.Open(a.folder.number(), layout)
	defer node.Processes.Close()
	if config.EnforceMemory && !node.Processes.CanLimitMemory() {
		return errors.New("--enforce-memory needs a memory cgroup that the agent may write to: run it as root, or in a systemd unit with Delegate=yes")
	}
	if a.spool, err = spool.Open(a.folder.Path(spoolDir), machine.BootID()); err != nil {
		return err
	}
	defer a.spool.Close()
	if node.Volumes, err = volumes.NewNode(a.folder.Path(volumesDir), config.Buckets); err != nil {
		return err
	}
	node.Volumes.Disks = config.Disks
	if a.status, err = newStatus(config, a.folder, layout, node, a.logger); err != nil {
		return err
	}
	defer a.status.watch(ctx)() // which also removes leftover containers, before their volumes go
	node.Workspaces, err = runner.OpenWorkspaces(a.folder.Path(workDir), a.folder.instance())
	if err := errors.Join(err, node.Volumes.Clean()); err != nil {
		a.logger.Warn("could not remove all that earlier tasks left", "error", err)
	}
	defer node.Workspaces.Close()

	a.tasks = newTasks(node, a.spool, newPlaces(machine.FileLimit(), a.status.setFilesFault))
	if a.tenure, err = newTenure(a.tasks, a.folder, node.Processes.Scope(), a.logger); err != nil {
		return err
	}
	defer a.tenure.close()
	node.Lease, node.Guard = a.tenure.lease, a.tenure.watchdog.Guard
	node.Engine, node.Devices, node.Launched = a.status.containerEngine, a.status.devices, a.status.launched
	node.DiskFault = a.status.diskFault
	return a.serve(ctx)
}

// serve talks to the server until it refuses the agent or ctx ends, and returns
// when no task is left.
func (a *agent) serve(ctx context.Context) error {
	talk, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	var stopping sync.WaitGroup
	stopping.Go(func() {
		select {
		case <-ctx.Done():
			a.logger.Info("stopping")
			if a.config.Pod != nil { // the server learns why from Kubernetes
				hangUp()
			}
		case <-talk.Done():
		}
		a.tasks.leave()
		select {
		case <-time.After(procs.Grace + farewellPatience):
			hangUp()
		case <-talk.Done():
		}
	})
	err := a.stayConnected(talk)
	hangUp()
	stopping.Wait()
	a.spool.Abandon()
	a.tasks.wait()
	return err
}

func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

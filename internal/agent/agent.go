// Package agent is the program that runs on every node. It is internal to Candor.
//
// This package holds the conversation with the server, and watches the node's devices. The tasks
// belong to another process, the supervisor, so the agent can crash or be replaced while they run on.
package agent

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/candor-batch/candor/internal/agent/idle"
	"github.com/candor-batch/candor/internal/agent/link"
	"github.com/candor-batch/candor/internal/agent/runner"
	"github.com/candor-batch/candor/internal/agent/supervisor"
	"github.com/candor-batch/candor/internal/shared/hangup"
)

// agent holds the parts of a running agent.
type agent struct {
	config      Config
	logger      *slog.Logger
	servers     []*link.Server
	folder      *folder
	status      *status
	supervisors *supervisors
	// lease is the length of the server's lease. It is 0 until a server has welcomed this agent.
	lease time.Duration
}

// helperChecked is set once RunHelper has found that this process is not a helper.
var helperChecked bool

// RunHelper must be the first call in main and TestMain. If this process was
// started as one of the agent's helpers, it does that work and exits.
func RunHelper() {
	supervisor.Main()
	runner.RunHelper()
	helperChecked = true
}

// Run serves as a node until ctx ends. If the cause of that is hangup.ErrRestart, it leaves the
// tasks running for the next agent. Otherwise it stops them.
func Run(ctx context.Context, config Config) error {
	if !helperChecked {
		return errors.New("agent.RunHelper was not called, so this program cannot be its own supervisor")
	}
	if err := config.check(); err != nil {
		return err
	}
	servers, err := link.Parse(config.Server, config.CAFile)
	if err != nil {
		return err
	}
	a := &agent{config: config, logger: cmp.Or(config.Logger, slog.Default()), servers: servers}
	a.folder, err = openFolder(ctx, config.DataDir, config.Name)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	defer a.folder.close()
	a.status, err = newStatus(config, a.logger)
	if err != nil {
		return err
	}
	settings, err := config.forSupervisors(a.folder.identity.AgentID, a.status.fixed.MemoryMiB)
	if err != nil {
		return err
	}
	settings.Authority, err = link.ReadAuthority(config.CAFile)
	if err != nil {
		return err
	}
	stopProbing := a.status.startProbing(ctx)
	defer stopProbing()
	// A stop must wait for this step, since only the supervisors can end the tasks of an earlier agent.
	a.supervisors, err = openSupervisors(context.WithoutCancel(ctx), newLauncher(a.folder.Dir, settings, config.Pod, a.logger))
	if err != nil {
		return err
	}
	defer a.supervisors.close()
	a.status.awaitFirstProbe(ctx)
	go idle.ReleaseMemory(ctx)
	return a.serve(ctx)
}

// serve talks to the server until it refuses the agent or ctx ends.
func (a *agent) serve(ctx context.Context) error {
	// The connection outlasts ctx, so that the server hears how the stopped tasks ended.
	connection, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	var stopping sync.WaitGroup
	stopping.Go(func() {
		select {
		case <-ctx.Done():
			a.stop(context.Cause(ctx), disconnect)
		case <-connection.Done():
		}
	})
	err := a.stayConnected(connection)
	disconnect()
	stopping.Wait()
	// A server that sends an agent away may start its tasks elsewhere at once. One that has
	// never let it in still takes them for the previous agent's, so a mistaken restart costs no work.
	if err != nil && a.lease > 0 {
		a.supervisors.leave()
	}
	return err
}

func (a *agent) stop(cause error, disconnect func()) {
	inPod := a.config.Pod != nil
	if errors.Is(cause, hangup.ErrRestart) && !inPod {
		a.logger.Info("exiting; the tasks run on for the next agent")
		disconnect()
		return
	}
	a.logger.Info("stopping")
	if inPod { // Only Kubernetes knows why a pod ends, so the agent leaves it to tell the server.
		disconnect()
	}
	a.supervisors.leave()
}

// unlessStopped returns err, or nil if the agent has been asked to stop.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

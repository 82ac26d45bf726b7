// Package container runs container runnables through the Docker Engine API. It
// is internal to Candor.
//
// The agent connects once, and the task runner makes one Task for an attempt:
//
//	engine, err := container.Connect(ctx, agentID) // err says why the node has no engine
//
//	task := engine.Task(container.TaskConfig{Attempt: id, Volumes: view.Folders(), Devices: devices})
//	defer task.Close(ctx)
//	c, err := task.Start(ctx, container.Spec{Container: runnable.GetContainer(), Env: env, Stdout: out, Stderr: errOut})
//	// A *PullError is IMAGE_PULL_FAILED, any other LAUNCH_FAILED.
//	stop := context.AfterFunc(ctx, func() { c.Terminate(background) }) // and Kill after the grace
//	result, err := c.Wait()
//	cpuTime := task.CPUTime()
//
// All that a Task makes is labelled with the id that Connect was given, so that the successor
// of a dead supervisor needs only that id for Engine.RemoveAll.
package container

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"
)

const (
	connectTimeout = 10 * time.Second
	// callTimeout bounds every call but a pull and the wait for an exit.
	callTimeout = 2 * time.Minute
)

// Engine is one agent's use of a container engine.
type Engine struct {
	api     *client.Client
	agentID string
	// prefix starts the names of this agent's containers and networks.
	prefix string
	// cgroupfs says that a cgroup parent is a plain folder, not a systemd slice.
	cgroupfs bool
	// These say whether the engine can apply a weight for CPU and a limit on processes.
	weighsCPU, limitsProcesses bool
	isPodman, isRootless       bool
	defaultRuntime             string
	canEnterNetworks           bool // of its containers
	reachesLayers              bool // see layer
	dataDir                    string

	// ids caches the id of the image that was last found for a digest and a platform. A digest may
	// stand for the images of several platforms, but the engine remembers only one of them for it.
	ids *lru.Cache[digestKey, string]
	// handovers caches what was found out about images for containers that run as their task's user.
	handovers    handoverCache
	lateRemovals lateRemovals

	mu    sync.Mutex
	pulls map[pullKey]*sharedPull
}

// Connect finds the engine at DOCKER_HOST, or else at Docker's or Podman's usual socket.
// Its error is written for users, who see it in model.NodeInfo.Lacks.
func Connect(ctx context.Context, agentID string) (*Engine, error) {
	if host := os.Getenv(client.EnvOverrideHost); host != "" {
		return connect(ctx, host, agentID)
	}
	sockets := []string{"/var/run/docker.sock", "/run/podman/podman.sock"}
	if dir := os.Getenv("XDG_RUNTIME_DIR"); dir != "" {
		sockets = append(sockets, filepath.Join(dir, "docker.sock"), filepath.Join(dir, "podman/podman.sock"))
	}
	return connectFirst(ctx, sockets, agentID)
}

func connectFirst(ctx context.Context, sockets []string, agentID string) (*Engine, error) {
	var reasons []string
	for _, socket := range sockets {
		if _, err := os.Stat(socket); errors.Is(err, os.ErrNotExist) {
			continue
		}
		engine, err := connect(ctx, "unix://"+socket, agentID)
		if err == nil {
			return engine, nil
		}
		reasons = append(reasons, err.Error())
	}
	if reasons == nil {
		return nil, fmt.Errorf("found neither Docker nor Podman: DOCKER_HOST is not set, and there is no %s", strings.Join(sockets, " or "))
	}
	return nil, errors.New(strings.Join(reasons, "; "))
}

func connect(ctx context.Context, host, agentID string) (*Engine, error) {
	api, err := client.New(client.WithTLSClientConfigFromEnv(), client.WithHost(host))
	if err != nil {
		return nil, fmt.Errorf("cannot use the container engine at %s: %w", host, err)
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	answer, err := api.Info(ctx, client.InfoOptions{})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot reach the container engine at %s: %w", host, err), api.Close())
	}
	version, err := api.ServerVersion(ctx, client.ServerVersionOptions{})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("ask the container engine at %s for its version: %w", host, err), api.Close())
	}
	isPodman := slices.ContainsFunc(version.Components, func(c system.ComponentVersion) bool { return c.Name == "Podman Engine" })
	digest := sha256.Sum256([]byte(agentID))
	ids, _ := lru.New[digestKey, string](1024) // It fails only for a size below 1.
	engine := &Engine{
		handovers:        newHandoverCache(),
		ids:              ids,
		api:              api,
		agentID:          agentID,
		prefix:           fmt.Sprintf("candor-%x-", digest[:5]),
		cgroupfs:         answer.Info.CgroupDriver == "cgroupfs",
		weighsCPU:        answer.Info.CPUShares,
		limitsProcesses:  answer.Info.PidsLimit,
		isPodman:         isPodman,
		isRootless:       slices.Contains(answer.Info.SecurityOptions, "name=rootless"),
		defaultRuntime:   answer.Info.DefaultRuntime,
		canEnterNetworks: canEnterNetworks(ctx, api),
		dataDir:          answer.Info.DockerRootDir,
		pulls:            map[pullKey]*sharedPull{},
	}
	engine.reachesLayers = engine.canEnterNetworks && hasPlainLayers(answer.Info)
	engine.lateRemovals = newLateRemovals(engine.removeContainer)
	return engine, nil
}

// DataDir is where the engine keeps images and containers' files.
func (e *Engine) DataDir() string { return e.dataDir }

// Ping reports whether the engine still answers.
func (e *Engine) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if _, err := e.api.Ping(ctx, client.PingOptions{}); err != nil {
		return fmt.Errorf("cannot reach the container engine at %s: %w", e.api.DaemonHost(), err)
	}
	return nil
}

// Close waits for the removals that are under way, and drops idle connections. It ends no container.
func (e *Engine) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	return errors.Join(e.lateRemovals.await(ctx), e.api.Close())
}

// uninterrupted returns a context for a call that creates or removes something. The engine would
// finish such a call even if it were cancelled, and might leave behind something that nobody knows of.
func uninterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
}

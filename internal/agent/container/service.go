package container

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"
	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/procs"
	"github.com/candor-batch/candor/internal/agent/volumes"
)

const loopback = "127.0.0.1"

// Service is a server on the node that a task's containers may call.
type Service interface {
	// Offer changes the variables of a container that reaches the node at an IP address, and returns the files to bind into it.
	Offer(host string, env map[string]string) ([]volumes.Folder, error)
	// Listen opens the service on the loopback address of the calling thread's network namespace.
	Listen() (stop func(), err error)
}

// offerService tells a container of the task's service, unless it is to have no network.
// It reports whether listenWithin has to follow the container's start.
func (t *Task) offerService(ctx context.Context, request client.ContainerCreateOptions, image imageDefaults, spec Spec) (needsListener bool) {
	mode := request.HostConfig.NetworkMode
	_, joinsOffline := t.offline.Load(mode.ConnectedContainer())
	if spec.Container.GetBlockExternalNetwork() || mode.IsNone() || mode.IsContainer() && joinsOffline {
		t.offline.Store(request.Name, true)
		return false
	}
	if t.config.Service == nil {
		return false
	}
	host, needsListener := t.engine.wayToNode(ctx, request)
	if host == "" {
		return false
	}
	env := map[string]string{}
	for _, entry := range slices.Concat(image.env, request.Config.Env) {
		if name, value, isSet := strings.Cut(entry, "="); isSet {
			env[name] = value
		} else {
			delete(env, name)
		}
	}
	before := maps.Clone(env)
	files, err := t.config.Service.Offer(host, env)
	if err != nil { // Most containers never call it.
		spec.note("gsutil and gcloud cannot reach Candor's buckets from this container: " + err.Error())
		return false
	}
	request.Config.Env = withChanges(request.Config.Env, before, env)
	for _, f := range files {
		request.HostConfig.Mounts = append(request.HostConfig.Mounts, mount.Mount{Type: mount.TypeBind, Source: f.Source, Target: f.MountPath, ReadOnly: true})
	}
	return needsListener
}

// withChanges makes in a list of variables the changes that have led from one environment to another.
func withChanges(list []string, before, after map[string]string) []string {
	for name := range before {
		if _, isKept := after[name]; !isKept {
			list = append(list, name) // The engine takes a name without a value as unset.
		}
	}
	for name, value := range after {
		if value != before[name] {
			list = append(list, name+"="+value)
		}
	}
	return lastOfEachName(list)
}

// wayToNode returns the address at which a container can call the node, or "" if there is none.
//
// A listener within the container's own network is best, because no firewall of the node stands in its way.
// Failing that, the node listens at its address on the engine's default bridge.
func (e *Engine) wayToNode(ctx context.Context, request client.ContainerCreateOptions) (host string, needsListener bool) {
	runtimeName := cmp.Or(request.HostConfig.Runtime, e.defaultRuntime)
	hasOwnKernel := strings.Contains(runtimeName, "runsc") || strings.Contains(runtimeName, "kata")
	switch {
	case request.HostConfig.NetworkMode.IsHost() && (e.isPodman || !e.isRootless): // Rootless Docker's host is a namespace of its own.
		return loopback, false
	case e.canEnterNetworks && !hasOwnKernel:
		return loopback, true
	case e.isRootless:
		return "", false
	}
	bridge, err := e.api.NetworkInspect(ctx, "bridge", client.NetworkInspectOptions{})
	if err != nil {
		return "", false
	}
	for _, config := range bridge.Network.IPAM.Config {
		if config.Gateway.Is4() {
			return config.Gateway.String(), false
		}
		if config.Subnet.Addr().Is4() { // Docker leaves out a gateway that is the subnet's first address.
			return config.Subnet.Masked().Addr().Next().String(), false
		}
	}
	return "", false
}

// canEnterNetworks reports whether this process sees the engine's containers, and may enter their network namespaces.
func canEnterNetworks(ctx context.Context, api *client.Client) bool {
	return seesEngine(ctx, api) && procs.InNetworkOf(os.Getpid(), func() error { return nil }) == nil
}

// seesEngine is false if the engine runs outside this process's PID namespace.
func seesEngine(ctx context.Context, api *client.Client) (sees bool) {
	conn, err := api.Dialer()(ctx)
	if err != nil {
		return false
	}
	defer conn.Close()
	socket, isUnix := conn.(*net.UnixConn)
	if !isUnix {
		return false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) { // It fails only for a closed socket.
		peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
		sees = err == nil && peer.Pid != 0
	})
	return sees
}

// listenWithin opens the service in the network of a container that has started. The caller holds t.mu.
func (t *Task) listenWithin(c *Container, spec Spec) {
	if c.PID == 0 { // It has ended already.
		return
	}
	err := procs.InNetworkOf(c.PID, func() error {
		stop, err := t.config.Service.Listen()
		if err == nil {
			t.listeners = append(t.listeners, stop)
		}
		return err
	})
	hasEnded := errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH)
	isShared := errors.Is(err, unix.EADDRINUSE) // It has joined the network of a container that has the service.
	if err != nil && !hasEnded && !isShared {
		spec.note("gsutil and gcloud cannot reach storage from this container: " + err.Error())
	}
}

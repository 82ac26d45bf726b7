// Package pod is what an agent does differently in a Kubernetes pod. It is
// internal to Candor.
//
// Kubernetes has mounted the volumes and given out the devices. Each image of the
// job runs as a sidecar whose only program is Serve, and the agent starts container
// runnables there. The containers share their network and their process list.
package pod

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/candor-batch/candor/internal/agent/devices"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/podproto"
)

// Pod is the pod that this agent is in.
type Pod struct {
	podproto.Config
	abandon context.CancelFunc // stops the agent

	mu     sync.Mutex
	images map[string]imageCommand
}

// Open waits until all sidecars run, so that the pod takes no task before it has its images.
// The sidecars end when this process does, and the returned context ends when any of them does.
func Open(ctx context.Context, config podproto.Config) (*Pod, context.Context, error) {
	ctx, abandon := context.WithCancel(ctx)
	for _, sidecar := range slices.Compact(slices.Sorted(maps.Values(config.Sidecars))) {
		conn, err := awaitSidecar(ctx, sidecar)
		if err != nil {
			abandon()
			return nil, nil, err
		}
		go func() {
			_, _ = io.Copy(io.Discard, conn) // This returns when the sidecar has ended.
			abandon()
		}()
	}
	return &Pod{Config: config, abandon: abandon, images: map[string]imageCommand{}}, ctx, nil
}

// Devices returns a stand-in for each device that Kubernetes has given the pod. Each id
// ends in the device's position within the pod.
func (p *Pod) Devices() (all []model.DeviceReport) {
	size := p.Size()
	for _, resource := range slices.Sorted(maps.Keys(size.Devices)) {
		for i := range size.Devices[resource] {
			all = append(all, model.DeviceReport{ID: fmt.Sprint(path.Base(resource), "-", i), Resource: resource, Healthy: true})
		}
	}
	return all
}

// DeviceEnv returns the variables that name a task's devices. If the pod runs several
// tasks, they also hide the other tasks' devices.
func (p *Pod) DeviceEnv(own []agentproto.Device) (env []string) {
	lists := map[string][]string{}
	for _, d := range own {
		lists["CANDOR_DEVICES"] = append(lists["CANDOR_DEVICES"], d.ID)
		if name := devices.VisibilityVariable(d.Resource); name != "" && p.Tasks > 1 {
			position := d.ID[strings.LastIndexByte(d.ID, '-')+1:]
			lists[name] = append(lists[name], position)
		}
	}
	for name, list := range lists {
		env = append(env, name+"="+strings.Join(list, ","))
	}
	return env
}

// ImageEnv returns the variables that this container has from its image and from
// Kubernetes, without the agent's own settings.
func ImageEnv() map[string]string {
	env := map[string]string{}
	for _, pair := range os.Environ() {
		if name, value, _ := strings.Cut(pair, "="); !strings.HasPrefix(name, "CANDOR_") {
			env[name] = value
		}
	}
	return env
}

// WriteHosts writes podproto.HostsFile, which all containers share. It does not rewrite a
// file that is already right, because another task may be reading it.
func (p *Pod) WriteHosts(text string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if current, _ := os.ReadFile(podproto.HostsFile); string(current) == text {
		return nil
	}
	return os.WriteFile(podproto.HostsFile, []byte(text), 0o644)
}

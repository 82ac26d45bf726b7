package container

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"

	"github.com/candor-batch/candor/internal/agent/devices"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/spec/runflags"
)

// request builds the engine's request to create a runnable's container. It modifies flags.
func (t *Task) request(spec Spec, flags *runflags.Options) (client.ContainerCreateOptions, error) {
	config := &flags.Config
	host := &flags.Host
	request := client.ContainerCreateOptions{Config: config, HostConfig: host, Platform: flags.Platform}
	if err := flags.CheckDetach(spec.IsBackground); err != nil {
		return request, err
	}

	config.Cmd = spec.Container.GetCommands()
	if entrypoint := spec.Container.GetEntrypoint(); entrypoint != "" {
		if config.Entrypoint != nil {
			spec.note("--entrypoint is not applied, because the container has an entrypoint")
		}
		config.Entrypoint = []string{entrypoint}
	}
	config.WorkingDir = cmp.Or(config.WorkingDir, t.config.WorkingDir)
	if config.User == "" && t.config.User != nil {
		config.User = t.config.User.String()
		for _, group := range t.config.User.Groups {
			host.GroupAdd = append(host.GroupAdd, fmt.Sprint(group))
		}
	}
	labels := t.labels()
	maps.Copy(labels, config.Labels)
	config.Labels = labels
	config.AttachStdout = true
	config.AttachStderr = true
	host.LogConfig.Type = "none" // A second copy of the output would fill the node's disk.
	t.applyLimits(host, spec)
	t.scopeNames(&request, flags.Name)

	if spec.Container.GetBlockExternalNetwork() {
		if host.NetworkMode != "" || len(host.PortBindings) > 0 || host.PublishAllPorts {
			return request, errors.New("blockExternalNetwork excludes --network and --publish in the options")
		}
		host.NetworkMode = container.NetworkMode(t.name)
		if flags.Name != "" {
			request.NetworkingConfig = &network.NetworkingConfig{
				EndpointsConfig: map[string]*network.EndpointSettings{t.name: {Aliases: []string{flags.Name}}},
			}
		}
	}

	own, err := chooseGPUs(t.config.Devices, flags.GPUs, spec)
	if err != nil {
		return request, fmt.Errorf("--gpus: %w", err)
	}
	access := devices.ForContainer(own, host.Privileged)
	config.Env = lastOfEachName(slices.Concat(spec.Env, config.Env, access.Env))
	grantDevices(host, access, flags.GPUs)
	if err := t.bindVolumes(host, spec.Container.GetVolumes(), access.Driver); err != nil {
		return request, err
	}
	moveHostsFileOutOfBinds(config, host)
	return request, nil
}

// scopeNames prefixes container names with the task's name. Tasks on one node can then use
// the same names, as they could if each had a VM of its own.
func (t *Task) scopeNames(request *client.ContainerCreateOptions, name string) {
	scoped := func(name string) string { return t.name + "." + name }
	mode := func(mode string) string {
		if name, ok := strings.CutPrefix(mode, "container:"); ok {
			return "container:" + scoped(name)
		}
		return mode
	}
	if name != "" {
		request.Name = scoped(name)
	}
	host := request.HostConfig
	host.NetworkMode = container.NetworkMode(mode(string(host.NetworkMode)))
	host.IpcMode = container.IpcMode(mode(string(host.IpcMode)))
	host.PidMode = container.PidMode(mode(string(host.PidMode)))
	for i, from := range host.VolumesFrom {
		host.VolumesFrom[i] = scoped(from)
	}
	for i, link := range host.Links {
		if !strings.Contains(link, ":") {
			link += ":" + link
		}
		host.Links[i] = scoped(link)
	}
}

// chooseGPUs leaves out those of the task's GPUs that --gpus does not ask for.
func chooseGPUs(own []agentproto.Device, want *runflags.GPUs, spec Spec) ([]agentproto.Device, error) {
	if want == nil {
		return own, nil
	}
	var gpus, chosen []agentproto.Device
	for _, d := range own {
		if devices.IsGPU(d.Resource) {
			gpus = append(gpus, d)
		} else {
			chosen = append(chosen, d)
		}
	}
	switch {
	case want.Count > len(gpus):
		return nil, fmt.Errorf("asks for %d, and the task has %d; ask for GPUs with accelerators or machineType", want.Count, len(gpus))
	case want.Count > 0:
		return append(chosen, gpus[:want.Count]...), nil
	case want.Devices == nil:
		if len(gpus) == 0 {
			spec.note("--gpus all gives this container no GPU, because its task has none; ask for some with accelerators or machineType")
		}
		return own, nil
	}
	before := len(chosen)
	for i, gpu := range gpus {
		byIndex := slices.Contains(want.Devices, strconv.Itoa(i))
		byUUID := strings.HasPrefix(gpu.ID, "GPU-") && slices.Contains(want.Devices, gpu.ID)
		if byIndex || byUUID {
			chosen = append(chosen, gpu)
		}
	}
	if len(chosen)-before != len(want.Devices) {
		return nil, fmt.Errorf("device=%s is not among the task's %d GPUs, which count from 0", strings.Join(want.Devices, ","), len(gpus))
	}
	return chosen, nil
}

func grantDevices(host *container.HostConfig, access devices.Access, want *runflags.GPUs) {
	if len(access.GPUs) > 0 {
		capabilities := []string{"gpu"}
		if want != nil {
			capabilities = append(capabilities, want.Capabilities...)
		}
		host.DeviceRequests = []container.DeviceRequest{{DeviceIDs: access.GPUs, Capabilities: [][]string{capabilities}}}
	}
	for _, file := range access.Files {
		if !slices.ContainsFunc(host.Devices, func(d container.DeviceMapping) bool { return d.PathInContainer == file }) {
			host.Devices = append(host.Devices, container.DeviceMapping{PathOnHost: file, PathInContainer: file, CgroupPermissions: "rwm"})
		}
	}
}

// lastOfEachName keeps only the last entry for each variable, and sorts the result.
func lastOfEachName(env []string) []string {
	byName := make(map[string]string, len(env))
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		byName[name] = entry
	}
	return slices.Sorted(maps.Values(byName))
}

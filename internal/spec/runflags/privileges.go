package runflags

import (
	"maps"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/mount"
)

// Privileges lists the flags by which a container could get past its user's
// rights on the node, or at another project's data.
func (o *Options) Privileges() []string {
	h := &o.Host
	ownNetwork := slices.Contains([]string{"", "default", "bridge", "none"}, string(h.NetworkMode)) || h.NetworkMode.IsContainer()
	used := map[string]bool{
		"--privileged":         h.Privileged,
		"--cap-add":            len(h.CapAdd) > 0,
		"--sysctl":             len(h.Sysctls) > 0,
		"--security-opt":       slices.ContainsFunc(h.SecurityOpt, weakensSecurity),
		"--user":               o.Config.User != "",
		"--group-add":          len(h.GroupAdd) > 0,
		"--device":             len(h.Devices) > 0,
		"--device-cgroup-rule": len(h.DeviceCgroupRules) > 0,
		"--runtime":            h.Runtime != "",
		"--annotation":         len(h.Annotations) > 0,
		"--volume-driver":      h.VolumeDriver != "",
		"--network":            !ownNetwork,
		"--pid":                h.PidMode.IsHost(),
		"--ipc":                h.IpcMode.IsHost(),
		"--uts":                h.UTSMode.IsHost(),
		"--userns":             h.UsernsMode.IsHost(),
		"--cgroupns":           h.CgroupnsMode.IsHost(),
		"--publish":            len(h.PortBindings) > 0, // It could take the port of one of the node's services.
		"--oom-score-adj":      h.OomScoreAdj < 0,
		"--oom-kill-disable":   h.OomKillDisable != nil && *h.OomKillDisable,
		"--mount":              slices.ContainsFunc(h.Mounts, isPrivilegedMount),
	}
	maps.DeleteFunc(used, func(_ string, isUsed bool) bool { return !isUsed })
	return slices.Sorted(maps.Keys(used))
}

func weakensSecurity(option string) bool {
	return option != "no-new-privileges" && option != "no-new-privileges:true"
}

func isPrivilegedMount(m mount.Mount) bool {
	choosesDriver := m.VolumeOptions != nil && m.VolumeOptions.DriverConfig != nil
	propagates := m.BindOptions != nil && m.BindOptions.Propagation != ""
	return choosesDriver || propagates
}

// Sources lists the paths and the named volumes that the flags mount.
func (o *Options) Sources() (sources []string) {
	for _, bind := range o.Host.Binds {
		if source, _, bound := strings.Cut(bind, ":"); bound {
			sources = append(sources, source)
		}
	}
	for _, m := range o.Host.Mounts {
		if m.Source != "" {
			sources = append(sources, m.Source)
		}
	}
	return sources
}

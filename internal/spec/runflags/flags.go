package runflags

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/docker/go-units"
	"github.com/moby/moby/api/types/container"
)

// A setter applies one flag's value.
type setter func(value string) error

var shorthands = map[string]string{
	"attach": "a", "cpu-shares": "c", "detach": "d", "env": "e", "hostname": "h", "interactive": "i",
	"label": "l", "memory": "m", "publish": "p", "publish-all": "P", "quiet": "q", "tty": "t",
	"user": "u", "volume": "v", "workdir": "w",
}

// valueFlags are the honoured flags that take a value.
func valueFlags(o *Options) map[string]setter {
	c := &o.Config
	h := &o.Host
	return map[string]setter{
		"entrypoint":  func(v string) error { c.Entrypoint = []string{v}; return nil },
		"env":         each(&c.Env, variable),
		"workdir":     one(&c.WorkingDir, absolute),
		"user":        one(&c.User, text),
		"group-add":   each(&h.GroupAdd, text),
		"name":        one(&o.Name, containerName),
		"label":       o.addLabel,
		"annotation":  pairs(&h.Annotations),
		"stop-signal": one(&c.StopSignal, text),
		"platform":    one(&o.Platform, platform),
		"pull":        one(&o.Pull, choice(PullMissing, PullAlways, PullNever)),
		"runtime":     one(&h.Runtime, text),
		"restart": func(v string) error {
			if v != "no" {
				return errors.New(`only "no" is supported: a task is run again by maxRetryCount`)
			}
			return nil
		},

		"volume":        each(&h.Binds, Volume),
		"mount":         each(&h.Mounts, mountSpec),
		"tmpfs":         o.addTmpfs,
		"volumes-from":  each(&h.VolumesFrom, text),
		"volume-driver": one(&h.VolumeDriver, text),
		"storage-opt":   pairs(&h.StorageOpt),

		"network":    o.setNetwork,
		"net":        o.setNetwork,
		"publish":    o.publish,
		"expose":     o.expose,
		"hostname":   one(&c.Hostname, text),
		"domainname": one(&c.Domainname, text),
		"add-host":   each(&h.ExtraHosts, extraHost),
		"link":       each(&h.Links, text),
		"dns":        each(&h.DNS, netip.ParseAddr),
		"dns-search": each(&h.DNSSearch, text),
		"dns-option": each(&h.DNSOptions, text),
		"dns-opt":    each(&h.DNSOptions, text),

		"gpus":               one(&o.GPUs, gpus),
		"device":             each(&h.Devices, device),
		"device-cgroup-rule": each(&h.DeviceCgroupRules, text),

		"cap-add":      each(&h.CapAdd, text),
		"cap-drop":     each(&h.CapDrop, text),
		"security-opt": o.addSecurityOpt,
		"sysctl":       pairs(&h.Sysctls),
		"ipc":          one(&h.IpcMode, mode[container.IpcMode]("host, private, shareable, none or container:NAME")),
		"pid":          one(&h.PidMode, mode[container.PidMode]("host or container:NAME")),
		"uts":          one(&h.UTSMode, mode[container.UTSMode]("host")),
		"userns":       one(&h.UsernsMode, mode[container.UsernsMode]("host")),
		"cgroupns":     one(&h.CgroupnsMode, mode[container.CgroupnsMode]("host or private")),

		"memory":             one(&h.Memory, size),
		"memory-reservation": one(&h.MemoryReservation, size),
		"memory-swap":        one(&h.MemorySwap, sizeOrUnlimited),
		"memory-swappiness":  one(&h.MemorySwappiness, pointer(integer[int64])),
		"shm-size":           one(&h.ShmSize, size),
		"cpus":               one(&h.NanoCPUs, nanoCPUs),
		"cpu-shares":         one(&h.CPUShares, integer[int64]),
		"cpu-period":         one(&h.CPUPeriod, integer[int64]),
		"cpu-quota":          one(&h.CPUQuota, integer[int64]),
		"cpuset-cpus":        one(&h.CpusetCpus, text),
		"cpuset-mems":        one(&h.CpusetMems, text),
		"pids-limit":         one(&h.PidsLimit, pointer(integer[int64])),
		"oom-score-adj":      one(&h.OomScoreAdj, integer[int]),
		"ulimit":             each(&h.Ulimits, units.ParseUlimit),
	}
}

// switchFlags are the honoured flags that stand alone, or take =true or =false.
func switchFlags(o *Options) map[string]setter {
	h := &o.Host
	always := one(new(bool), boolean) // These ask for what happens in any case.
	return map[string]setter{
		"privileged":       one(&h.Privileged, boolean),
		"read-only":        one(&h.ReadonlyRootfs, boolean),
		"publish-all":      one(&h.PublishAllPorts, boolean),
		"init":             one(&h.Init, pointer(boolean)),
		"oom-kill-disable": one(&h.OomKillDisable, pointer(boolean)),
		"detach":           one(&o.Detach, boolean),
		"tty":              one(&o.Config.Tty, boolean),
		"no-healthcheck":   one(&o.Config.Healthcheck, noHealthcheck),
		"interactive":      always,
		"quiet":            always,
		"sig-proxy":        only(true, "a task's signals always reach its containers"),
		"rm":               only(true, "no container outlives its task"),

		"disable-content-trust": only(true, "signatures of images are not checked"),
	}
}

// ignored are the flags of docker run for what Candor does in its own way: logs, health, stopping and
// a container's share of its node. A task does the same work without them, so they are only reported.
var ignored = []string{
	"attach", "detach-keys", "log-driver", "log-opt", "cgroup-parent", "stop-timeout", "isolation", "kernel-memory",
	"health-cmd", "health-interval", "health-retries", "health-timeout", "health-start-period", "health-start-interval",
	"blkio-weight", "blkio-weight-device", "device-read-bps", "device-read-iops", "device-write-bps", "device-write-iops",
	"cpu-rt-period", "cpu-rt-runtime",
}

const noAddress = "tasks share a node, so the engine chooses addresses and names"

// refused are the other flags of docker run, each with the reason. A task that counts on one would go wrong without it.
var refused = map[string]string{
	"env-file":       "put the variables in environment, or give them with -e",
	"label-file":     "give the labels with --label",
	"cidfile":        "the agent writes no file for a container; use --name to refer to it from another",
	"use-api-socket": "mount the engine's socket with -v",
	"help":           "it would not run the container",

	"ip": noAddress, "ip6": noAddress, "link-local-ip": noAddress, "mac-address": noAddress,
	"network-alias": noAddress, "net-alias": noAddress,
}

// one keeps a flag's last value.
func one[T any](target *T, parse func(string) (T, error)) setter {
	return func(value string) (err error) {
		*target, err = parse(value)
		return err
	}
}

// each keeps all of a flag's values.
func each[T any](target *[]T, parse func(string) (T, error)) setter {
	return func(value string) error {
		parsed, err := parse(value)
		*target = append(*target, parsed)
		return err
	}
}

func pairs(target *map[string]string) setter {
	return func(pair string) error {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return fmt.Errorf("%q is not KEY=VALUE", pair)
		}
		put(target, key, value)
		return nil
	}
}

func only(want bool, reason string) setter {
	return func(value string) error {
		got, err := boolean(value)
		if err == nil && got != want {
			return errors.New("cannot be " + strconv.FormatBool(got) + ": " + reason)
		}
		return err
	}
}

func put[M ~map[K]V, K comparable, V any](m *M, key K, value V) {
	if *m == nil {
		*m = M{}
	}
	(*m)[key] = value
}

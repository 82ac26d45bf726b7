package runflags

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/mount"
)

var volumeModes = []string{
	"ro", "rw", "z", "Z", "nocopy", "cached", "delegated", "consistent",
	"shared", "slave", "private", "rshared", "rslave", "rprivate",
}

// Volume checks a value of -v, or an entry of a container's volumes:
// [SOURCE:]TARGET[:MODES]. It returns it with its paths cleaned.
func Volume(s string) (string, error) {
	parts := strings.Split(strings.TrimSpace(s), ":")
	target := min(1, len(parts)-1)
	if len(parts) > 3 || !path.IsAbs(parts[target]) {
		return "", fmt.Errorf("%q is not SOURCE:/TARGET or SOURCE:/TARGET:ro", s)
	}
	parts[target] = path.Clean(parts[target])
	if path.IsAbs(parts[0]) {
		parts[0] = path.Clean(parts[0])
	} else if !namePattern.MatchString(parts[0]) {
		return "", fmt.Errorf("the source of %q is neither an absolute path nor a volume's name", s)
	}
	if len(parts) == 3 {
		for mode := range strings.SplitSeq(parts[2], ",") {
			if !slices.Contains(volumeModes, mode) {
				return "", fmt.Errorf("%q in %q is not a mode such as ro or rw", mode, s)
			}
		}
	}
	return strings.Join(parts, ":"), nil
}

func (o *Options) addTmpfs(s string) error {
	target, options, _ := strings.Cut(s, ":")
	target, err := absolute(target)
	put(&o.Host.Tmpfs, path.Clean(target), options)
	return err
}

func mountSpec(s string) (mount.Mount, error) {
	m := mount.Mount{Type: mount.TypeVolume}
	list, err := fields(s)
	if err != nil {
		return m, err
	}
	for _, field := range list {
		key, value, ok := strings.Cut(field, "=")
		if !ok {
			value = "true"
		}
		if err := setMountField(&m, strings.ToLower(key), value); err != nil {
			return m, fmt.Errorf("%s: %w", key, err)
		}
	}
	switch {
	case m.Target == "":
		return m, fmt.Errorf("%q has no target", s)
	case m.Type == mount.TypeBind && !path.IsAbs(m.Source):
		return m, fmt.Errorf("%q needs an absolute path as its source", s)
	case m.BindOptions != nil && m.Type != mount.TypeBind,
		m.VolumeOptions != nil && m.Type != mount.TypeVolume,
		m.TmpfsOptions != nil && m.Type != mount.TypeTmpfs:
		return m, fmt.Errorf("%q has options that type=%s does not take", s, m.Type)
	}
	m.Target = path.Clean(m.Target)
	return m, nil
}

func setMountField(m *mount.Mount, key, value string) (err error) {
	switch key {
	case "type":
		m.Type, err = choice(mount.TypeBind, mount.TypeVolume, mount.TypeTmpfs)(strings.ToLower(value))
	case "source", "src":
		m.Source = value
	case "target", "destination", "dst":
		m.Target, err = absolute(value)
	case "readonly", "ro":
		m.ReadOnly, err = boolean(value)
	case "consistency":
		m.Consistency = mount.Consistency(value)
	case "bind-propagation":
		ensure(&m.BindOptions).Propagation, err = choice(mount.Propagations...)(value)
	case "bind-nonrecursive":
		ensure(&m.BindOptions).NonRecursive, err = boolean(value)
	case "volume-nocopy":
		ensure(&m.VolumeOptions).NoCopy, err = boolean(value)
	case "volume-driver":
		ensure(&ensure(&m.VolumeOptions).DriverConfig).Name = value
	case "volume-opt":
		err = pairs(&ensure(&ensure(&m.VolumeOptions).DriverConfig).Options)(value)
	case "tmpfs-size":
		ensure(&m.TmpfsOptions).SizeBytes, err = size(value)
	case "tmpfs-mode":
		var bits uint64
		bits, err = strconv.ParseUint(value, 8, 12)
		ensure(&m.TmpfsOptions).Mode = os.FileMode(bits)
	default:
		err = errors.New("not a supported key")
	}
	return err
}

func ensure[T any](p **T) *T {
	if *p == nil {
		*p = new(T)
	}
	return *p
}

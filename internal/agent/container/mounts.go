package container

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
)

// bind is a path of the node in a request to create a container, whichever of the API's two forms names it.
type bind struct {
	source, target string
	propagates     bool // mounts that are made later pass between the node and the container
	setSource      func(string)
}

// bindsOf lists the binds of a request.
func bindsOf(host *container.HostConfig) (binds []bind) {
	for i, entry := range host.Binds {
		source, rest, hasSource := strings.Cut(entry, ":")
		if !hasSource || !filepath.IsAbs(source) {
			continue
		}
		target, modes, _ := strings.Cut(rest, ":")
		binds = append(binds, bind{
			source:     source,
			target:     filepath.Clean(target),
			propagates: namesPropagation(modes),
			setSource:  func(path string) { host.Binds[i] = path + ":" + rest },
		})
	}
	for i, m := range host.Mounts {
		if m.Type != mount.TypeBind {
			continue
		}
		binds = append(binds, bind{
			source:     m.Source,
			target:     filepath.Clean(m.Target),
			propagates: m.BindOptions != nil && namesPropagation(string(m.BindOptions.Propagation)),
			setSource:  func(path string) { host.Mounts[i].Source = path },
		})
	}
	return binds
}

func namesPropagation(modes string) bool {
	return strings.Contains(modes, "shared") || strings.Contains(modes, "slave")
}

func (b bind) isFolder() bool {
	info, err := os.Stat(b.source)
	return err == nil && info.IsDir()
}

// targetsOf lists the paths in a container at which a request mounts anything.
func targetsOf(host *container.HostConfig) []string {
	targets := slices.Collect(maps.Keys(host.Tmpfs))
	for _, m := range host.Mounts {
		targets = append(targets, m.Target)
	}
	for _, entry := range host.Binds {
		parts := strings.Split(entry, ":")
		targets = append(targets, parts[min(1, len(parts)-1)])
	}
	for i, target := range targets {
		targets[i] = filepath.Clean(target)
	}
	return targets
}

// makeMountPoints prepares an empty folder, which is to be bound at target, for the binds that
// lie within it. The engine could not make their mount points if the folder is read-only.
func makeMountPoints(folder, target string, binds []bind) error {
	for _, inner := range binds {
		if inner.target == target || !isWithin(target, inner.target) {
			continue
		}
		point := filepath.Join(folder, strings.TrimPrefix(inner.target, target))
		if inner.isFolder() {
			if err := os.MkdirAll(point, 0o755); err != nil {
				return err
			}
			continue
		}
		if err := os.MkdirAll(filepath.Dir(point), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(point, nil, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// isWithin reports whether path is dir or lies below it.
func isWithin(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

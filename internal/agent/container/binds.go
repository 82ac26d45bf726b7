package container

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"

	"github.com/candor-batch/candor/internal/agent/volumes"
	"github.com/candor-batch/candor/internal/spec/runflags"
)

// binder turns sources, which users write as a script would see them, into the
// node's folders.
type binder struct {
	task    *Task
	volumes []volumes.Folder
	host    *container.HostConfig
	// implied are added where the user has put nothing else.
	implied []volumes.Folder
}

func (t *Task) bindVolumes(host *container.HostConfig, entries, driver []string) error {
	b := &binder{task: t, volumes: t.config.Volumes, host: host}
	binds, mounts := slices.Concat(entries, host.Binds), host.Mounts
	host.Binds, host.Mounts = nil, nil
	for _, entry := range binds {
		if err := b.addBind(entry); err != nil {
			return fmt.Errorf("bind %s: %w", entry, err)
		}
	}
	for _, m := range mounts {
		if err := b.addMount(m); err != nil {
			return fmt.Errorf("bind %s: %w", m.Source, err)
		}
	}
	if len(entries) == 0 {
		if err := b.imply("/", "/", false); err != nil {
			return err
		}
	}
	b.implied = append(b.implied, t.config.Extra...)
	for _, path := range driver {
		b.implied = append(b.implied, volumes.Folder{Source: path, MountPath: path, ReadOnly: true})
	}
	for _, f := range b.implied {
		if !b.isTaken(f.MountPath) {
			host.Mounts = append(host.Mounts, mount.Mount{Type: mount.TypeBind, Source: f.Source, Target: f.MountPath, ReadOnly: f.ReadOnly})
		}
	}
	return nil
}

func (b *binder) addBind(entry string) error {
	entry, err := runflags.Volume(entry)
	if err != nil {
		return err
	}
	parts := strings.Split(entry, ":")
	if len(parts) > 1 && filepath.IsAbs(parts[0]) {
		var modes []string
		if len(parts) == 3 {
			modes = strings.Split(parts[2], ",")
		}
		source, readOnly, err := b.locate(parts[0], parts[1], slices.Contains(modes, "ro"))
		if err != nil || source == "" {
			return err
		}
		if strings.Contains(source, ":") { // Only a Mount can name it.
			b.implied = append(b.implied, volumes.Folder{Source: source, MountPath: parts[1], ReadOnly: readOnly})
			return nil
		}
		modes = slices.DeleteFunc(modes, func(mode string) bool { return mode == "ro" || mode == "rw" })
		access := "rw"
		if readOnly {
			access = "ro"
		}
		entry = source + ":" + parts[1] + ":" + strings.Join(append(modes, access), ",")
	}
	if !slices.Contains(b.host.Binds, entry) {
		b.host.Binds = append(b.host.Binds, entry)
	}
	return nil
}

func (b *binder) addMount(m mount.Mount) (err error) {
	if m.Type == mount.TypeBind {
		m.Source, m.ReadOnly, err = b.locate(filepath.Clean(m.Source), m.Target, m.ReadOnly)
		if err != nil || m.Source == "" {
			return err
		}
	}
	b.host.Mounts = append(b.host.Mounts, m)
	return nil
}

// locate finds the node's path for a source, and implies the volumes below it.
// The path is empty for a folder that exists only to hold those volumes.
func (b *binder) locate(source, target string, readOnly bool) (string, bool, error) {
	before := len(b.implied)
	if err := b.imply(source, target, readOnly); err != nil {
		return "", false, err
	}
	if volume, ok := volumes.Holding(b.volumes, source); ok {
		path, err := b.inVolume(volume, source)
		return path, readOnly || volume.ReadOnly, err
	}
	if _, err := os.Stat(source); errors.Is(err, os.ErrNotExist) && len(b.implied) > before {
		return "", false, nil
	}
	path, err := b.task.hostPath(source)
	if err != nil && len(b.implied) > before { // a parent that the task may not have still brings its volumes
		return "", false, nil
	}
	return path, readOnly, err
}

func (b *binder) inVolume(volume volumes.Folder, path string) (string, error) {
	path, err := volume.Locate(path)
	if err != nil || b.task.config.Confinement == nil {
		return path, err
	}
	return b.task.config.Pin(path)
}

// imply adds the volumes that lie below source, at their places below target.
func (b *binder) imply(source, target string, readOnly bool) error {
	for _, volume := range b.volumes {
		below, err := filepath.Rel(source, volume.MountPath)
		if err != nil || below == "." || !filepath.IsLocal(below) {
			continue
		}
		path, err := b.inVolume(volume, volume.MountPath)
		if err != nil {
			return err
		}
		b.implied = append(b.implied, volumes.Folder{Source: path, MountPath: filepath.Join(target, below), ReadOnly: readOnly || volume.ReadOnly})
	}
	return nil
}

func (b *binder) isTaken(target string) bool {
	_, isTmpfs := b.host.Tmpfs[target]
	return isTmpfs ||
		slices.ContainsFunc(b.host.Mounts, func(m mount.Mount) bool { return m.Target == target }) ||
		slices.ContainsFunc(b.host.Binds, func(bind string) bool {
			parts := strings.Split(bind, ":")
			return parts[min(1, len(parts)-1)] == target
		})
}

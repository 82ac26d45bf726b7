package container

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"
)

// layer is the writable layer of a container that has not started, as the upper folder of an overlay
// file system. Nothing has that mounted yet, so the kernel allows changes to it.
//
// Docker 20.10 starts a second copy of itself to unpack an archive into a container, which takes an
// eighth of a short task's time. Writing the same few entries here takes next to none.
type layer struct {
	upper  *os.Root
	lowers []string // the image's layers, the topmost first
}

// hasPlainLayers reports whether an engine keeps layers as overlay folders, with the ids that their containers see.
func hasPlainLayers(info system.Info) bool {
	mapsIDs := slices.Contains(info.SecurityOptions, "name=userns") || slices.Contains(info.SecurityOptions, "name=rootless")
	return info.Driver == "overlay2" && !mapsIDs
}

// writeToLayer puts entries with absolute names into a new container. After an error, the engine can still write them.
func (c containerFiles) writeToLayer(ctx context.Context, entries []archiveEntry) error {
	seen, err := c.api.ContainerInspect(ctx, c.id, client.ContainerInspectOptions{})
	if err != nil {
		return err
	}
	isVolume := func(m container.MountPoint) bool { return m.Type == mount.TypeVolume }
	if slices.ContainsFunc(seen.Container.Mounts, isVolume) {
		return errors.New("an entry may belong in one of the container's volumes")
	}
	driver := seen.Container.GraphDriver
	if driver == nil {
		return errors.New("the engine does not name the container's layers")
	}
	upper, err := os.OpenRoot(driver.Data["UpperDir"])
	if err != nil {
		return err
	}
	defer upper.Close()
	l := layer{upper: upper, lowers: strings.Split(driver.Data["LowerDir"], ":")}
	for _, entry := range entries {
		if err := l.add(entry); err != nil {
			return err
		}
	}
	return nil
}

// add takes an entry whose path leads through no link of the image.
func (l layer) add(entry archiveEntry) error {
	name := path.Join(".", entry.header.Name)
	if err := l.copyUp(path.Dir(name)); err != nil {
		return err
	}
	mode := entry.header.FileInfo().Mode()
	var err error
	if mode.IsDir() {
		err = l.upper.MkdirAll(name, 0o700)
	} else {
		err = l.upper.WriteFile(name, []byte(entry.content), 0o600)
	}
	if err != nil {
		return err
	}
	return l.setAccess(name, entry.header.Uid, entry.header.Gid, mode)
}

// copyUp gives the layer an empty folder with the owner and mode of the image's, as the kernel does before a write.
// The container still sees the image's files in it.
func (l layer) copyUp(folder string) error {
	if _, err := l.upper.Lstat(folder); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := l.copyUp(path.Dir(folder)); err != nil {
		return err
	}
	original := l.findInImage(folder)
	if original == nil || !original.IsDir() {
		return fmt.Errorf("the image has no folder /%s", folder)
	}
	if err := l.upper.Mkdir(folder, 0o700); err != nil {
		return err
	}
	owner := original.Sys().(*syscall.Stat_t)
	return l.setAccess(folder, int(owner.Uid), int(owner.Gid), original.Mode())
}

// findInImage returns nil if no layer of the image has the name.
func (l layer) findInImage(name string) fs.FileInfo {
	for _, lower := range l.lowers {
		if info, err := os.Lstat(filepath.Join(lower, name)); err == nil {
			return info
		}
	}
	return nil
}

func (l layer) setAccess(name string, uid, gid int, mode fs.FileMode) error {
	if err := l.upper.Chown(name, uid, gid); err != nil {
		return err
	}
	return l.upper.Chmod(name, mode)
}

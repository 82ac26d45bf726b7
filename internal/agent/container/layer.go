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
	"golang.org/x/sys/unix"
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

// hasPlainLayers reports whether an engine keeps layers as overlay folders, with the ids that their containers see
// and without labels of each container's own.
func hasPlainLayers(info system.Info) bool {
	mapsIDs := slices.Contains(info.SecurityOptions, "name=userns") || slices.Contains(info.SecurityOptions, "name=rootless")
	labelsFiles := slices.Contains(info.SecurityOptions, "name=selinux")
	return info.Driver == "overlay2" && !mapsIDs && !labelsFiles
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
		err = l.makeFolder(name)
	} else {
		err = l.upper.WriteFile(name, []byte(entry.content), 0o600)
	}
	if err != nil {
		return err
	}
	return l.setAccess(name, entry.header.Uid, entry.header.Gid, mode)
}

// makeFolder makes a folder, which the image may have too.
func (l layer) makeFolder(name string) error {
	if _, err := l.findInImage(name); err != nil {
		return err
	}
	return l.upper.MkdirAll(name, 0o700)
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
	merged, err := l.findInImage(folder)
	if err != nil {
		return err
	}
	if len(merged) == 0 {
		return fmt.Errorf("the image has no folder /%s", folder)
	}
	original, err := os.Lstat(merged[0])
	if err != nil {
		return err
	}
	if err := l.upper.Mkdir(folder, 0o700); err != nil {
		return err
	}
	owner := original.Sys().(*syscall.Stat_t)
	return l.setAccess(folder, int(owner.Uid), int(owner.Gid), original.Mode())
}

// findInImage returns the folders on the node that the kernel merges into a folder of the image, the topmost first.
// It takes one name at a time, because a link in a layer would lead to the node's own files.
func (l layer) findInImage(folder string) (merged []string, err error) {
	if folder == "." {
		return l.lowers, nil
	}
	parents, err := l.findInImage(path.Dir(folder))
	if err != nil {
		return nil, err
	}
	for _, parent := range parents {
		candidate := filepath.Join(parent, path.Base(folder))
		info, err := os.Lstat(candidate)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if !info.IsDir() { // A file, a link or the mark of a deletion hides the layers below.
			break
		}
		merged = append(merged, candidate)
		isOpaque, err := checkAttributes(candidate)
		if err != nil || isOpaque {
			return merged, err
		}
	}
	return merged, nil
}

// checkAttributes reports whether a folder of a layer hides those below it. It fails
// for an extended attribute that a new folder in its place would lack, such as an ACL.
func checkAttributes(folder string) (isOpaque bool, err error) {
	names := make([]byte, 1024) // A longer list is an error too.
	size, err := unix.Llistxattr(folder, names)
	if err != nil {
		return false, &fs.PathError{Op: "list the attributes of", Path: folder, Err: err}
	}
	for name := range strings.SplitSeq(string(names[:size]), "\x00") {
		switch name {
		case "trusted.overlay.opaque":
			isOpaque = true
		case "", "trusted.overlay.origin", "trusted.overlay.impure", "security.selinux": // These are the node's, not the image's.
		default:
			return false, fmt.Errorf("%s has the attribute %s", folder, name)
		}
	}
	return isOpaque, nil
}

func (l layer) setAccess(name string, uid, gid int, mode fs.FileMode) error {
	if err := l.upper.Chown(name, uid, gid); err != nil {
		return err
	}
	return l.upper.Chmod(name, mode)
}

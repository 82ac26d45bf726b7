package volumes

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/sharedfs"
)

// Share returns a path that shows a file or folder of the node as a bucket is shown to a user who is
// not root. The path must contain no links. The result lasts until the view is closed.
func (v *View) Share(path string, user sharedfs.User) (string, error) {
	mounter := v.node.buckets.mounter
	if mounter == nil {
		return "", errors.New("the node cannot mount FUSE file systems")
	}
	pinned, err := v.Pin(path)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(pinned)
	if err != nil {
		return "", err
	}
	switch {
	case info.IsDir():
		return mounter.Mount(v.dir, sharedfs.Folder{Path: pinned}, user)
	case !info.Mode().IsRegular(): // A socket or a pipe would lose its other end.
		return pinned, nil
	}
	point, err := mounter.Mount(v.dir, sharedfs.Folder{Path: filepath.Dir(pinned)}, user) // A pinned file is alone in its folder.
	return filepath.Join(point, filepath.Base(pinned)), err
}

// BindLater returns an empty folder, and a function that binds a folder of the node there.
// The bind lasts until the view is closed.
func (v *View) BindLater(folder string) (point string, bind func() error, err error) {
	if os.Geteuid() != 0 {
		return "", nil, errors.New("the agent is not root")
	}
	if v.dir == "" {
		v.dir, err = v.node.attemptDir()
		if err != nil {
			return "", nil, err
		}
	}
	point, err = os.MkdirTemp(v.dir, "late")
	if err != nil {
		return "", nil, err
	}
	bind = func() error {
		if err := unix.Mount(folder, point, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
			return &os.PathError{Op: "bind", Path: folder, Err: err}
		}
		return unix.Mount("", point, "", unix.MS_SLAVE|unix.MS_REC, "") // See Pin.
	}
	return point, bind, nil
}

// PinReadOnly is Pin for a path to which nothing may be written. It covers the mounts
// within the path too, which a container engine's read-only bind may leave writable.
func (v *View) PinReadOnly(path string) (string, error) {
	pinned, err := v.Pin(path)
	if err != nil {
		return "", err
	}
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(pinned))
	if err != nil {
		return "", err
	}
	for _, m := range mounts {
		if err := restrict(m.Mountpoint, unix.MS_RDONLY); err != nil {
			return "", &os.PathError{Op: "make read-only", Path: path, Err: err}
		}
	}
	return pinned, nil
}

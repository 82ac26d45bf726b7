package volumes

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// HideDevices gives the view a mount namespace of its own, in which some entries
// of /dev do not exist. It must come before any process starts in the view.
func (v *View) HideDevices(paths []string) error {
	if err := v.startThread(); err != nil {
		return err
	}
	if len(paths) == 0 {
		return nil
	}
	return v.thread.Do(func() error {
		if err := shadow("/dev"); err != nil {
			return fmt.Errorf("copy /dev: %w", err)
		}
		for _, path := range paths {
			if err := removeFromShadow(path); err != nil {
				return err
			}
		}
		return remakePTMX()
	})
}

func removeFromShadow(path string) error {
	// A link is a copy and not a mount. If any other entry stays mounted, removing it fails.
	_ = unix.Unmount(path, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
	if err := os.Remove(path); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// remakePTMX keeps terminals working. The kernel looks for pts beside ptmx, and finds nothing beside a bound file.
func remakePTMX() error {
	const path = "/dev/ptmx"
	var stat unix.Stat_t
	isDevice := unix.Lstat(path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFCHR
	if !isDevice {
		return nil
	}
	if err := removeFromShadow(path); err != nil {
		return err
	}
	if err := unix.Mknod(path, unix.S_IFCHR, int(stat.Rdev)); err != nil { //nolint:gosec // A device's number has 32 bits.
		return fmt.Errorf("make %s: %w", path, err)
	}
	return errors.Join(os.Chown(path, int(stat.Uid), int(stat.Gid)), os.Chmod(path, os.FileMode(stat.Mode).Perm()))
}

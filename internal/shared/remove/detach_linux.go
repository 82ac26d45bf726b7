package remove

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// TreeAndMounts is Tree for a folder that belonged to a task. It first detaches whatever
// is mounted inside, which leaves the mounted files as they are.
func TreeAndMounts(path string) error { return walker{unmount: detach}.removePath(path) }

func detach(parent *os.File, name string) error {
	fd, err := unix.Openat(int(parent.Fd()), name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("%w, and cannot be opened: %w", ErrMounted, err)
	}
	defer unix.Close(fd)
	point := fmt.Sprint("/proc/self/fd/", fd)
	// The mount is made a slave first. Otherwise, detaching a recursive bind mount
	// would also unmount what lies within the original.
	if err := unix.Mount("", point, "", unix.MS_SLAVE|unix.MS_REC, ""); err != nil {
		return fmt.Errorf("%w, and cannot be unmounted: %w", ErrMounted, err)
	}
	if err := unix.Unmount(point, unix.MNT_DETACH); err != nil {
		return fmt.Errorf("%w, and cannot be unmounted: %w", ErrMounted, err)
	}
	return nil
}

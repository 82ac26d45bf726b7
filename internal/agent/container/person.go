package container

import (
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// checkReach refuses a path below root to which the task's user has no way. A bind
// would skip the permissions of the folders between the two.
func (t *Task) checkReach(root, path string) error {
	if t.config.User == nil || t.config.User.AccessFiles == nil {
		return nil
	}
	below, err := filepath.Rel(root, path)
	if err != nil {
		return err
	}
	dir, err := unix.Open(root, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	err = t.config.User.AccessFiles(func() error { return unix.Fstatat(dir, below, new(unix.Stat_t), 0) })
	if err != nil {
		return fmt.Errorf("user %s cannot reach it: %w", t.config.User.Name, err)
	}
	return nil
}

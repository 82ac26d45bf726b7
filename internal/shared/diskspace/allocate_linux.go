package diskspace

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Allocate makes a file that takes up room without being written. It belongs to its folder's owner.
// On a file system that cannot do this, the error is errors.ErrUnsupported.
func Allocate(path string, bytes int64) error {
	var folder unix.Stat_t
	if err := unix.Stat(filepath.Dir(path), &folder); err != nil {
		return err
	}
	// The folder's owner may be another user, so nothing that is there already is opened.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Chown(int(folder.Uid), -1); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	if err := unix.Fallocate(int(file.Fd()), 0, 0, bytes); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

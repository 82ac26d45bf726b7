package volumes

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// shadow covers a folder with a tmpfs that has the same entries, each bound to
// the original. It runs on a view's thread.
func shadow(path string) error {
	original, err := os.Open(path)
	if err != nil {
		return err
	}
	defer original.Close()
	entries, err := original.ReadDir(-1)
	if err != nil {
		return err
	}
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return err
	}
	options := fmt.Sprintf("mode=%o,uid=%d,gid=%d", stat.Mode&0o7777, stat.Uid, stat.Gid)
	if err := unix.Mount("candor", path, "tmpfs", 0, options); err != nil {
		return fmt.Errorf("mount a tmpfs: %w", err)
	}

	cover := path
	if path == "/" {
		cover = "/.." // The path "/" still leads to the old root. Only a step such as ".." enters a mount on top of it.
	}
	for _, entry := range entries {
		err := mirror(filepath.Join(pathOf(original), entry.Name()), cover+"/"+entry.Name(), entry.Type())
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return fmt.Errorf("bind %s: %w", entry.Name(), err)
		}
	}
	if path != "/" {
		return nil
	}
	if err := unix.Chroot(cover); err != nil {
		return fmt.Errorf("change root: %w", err)
	}
	return unix.Chdir("/")
}

// mirror makes an entry of the original folder appear in its shadow.
func mirror(from, to string, kind os.FileMode) (err error) {
	switch kind {
	case os.ModeSymlink:
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	case os.ModeDir:
		err = os.Mkdir(to, 0o755)
	default:
		err = os.WriteFile(to, nil, 0o600)
	}
	if err != nil {
		return err
	}
	return unix.Mount(from, to, "", unix.MS_BIND|unix.MS_REC, "")
}

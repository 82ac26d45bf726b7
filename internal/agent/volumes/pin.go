package volumes

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Pin binds a path, which must contain no links, to a new path in the agent's own folder. The
// new path leads to the same file until the view is closed. Without it, a task could swap in a
// link between the agent's check of a path and the container engine's use of it.
func (v *View) Pin(path string) (string, error) {
	file, err := os.OpenFile(path, unix.O_PATH, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if err := checkOpenedAt(file, path); err != nil {
		return "", err
	}
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	if v.dir == "" {
		v.dir, err = v.node.attemptDir()
		if err != nil {
			return "", err
		}
	}
	point, err := os.MkdirTemp(v.dir, "pin")
	if err != nil {
		return "", err
	}
	if !info.IsDir() {
		point = filepath.Join(point, "file")
		if err := os.WriteFile(point, nil, 0o600); err != nil {
			return "", err
		}
	}
	if err := unix.Mount(pathOf(file), point, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return "", err
	}
	// Unless the new mount is a slave, unmounting it would also unmount what lies within the original.
	if err := unix.Mount("", point, "", unix.MS_SLAVE|unix.MS_REC, ""); err != nil {
		return "", err
	}
	return point, nil
}

// checkOpenedAt fails if opening path has followed a link to somewhere else.
func checkOpenedAt(file *os.File, path string) error {
	opened, err := os.Readlink(pathOf(file))
	if err != nil || opened != path {
		return errors.Join(fmt.Errorf("%s was replaced by a symlink", path), err)
	}
	return nil
}

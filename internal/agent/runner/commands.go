package runner

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/candor-batch/candor/internal/shared/remove"
	"github.com/candor-batch/candor/internal/shared/slurmnames"
)

// commands is a folder in which this program goes by the names of Slurm's commands.
func (w *Workspaces) commands(user *User) (_ string, err error) {
	w.linking.Lock()
	defer w.linking.Unlock()
	shared := user.credential != nil
	if _, err := os.Stat(filepath.Join(w.linked[shared], "candor")); err == nil && w.linked[shared] != "" { // /tmp may have been tidied
		return w.linked[shared], nil
	}
	parent, place := w.dir, os.Symlink
	if shared { // where the program lies may be closed to other users
		parent, place = "", copyProgram
	}
	dir, err := os.MkdirTemp(parent, w.prefix)
	if err != nil {
		return "", err
	}
	program, err := os.Executable()
	if err = errors.Join(err, os.Chmod(dir, 0o755)); err == nil {
		err = place(program, filepath.Join(dir, "candor"))
	}
	for _, name := range slurmnames.All {
		err = errors.Join(err, os.Symlink("candor", filepath.Join(dir, name)))
	}
	if err != nil {
		return "", errors.Join(err, remove.Tree(dir))
	}
	w.linked[shared] = dir
	return dir, nil
}

func copyProgram(_, to string) error {
	program, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer program.Close()
	// A process that is forked meanwhile would keep the copy open, and so unfit to run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	copied, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, program)
	return errors.Join(err, copied.Chmod(0o755), copied.Close())
}

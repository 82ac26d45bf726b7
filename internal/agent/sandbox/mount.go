package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// mountLayers runs on the sandbox's thread, before any of the job's processes exists.
func mountLayers(layers []layer) error {
	// All sources are opened first, because the layers hide them.
	sources := make([]*os.File, len(layers))
	for i, l := range layers {
		if l.source == "" {
			continue
		}
		source, err := openWithoutLinks(l.source)
		if l.kind == bindIfThere && isUnreachable(err) {
			continue
		}
		if err != nil {
			return err
		}
		defer source.Close()
		sources[i] = source
	}
	for i, l := range layers {
		if err := l.mount(sources[i]); err != nil {
			return fmt.Errorf("mount on %s: %w", l.path, err)
		}
	}
	return nil
}

func (l layer) mount(source *os.File) error {
	const harmless = unix.MS_NOSUID | unix.MS_NODEV
	switch l.kind {
	case newProc:
		return unix.Mount("proc", l.path, "proc", harmless|unix.MS_NOEXEC, hideProcesses)
	case newShm:
		return unix.Mount("shm", l.path, "tmpfs", harmless, "mode=1777")
	case hideBucket, hidePrivate:
		// The cover cannot be listed, so that a job fails rather than take a bucket for empty.
		err := unix.Mount("candor", l.path, "tmpfs", harmless, "mode=711")
		if isUnreachable(err) {
			return nil
		}
		return err
	default:
		if source == nil {
			return nil
		}
		return bindAt(source, l.path)
	}
}

// isUnreachable reports whether an error means that a path leads nowhere, for the job too.
func isUnreachable(err error) bool {
	errno, _ := errors.AsType[unix.Errno](err)
	return slices.Contains([]unix.Errno{unix.ENOENT, unix.ENOTDIR, unix.ELOOP, unix.ESTALE, unix.ENOTCONN}, errno)
}

// openWithoutLinks opens a path, which may itself be a link. It fails if a folder on the way is one.
func openWithoutLinks(path string) (*os.File, error) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	file := os.NewFile(uintptr(fd), path)
	opened, err := os.Readlink(pathOf(file))
	if err == nil && opened != path {
		err = &os.PathError{Op: "open", Path: path, Err: unix.ELOOP}
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// bindAt makes an open file or folder appear at a path. What is missing of that path
// lies in an earlier layer, so making it does not touch the node's files.
func bindAt(source *os.File, path string) error {
	info, err := source.Stat()
	if err != nil {
		return err
	}
	if _, err := os.Lstat(path); errors.Is(err, os.ErrNotExist) {
		if err := makeStandIn(source, info.Mode(), path); err != nil {
			return err
		}
	}
	if info.Mode().Type() == os.ModeSymlink {
		return nil
	}
	return unix.Mount(pathOf(source), path, "", unix.MS_BIND|unix.MS_REC, "")
}

// makeStandIn makes an empty folder or file to mount on, or a copy of a link.
func makeStandIn(source *os.File, mode os.FileMode, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o711); err != nil {
		return err
	}
	switch mode.Type() {
	case os.ModeDir:
		return os.Mkdir(path, 0o711)
	case os.ModeSymlink:
		target := make([]byte, unix.PathMax)
		length, err := unix.Readlinkat(int(source.Fd()), "", target)
		if err != nil {
			return err
		}
		return os.Symlink(string(target[:length]), path)
	default:
		return os.WriteFile(path, nil, 0o600)
	}
}

// pathOf returns a path that leads to an open file, even if a mount has covered it.
func pathOf(file *os.File) string { return fmt.Sprint("/proc/self/fd/", file.Fd()) }

// hideProcesses has to be this word and not its number. Kernels before 5.8 would apply the
// number to the node's own /proc as well.
const hideProcesses = "hidepid=invisible"

// probeProc mounts a new /proc in the calling thread's namespace, and checks that it hides processes.
func probeProc() error {
	if err := (layer{path: "/proc", kind: newProc}).mount(nil); err != nil {
		return fmt.Errorf("cannot mount /proc with %s, which takes Linux 5.8: %w", hideProcesses, err)
	}
	mounts, err := os.ReadFile("/proc/thread-self/mounts")
	if err != nil {
		return err
	}
	if !strings.Contains(string(mounts), hideProcesses) {
		return fmt.Errorf("this kernel ignores %s, which takes Linux 5.8", hideProcesses)
	}
	return nil
}

package ports

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// openFiles lists what a process's descriptors lead to, as far as this process may know.
func openFiles(pid int) []string {
	folder := fmt.Sprintf("/proc/%d/fd", pid)
	targets, err := readLinks(folder)
	if !errors.Is(err, fs.ErrPermission) || os.Geteuid() != 0 {
		return targets
	}
	// In a pod or a container, root lacks CAP_SYS_PTRACE. It may still look as the process's own user.
	info, err := os.Stat(folder)
	if err != nil {
		return nil
	}
	owner := info.Sys().(*syscall.Stat_t)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer func() {
		_ = errors.Join(unix.Setfsuid(0), unix.Setfsgid(os.Getegid())) // Root can always switch back.
	}()
	if errors.Join(unix.Setfsgid(int(owner.Gid)), unix.Setfsuid(int(owner.Uid))) != nil {
		return nil
	}
	targets, _ = readLinks(folder)
	return targets
}

func readLinks(folder string) (targets []string, err error) {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		target, err := os.Readlink(folder + "/" + entry.Name())
		if errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
		targets = append(targets, target) // It is empty for a descriptor that has just been closed.
	}
	return targets, err
}

package procs

import (
	"fmt"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// IsWritingOver reports whether a member has a file open for writing, and not for appending.
func (g *Group) IsWritingOver(file os.FileInfo) bool {
	return slices.ContainsFunc(g.Members(), func(pid int) bool { return isWritingOver(pid, file) })
}

// isWritingOver is false for a process that has exited.
func isWritingOver(pid int, file os.FileInfo) bool {
	fs, err := procFS()
	if err != nil {
		return false
	}
	process, err := fs.Proc(pid)
	if err != nil {
		return false
	}
	descriptors, _ := process.FileDescriptors()
	return slices.ContainsFunc(descriptors, func(fd uintptr) bool {
		open, err := os.Stat(fmt.Sprintf("/proc/%d/fd/%d", pid, fd))
		if err != nil || !os.SameFile(open, file) {
			return false
		}
		info, err := process.FDInfo(fmt.Sprint(fd))
		if err != nil {
			return false
		}
		flags, _ := strconv.ParseInt(info.Flags, 8, 64) // The kernel wrote them.
		return flags&unix.O_ACCMODE != unix.O_RDONLY && flags&unix.O_APPEND == 0
	})
}

// Package diskspace says how much room a disk has left.
package diskspace

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// The room below which a disk counts as full.
const (
	minFreeBytes  = 1 << 20
	minFreeInodes = 16
)

// Disk is the size of a file system, and the room that it has for users other than root.
type Disk struct {
	Total, Free        int64 // bytes
	Inodes, FreeInodes int64 // both are 0 if the file system has no limit on them
}

// Measure looks at the disk that holds dir. It reports false if that does not tell its size.
func Measure(dir string) (Disk, bool) {
	var disk unix.Statfs_t
	if unix.Statfs(dir, &disk) != nil || disk.Blocks == 0 {
		return Disk{}, false
	}
	blockSize := uint64(disk.Bsize)
	return Disk{
		Total:      int64(disk.Blocks * blockSize),
		Free:       int64(disk.Bavail * blockSize),
		Inodes:     int64(disk.Files),
		FreeInodes: int64(disk.Ffree),
	}, true
}

// Lack says in what way a disk is full, as the end of a sentence about it. It returns "" if there is room.
func (d Disk) Lack() string {
	// Some file systems count neither, and give totals of 0.
	switch {
	case d.Total > 0 && d.Free < minFreeBytes:
		return "is full"
	case d.Inodes > 0 && d.FreeInodes < minFreeInodes:
		return "is full: it has no inodes left"
	}
	return ""
}

// IsReadOnly reports whether dir is mounted read-only. Such a disk is often an image, which is always full.
func IsReadOnly(dir string) bool {
	var disk unix.Statfs_t
	return unix.Statfs(dir, &disk) == nil && disk.Flags&unix.ST_RDONLY != 0
}

// Fault says that the disk which holds dir is full, or nothing.
func Fault(dir string) string {
	disk, _ := Measure(dir)
	if disk.Lack() == "" || IsReadOnly(dir) {
		return ""
	}
	return fmt.Sprintf("the disk that holds %s %s", dir, disk.Lack())
}

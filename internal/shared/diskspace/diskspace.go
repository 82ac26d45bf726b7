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

// Disk is the size of a file system, and the room that it has for users other than root, in bytes.
type Disk struct{ Total, Free int64 }

// Measure looks at the disk that holds dir. It reports false if that does not tell its size.
func Measure(dir string) (Disk, bool) {
	var disk unix.Statfs_t
	if unix.Statfs(dir, &disk) != nil || disk.Blocks == 0 {
		return Disk{}, false
	}
	blockSize := uint64(disk.Bsize)
	return Disk{Total: int64(disk.Blocks * blockSize), Free: int64(disk.Bavail * blockSize)}, true
}

// Fault says that the disk which holds dir is full, or nothing.
func Fault(dir string) string {
	var disk unix.Statfs_t
	if unix.Statfs(dir, &disk) != nil || disk.Flags&unix.ST_RDONLY != 0 { // A read-only image is always full.
		return ""
	}
	// Some file systems count neither, and give totals of 0.
	switch {
	case disk.Blocks > 0 && disk.Bavail*uint64(disk.Bsize) < minFreeBytes:
		return fmt.Sprintf("the disk that holds %s is full", dir)
	case disk.Files > 0 && disk.Ffree < minFreeInodes:
		return fmt.Sprintf("the disk that holds %s is full: it has no inodes left", dir)
	}
	return ""
}

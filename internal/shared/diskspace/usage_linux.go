package diskspace

import (
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// maxDepth bounds the folders that a Counter has open at once. It does not count what lies deeper.
const maxDepth = 128

// blockBytes is the unit in which stat counts blocks.
const blockBytes = 512

// Usage is the room that some files take.
type Usage struct{ Bytes, Inodes int64 }

// Device returns the number of the file system that holds a path.
func Device(path string) (uint64, error) {
	var stat unix.Stat_t
	err := unix.Stat(path, &stat)
	return stat.Dev, err
}

// Counter adds up the room that files take on one file system. It skips what it
// cannot read, since the files may change while it counts.
type Counter struct {
	Device uint64
	Usage
	// Recent is the part of Usage in files that have changed at or after Since.
	Since  time.Time
	Recent Usage
	// Visit, if set, is called with the inode of each file that is counted.
	Visit func(inode uint64)

	deleted map[uint64]bool // by inode
}

// AddTree counts a folder and all within it. It follows no link and enters no mount.
func (c *Counter) AddTree(ctx context.Context, dir string) {
	if device, err := Device(dir); err == nil && device == c.Device {
		c.addFolder(ctx, unix.AT_FDCWD, dir, 0)
	}
}

func (c *Counter) addFolder(ctx context.Context, parent int, name string, depth int) {
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	folder := os.NewFile(uintptr(fd), name)
	defer folder.Close()
	for ctx.Err() == nil {
		names, err := folder.Readdirnames(1024)
		if err != nil {
			return
		}
		for _, entry := range names {
			isFolder := c.addEntry(fd, entry)
			if isFolder && depth < maxDepth {
				c.addFolder(ctx, fd, entry, depth+1)
			}
		}
	}
}

// addEntry counts one entry of a folder, and reports whether it is a folder to enter.
func (c *Counter) addEntry(folder int, name string) (isFolder bool) {
	stat, ok := c.stat(folder, name, unix.AT_SYMLINK_NOFOLLOW)
	if !ok || stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
		return false
	}
	isFolder = stat.Mode&unix.S_IFMT == unix.S_IFDIR
	if !isFolder && stat.Nlink > 1 { // Each of a file's names stands for a share of it.
		c.add(&stat, Usage{Bytes: bytesOf(&stat) / int64(stat.Nlink)})
		return false
	}
	c.add(&stat, Usage{Bytes: bytesOf(&stat), Inodes: 1})
	return isFolder
}

func (c *Counter) add(stat *unix.Statx_t, usage Usage) {
	c.Bytes += usage.Bytes
	c.Inodes += usage.Inodes
	changedAt := time.Unix(stat.Ctime.Sec, int64(stat.Ctime.Nsec))
	if !changedAt.Before(c.Since) {
		c.Recent.Bytes += usage.Bytes
		c.Recent.Inodes += usage.Inodes
	}
	if c.Visit != nil {
		c.Visit(stat.Ino)
	}
}

func bytesOf(stat *unix.Statx_t) int64 {
	return int64(stat.Blocks) * blockBytes //nolint:gosec // No file is that large.
}

// AddDeleted counts the files that a process holds open although they have no name any more.
func (c *Counter) AddDeleted(pid int) {
	dir := fmt.Sprint("/proc/", pid, "/fd/")
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		stat, ok := c.stat(unix.AT_FDCWD, dir+entry.Name(), 0)
		if !ok || stat.Nlink > 0 || c.deleted[stat.Ino] {
			continue
		}
		if c.deleted == nil {
			c.deleted = map[uint64]bool{}
		}
		c.deleted[stat.Ino] = true
		c.add(&stat, Usage{Bytes: bytesOf(&stat), Inodes: 1})
	}
}

// stat describes a file if it is on the Counter's device.
func (c *Counter) stat(folder int, name string, flags int) (stat unix.Statx_t, ok bool) {
	stat, err := cachedStat(folder, name, flags)
	return stat, err == nil && deviceOf(&stat) == c.Device
}

// cachedStat describes a file without waiting for a network file system.
func cachedStat(folder int, name string, flags int) (stat unix.Statx_t, err error) {
	err = unix.Statx(folder, name, flags|unix.AT_STATX_DONT_SYNC|unix.AT_NO_AUTOMOUNT, unix.STATX_BASIC_STATS, &stat)
	return stat, err
}

func deviceOf(stat *unix.Statx_t) uint64 { return unix.Mkdev(stat.Dev_major, stat.Dev_minor) }

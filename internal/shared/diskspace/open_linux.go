package diskspace

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// OpenFile is a regular file that a process has open.
type OpenFile struct {
	Device, Inode uint64
	Name          string // without its folder
	Bytes         int64
}

// OpenForWriting lists the regular files to which a process can write through its descriptors.
func OpenForWriting(pid int) []OpenFile {
	var files []OpenFile
	dir := fmt.Sprint("/proc/", pid, "/fd/")
	entries, _ := os.ReadDir(dir) // The process may have exited.
	for _, entry := range entries {
		path := dir + entry.Name()
		link, err := os.Lstat(path)
		if err != nil || link.Mode()&unix.S_IWUSR == 0 { // The link's mode tells how the file was opened.
			continue
		}
		stat, err := cachedStat(unix.AT_FDCWD, path, 0)
		if err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
			continue
		}
		target, _ := os.Readlink(path)
		files = append(files, OpenFile{Device: deviceOf(&stat), Inode: stat.Ino, Name: filepath.Base(target), Bytes: bytesOf(&stat)})
	}
	return files
}

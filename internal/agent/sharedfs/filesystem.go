package sharedfs

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sys/unix"
)

const (
	maxRequestBytes = 128 << 10
	// cacheTimeout is how long the kernel trusts the name of a folder, and the size and times of an
	// open file. It looks up a file's name at each use, so whoever opens a file sees its latest state.
	cacheTimeout = time.Second
	// maxRemembered bounds each table of things that a mount keeps in memory only.
	maxRemembered = 1 << 14
)

// filesystem is the helper's state for one mount.
type filesystem struct {
	root       int // the real folder, opened with O_PATH
	rootDevice uint64
	user       User
	// isLocal says that the folder is on one of the node's own disks.
	isLocal bool
	// alias is a further path of the folder on the node, which absolute links may use. It may be "".
	alias string

	// modes holds the modes that tasks have asked for, where they differ from the real ones.
	modes *lru.Cache[fs.StableAttr, shownMode]
	// created holds the files that tasks have made on storage that cannot keep createdAttribute.
	created *lru.Cache[fs.StableAttr, struct{}]
	// retrying holds the threads that have been told that a file was replaced, each with the lookups that its retry may still take.
	retrying *lru.Cache[uint32, int]
	// named holds the time at which the kernel last learned each folder's name.
	named *lru.Cache[fs.StableAttr, time.Time]
	// warned holds the threads that have been told that a folder has moved.
	warned *lru.Cache[uint32, warning]
	locks  lockTable

	mu sync.Mutex
	// open leads to the files that are in use, even after they have been renamed or removed.
	open map[fs.StableAttr][]*os.File
}

// serveMount answers the kernel's requests until the mount is gone. It closes both descriptors.
func serveMount(device, root int, request mountRequest) error {
	defer unix.Close(root)
	stat, err := statOf(root)
	if err != nil {
		return errors.Join(err, unix.Close(device))
	}
	f := &filesystem{
		root:       root,
		rootDevice: deviceOf(stat),
		user:       request.User,
		isLocal:    isOnLocalStorage(root),
		alias:      request.Alias,
		named:      newTable[fs.StableAttr, time.Time](),
		warned:     newTable[uint32, warning](),
		modes:      newTable[fs.StableAttr, shownMode](),
		created:    newTable[fs.StableAttr, struct{}](),
		retrying:   newTable[uint32, int](),
		locks:      lockTable{files: map[lockKey]*lockFile{}},
		open:       map[fs.StableAttr][]*os.File{},
	}
	calls := &kernelCalls{filesystem: f}
	options := &fs.Options{
		ServerCallbacks: calls,
		RootStableAttr:  new(f.idOf(stat)),
		NullPermissions: true,
		MountOptions: fuse.MountOptions{
			MaxWrite:    maxRequestBytes,
			EnableLocks: true,
			// The umask is left out of asked modes. That of a confined task is 077, which would close every result.
			ExtraCapabilities: fuse.CAP_DONT_MASK,
			// Extended attributes hold ACLs and file capabilities, which a task must not set with root's rights.
			DisableXAttrs: true,
			// The kernel keeps no file's name, so it has no use for a listing with attributes.
			DisableReadDirPlus: true,
			DisableSplice:      true, // Its pipes would use up descriptors.
		},
	}
	requests := withKernelCalls{unlockOnClose{fs.NewNodeFS(&node{filesystem: f}, options)}, calls}
	server, err := fuse.NewServer(requests, fmt.Sprint("/dev/fd/", device), &options.MountOptions)
	if err != nil {
		return err
	}
	server.Serve()
	return nil
}

func newTable[K comparable, V any]() *lru.Cache[K, V] {
	table, _ := lru.New[K, V](maxRemembered) // It fails only for a size below 1.
	return table
}

// idOf identifies a real file. The time of its birth tells it from an earlier file with the same inode number.
func (f *filesystem) idOf(stat *unix.Statx_t) fs.StableAttr {
	// Inode numbers repeat among the file systems that are mounted within the folder.
	otherDevice := deviceOf(stat) ^ f.rootDevice
	id := fs.StableAttr{Mode: typeOf(stat), Ino: stat.Ino ^ otherDevice<<32, Gen: otherDevice}
	if f.isLocal && otherDevice == 0 { // On overlayfs and file servers, that time can change.
		id.Gen = uint64(timeOf(stat.Btime).UnixNano())
	}
	return id
}

// keepOpen notes a real file that is in use, and returns the function that closes it.
func (f *filesystem) keepOpen(id fs.StableAttr, realFile *os.File) (closeFile func() error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.open[id] = append(f.open[id], realFile)
	return func() error {
		f.forgetOpen(id, realFile)
		return realFile.Close()
	}
}

func (f *filesystem) forgetOpen(id fs.StableAttr, realFile *os.File) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.open[id] = slices.DeleteFunc(f.open[id], func(other *os.File) bool { return other == realFile })
	if len(f.open[id]) == 0 {
		delete(f.open, id)
	}
}

// duplicateOpen returns a new descriptor for a file, if that is in use.
func (f *filesystem) duplicateOpen(id fs.StableAttr) (fd int, ok bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.open[id]) == 0 {
		return -1, false
	}
	fd, err := unix.Dup(int(f.open[id][0].Fd()))
	return fd, err == nil
}

// isOnLocalStorage reports whether a file is on one of the usual file systems of a node's own disks.
func isOnLocalStorage(fd int) bool {
	const zfsMagic = 0x2fc12fc1
	var storage unix.Statfs_t
	if err := unix.Fstatfs(fd, &storage); err != nil {
		return false
	}
	switch storage.Type {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, zfsMagic:
		return true
	}
	return false
}

func statOf(fd int) (*unix.Statx_t, error) {
	stat := new(unix.Statx_t)
	return stat, unix.Statx(fd, "", unix.AT_EMPTY_PATH|unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BASIC_STATS|unix.STATX_BTIME, stat)
}

func typeOf(stat *unix.Statx_t) uint32 { return uint32(stat.Mode) & unix.S_IFMT }

func modeOf(stat *unix.Statx_t) uint32 { return uint32(stat.Mode) &^ unix.S_IFMT }

func deviceOf(stat *unix.Statx_t) uint64 { return unix.Mkdev(stat.Dev_major, stat.Dev_minor) }

func timeOf(stamp unix.StatxTimestamp) time.Time { return time.Unix(stamp.Sec, int64(stamp.Nsec)) }

// pathOf returns a path that leads to an open file itself, even if that is a symlink.
func pathOf(fd int) string { return fmt.Sprint("/proc/self/fd/", fd) }

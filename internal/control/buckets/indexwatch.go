package buckets

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// watcher is an inotify instance. It is used directly, because a list has to take in all events that
// the kernel has queued before it answers, which a library's channel cannot promise.
type watcher struct {
	fd      int
	events  *os.File // It wraps fd, so that a goroutine can wait for it.
	folders map[int32]*indexedFolder
	buffer  []byte
}

// watch is the inotify watch of one folder.
type watch struct {
	id  int32
	dir *folder
	// touched has the names that events have mentioned. The folder itself says what became of
	// them, since the events of an exchange of two names would leave one of them removed.
	touched map[string]struct{}
}

const (
	// maxTouched bounds the names that wait while their folder is still being read.
	maxTouched = 1 << 18
	// eventPause lets events gather. The kernel's queue holds 16,384 of them by default.
	eventPause = 20 * time.Millisecond

	zfsMagic = 0x2fc12fc1
)

// localFileSystems are those in which every change passes through this machine's kernel.
var localFileSystems = []uint32{
	unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC,
	unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic,
}

func isLocal(dir *folder) bool {
	var info unix.Statfs_t
	return unix.Fstatfs(dir.fd(), &info) == nil && slices.Contains(localFileSystems, uint32(info.Type))
}

// startWatcher reports false if the kernel refuses. Folders are then checked by their times. The caller holds the lock.
func (x *index) startWatcher() bool {
	if x.watcher != nil {
		return true
	}
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return false
	}
	x.watcher = &watcher{fd: fd, events: os.NewFile(uintptr(fd), "inotify"), folders: map[int32]*indexedFolder{}, buffer: make([]byte, 64<<10)}
	go x.follow(x.watcher)
	return true
}

// follow takes in events as they come, so that the kernel's queue does not overflow. It returns once the index is closed.
func (x *index) follow(w *watcher) {
	conn, err := w.events.SyscallConn()
	if err != nil {
		return
	}
	_ = conn.Read(func(uintptr) (done bool) { // Its only error is that the file has been closed.
		time.Sleep(eventPause)
		x.mu.Lock()
		defer x.mu.Unlock()
		x.catchUp()
		return false
	})
}

func (x *index) startWatching(cached *indexedFolder, dir *folder) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.folders[cached.id] != cached || !x.startWatcher() {
		return
	}
	own, err := dir.openFolder(".")
	if err != nil {
		return
	}
	const events = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE
	id, err := unix.InotifyAddWatch(x.watcher.fd, procPath(own.file), events)
	if err != nil {
		own.close()
		return
	}
	cached.watch = &watch{id: int32(id), dir: own, touched: map[string]struct{}{}}
	x.watcher.folders[int32(id)] = cached
}

// stopWatching needs the index's lock, like the functions below.
func (x *index) stopWatching(cached *indexedFolder) {
	if cached.watch == nil {
		return
	}
	_, _ = unix.InotifyRmWatch(x.watcher.fd, uint32(cached.watch.id)) // The kernel may have removed it.
	cached.watch.dir.close()
	delete(x.watcher.folders, cached.watch.id)
	cached.watch = nil
}

// catchUp applies every change that has been made to a watched folder so far.
func (x *index) catchUp() {
	if x.watcher == nil {
		return
	}
	x.readEvents()
	for _, cached := range x.watcher.folders {
		select {
		case <-cached.ready:
			x.applyTouched(cached)
		default:
		}
	}
	x.evict()
}

func (x *index) readEvents() {
	for {
		size, err := unix.Read(x.watcher.fd, x.watcher.buffer)
		if errors.Is(err, unix.EAGAIN) {
			return
		}
		if err != nil {
			x.forgetWatched()
			return
		}
		for events := x.watcher.buffer[:size]; len(events) > 0; {
			id := int32(binary.NativeEndian.Uint32(events))
			mask := binary.NativeEndian.Uint32(events[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
			x.hear(id, mask, string(bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00")))
			events = events[end:]
		}
	}
}

func (x *index) hear(id int32, mask uint32, name string) {
	cached := x.watcher.folders[id]
	switch {
	case mask&unix.IN_Q_OVERFLOW != 0:
		x.forgetWatched()
	case cached == nil:
	case mask&(unix.IN_IGNORED|unix.IN_UNMOUNT) != 0, len(cached.watch.touched) >= maxTouched:
		x.forget(cached)
	default:
		cached.watch.touched[name] = struct{}{}
	}
}

func (x *index) forgetWatched() {
	for _, cached := range x.watcher.folders {
		x.forget(cached)
	}
}

func (x *index) applyTouched(cached *indexedFolder) {
	if len(cached.watch.touched) == 0 {
		return
	}
	var added, removed []string
	for name := range cached.watch.touched {
		var keys []string
		info, err := cached.watch.dir.lstat(name)
		if err == nil {
			keys = dirent{name: name, kind: uint8(typeOf(&info) >> 12)}.appendKeys(nil)
		} else if !isGone(err) {
			x.forget(cached)
			return
		}
		for _, key := range []string{name, name + "/"} {
			if slices.Contains(keys, key) {
				added = append(added, key)
			} else {
				removed = append(removed, key)
			}
		}
	}
	cached.watch.touched = map[string]struct{}{}
	cached.window.change(added, removed, x.limits.folderBytes)
	if cached.window.keys.bytes == 0 {
		x.forget(cached) // The open descriptor would keep a removed folder on its disk.
	}
}

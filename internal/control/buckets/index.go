package buckets

import (
	"cmp"
	"context"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// indexLimits bound what an index holds.
type indexLimits struct {
	small       int // A folder with no more entries than this is read for each list.
	folders     int
	folderBytes int
	totalBytes  int
}

var defaultIndexLimits = indexLimits{small: 4096, folders: 256, folderBytes: 128 << 20, totalBytes: 256 << 20}

const (
	// maxIndexReads is how many large folders are read at once.
	maxIndexReads = 2
	// settleTime covers the coarsest timestamps, and a file server whose clock is a little behind. A folder
	// that changed more recently could change again and keep its time.
	settleTime = 5 * time.Second
)

// index keeps the keys of large folders in order, so that a page does not cost a read of its whole
// folder. On a local disk, inotify keeps them current. Elsewhere other machines can change the
// folder unseen, so its keys are used only for as long as its times stay the same.
type index struct {
	prepared sync.Once
	limits   indexLimits
	// ignoresEvents makes tests treat every folder as one on NFS.
	ignoresEvents bool
	reading       chan struct{} // It holds one value for each read that is under way.

	mu      sync.Mutex
	folders map[fileID]*indexedFolder
	watcher *watcher // It is nil until a folder is watched.
}

type folderTimes struct{ modified, changed unix.StatxTimestamp }

// indexedFolder is one read of a folder, and what has been heard of it since.
type indexedFolder struct {
	id    fileID
	ready chan struct{} // It is closed at the end of the read, which sets the next fields.

	err     error
	began   time.Time
	times   folderTimes
	settled bool // Any later change gives the folder other times.

	// The index's lock guards these.
	window window
	watch  *watch // It is nil unless every change since the read began has been heard.
	used   time.Time
}

// prepare makes the zero index ready for use.
func (x *index) prepare() {
	x.prepared.Do(func() {
		x.limits = cmp.Or(x.limits, defaultIndexLimits)
		x.reading = make(chan struct{}, maxIndexReads)
		x.folders = map[fileID]*indexedFolder{}
	})
}

// timesOf asks a network file system's server, and not its cache.
func timesOf(dir *folder) (folderTimes, error) {
	var info unix.Statx_t
	err := dir.permitted(func() error {
		return unix.Statx(dir.fd(), "", unix.AT_EMPTY_PATH|unix.AT_STATX_FORCE_SYNC, unix.STATX_MTIME|unix.STATX_CTIME, &info)
	})
	return folderTimes{info.Mtime, info.Ctime}, err
}

// keys returns a window of the folder that holds from. It shows every change that was made before since.
func (x *index) keys(ctx context.Context, dir *folder, from string, since time.Time) (window, error) {
	x.prepare()
	cached := x.find(idOf(&dir.stat))
	start := ""
	for {
		if cached == nil {
			w, isSmall, err := readSmall(dir.file, from, x.limits.small)
			if isSmall || err != nil {
				return w, err
			}
			cached, err = x.load(dir, start)
			if err != nil {
				return window{}, err
			}
		}
		select {
		case <-cached.ready:
		case <-ctx.Done():
			return window{}, ctx.Err()
		}
		if cached.err != nil {
			return window{}, cached.err
		}
		w, isCurrent := x.use(cached, dir, since)
		if isCurrent && w.holds(from) {
			return w, nil
		}
		if w.start != "" || w.end != "" {
			start = from
		}
		x.discard(cached)
		cached = nil
	}
}

func (x *index) find(id fileID) *indexedFolder {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.folders[id]
}

// load begins to read a folder, unless another list has just done so. The read outlasts a caller who gives up.
func (x *index) load(dir *folder, start string) (*indexedFolder, error) {
	id := idOf(&dir.stat)
	x.mu.Lock()
	defer x.mu.Unlock()
	if cached := x.folders[id]; cached != nil {
		return cached, nil
	}
	own, err := dir.openFolder(".")
	if err != nil {
		return nil, err
	}
	cached := &indexedFolder{id: id, ready: make(chan struct{}), used: time.Now()}
	x.folders[id] = cached
	go func() {
		defer close(cached.ready)
		defer own.close()
		x.reading <- struct{}{}
		cached.err = x.read(cached, own, start)
		<-x.reading
		if cached.err != nil {
			x.discard(cached)
		}
	}()
	return cached, nil
}

func (x *index) read(cached *indexedFolder, dir *folder, start string) (err error) {
	cached.began = time.Now()
	cached.times, err = timesOf(dir)
	if err != nil {
		return err
	}
	changed := time.Unix(cached.times.changed.Sec, int64(cached.times.changed.Nsec))
	cached.settled = cached.began.Sub(changed) > settleTime
	if isLocal(dir) && !x.ignoresEvents {
		x.startWatching(cached, dir)
	}
	w, err := readWindow(dir.file, start, x.limits.folderBytes)

	x.mu.Lock()
	defer x.mu.Unlock()
	cached.window = w
	x.evict()
	return err
}

// use brings a folder up to date if it is watched, and reports whether its keys can be trusted.
func (x *index) use(cached *indexedFolder, dir *folder, since time.Time) (w window, isCurrent bool) {
	times, err := timesOf(dir)
	x.mu.Lock()
	defer x.mu.Unlock()
	x.catchUp()
	cached.used = time.Now()
	isUnchanged := err == nil && cached.settled && cached.times == times
	return cached.window, cached.watch != nil || isUnchanged || !cached.began.Before(since)
}

func (x *index) discard(cached *indexedFolder) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.forget(cached)
}

// forget leaves the folder's keys to the lists that have them already. The caller holds the lock.
func (x *index) forget(cached *indexedFolder) {
	x.stopWatching(cached)
	if x.folders[cached.id] == cached {
		delete(x.folders, cached.id)
	}
}

// evict forgets the folders that have not been listed for longest, until the limits hold. The caller holds the lock.
func (x *index) evict() {
	for len(x.folders) > x.limits.folders || x.bytes() > x.limits.totalBytes {
		var oldest *indexedFolder
		for _, cached := range x.folders {
			if oldest == nil || cached.used.Before(oldest.used) {
				oldest = cached
			}
		}
		x.forget(oldest)
	}
}

func (x *index) bytes() (total int) {
	for _, cached := range x.folders {
		total += cached.window.keys.bytes
	}
	return total
}

// wants reports whether a folder that nobody has asked for is new, and would not push out others.
func (x *index) wants(dir *folder) bool {
	x.prepare()
	x.mu.Lock()
	defer x.mu.Unlock()
	hasRoom := len(x.folders) < x.limits.folders/2 && x.bytes() < x.limits.totalBytes/4
	return hasRoom && x.folders[idOf(&dir.stat)] == nil
}

func (x *index) close() {
	x.mu.Lock()
	for _, cached := range x.folders {
		x.forget(cached)
	}
	w := x.watcher
	x.watcher = nil
	x.mu.Unlock()
	if w != nil {
		_ = w.events.Close() // Nothing was written to it.
	}
}

package workdir

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/candor-batch/candor/internal/model"
)

const (
	// The limits on the archives that no task is fetching or unpacking. The largest archive fits.
	maxIdleBytes    = 4 << 30
	maxIdleArchives = 64
	maxIdleTime     = 24 * time.Hour

	// maxUnpackers is how many tasks unpack one archive at a time, which bounds an array's memory.
	maxUnpackers = 4
	// maxVersions is how often a task begins again with an archive that is replaced while it is fetched.
	maxVersions = 3
)

// Cache keeps archives on the node's disk, so that each is fetched once however many tasks need it.
type Cache struct {
	dir          string
	maxIdleBytes int64

	mu       sync.Mutex
	archives map[cacheKey]*Archive
	idle     []*Archive // with the longest unused first
	// wrongETags has the versions of uploads that were replacements, so that not every task of an array fetches one only to fail.
	wrongETags map[cacheKey]string
}

// cacheKey has the project, so that no project gets what another has fetched, or learns of it from the time that it takes.
type cacheKey struct {
	project string
	object  model.Object
	// generation is 0 for one of the project's own uploads, whose name says what it holds.
	generation int64
}

// Archive is one version of an object.
type Archive struct {
	cache     *Cache
	key       cacheKey
	unpackers *semaphore.Weighted

	fetched chan struct{} // closed once the next four fields are set
	path    string
	size    int64
	err     error
	// isAbandoned says that err is due to the end of the attempt that was fetching, so that another should try.
	isAbandoned bool

	// These are guarded by cache.mu.
	users     int
	idleSince time.Time
	expiry    *time.Timer
}

// NewCache keeps archives in a folder that only the caller may enter. It makes the folder when it needs it.
func NewCache(dir string) *Cache {
	return &Cache{dir: dir, maxIdleBytes: maxIdleBytes, archives: map[cacheKey]*Archive{}, wrongETags: map[cacheKey]string{}}
}

// Open returns an archive for a task of a project, and fetches it if no other task has. The caller must close it.
func (c *Cache) Open(ctx context.Context, storage Storage, project string, object model.Object) (archive *Archive, err error) {
	key := cacheKey{project: project, object: object}
	if object.Bucket == model.ProjectBucket(project) && object.UploadDigest() != nil {
		return c.open(ctx, storage, key)
	}
	for range maxVersions {
		key.generation, err = currentGeneration(ctx, storage, object)
		if err != nil {
			return nil, err
		}
		archive, err = c.open(ctx, storage, key)
		if !isRefusedWith(err, http.StatusPreconditionFailed) {
			return archive, err
		}
	}
	return nil, errors.New("it keeps changing")
}

func (c *Cache) open(ctx context.Context, storage Storage, key cacheKey) (*Archive, error) {
	for {
		archive, isNew := c.join(key)
		if isNew {
			archive.fetch(ctx, storage)
		}
		select {
		case <-archive.fetched:
		case <-ctx.Done():
			archive.Close()
			return nil, context.Cause(ctx)
		}
		if archive.err == nil {
			return archive, nil
		}
		archive.Close()
		if isNew || !archive.isAbandoned {
			return nil, archive.err
		}
	}
}

func (c *Cache) join(key cacheKey) (archive *Archive, isNew bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	archive, isKnown := c.archives[key]
	if isKnown && archive.users == 0 {
		c.endIdleness(archive)
		isKnown = exists(archive.path) // An operator may have emptied the folder.
	}
	isNew = !isKnown
	if isNew {
		archive = &Archive{cache: c, key: key, unpackers: semaphore.NewWeighted(maxUnpackers), fetched: make(chan struct{})}
		c.archives[key] = archive
	}
	archive.users++
	return archive, isNew
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (a *Archive) fetch(ctx context.Context, storage Storage) {
	defer close(a.fetched)
	a.err = a.save(ctx, storage)
	if a.err == nil {
		return
	}
	a.isAbandoned = ctx.Err() != nil || isRefusedWith(a.err, http.StatusUnauthorized)
	_ = os.Remove(a.path) // There may be none.
	a.cache.forget(a)
}

// forget lets the next task try again after a failed fetch.
func (c *Cache) forget(failed *Archive) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.archives, failed.key)
	if replaced, isReplaced := errors.AsType[replacedError](failed.err); isReplaced {
		if len(c.wrongETags) >= maxIdleArchives {
			clear(c.wrongETags)
		}
		c.wrongETags[failed.key] = replaced.etag
	}
}

func (c *Cache) wrongETag(key cacheKey) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.wrongETags[key]
}

func (a *Archive) save(ctx context.Context, storage Storage) error {
	if err := os.MkdirAll(a.cache.dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(a.cache.dir, a.key.project+"-")
	if err != nil {
		return err
	}
	a.path = file.Name()
	a.size, err = download(ctx, storage, a.key, a.cache.wrongETag(a.key), file)
	return errors.Join(err, file.Close())
}

// Unpack fills an empty folder, and gives all that it makes the time modified. asUser calls a function with the rights of the folder's user.
func (a *Archive) Unpack(ctx context.Context, dir string, modified time.Time, asUser func(func() error) error) error {
	if a.unpackers.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer a.unpackers.Release(1)
	// Both are opened first, because the user may enter neither the cache nor the folders above her own.
	file, err := os.Open(a.path)
	if err != nil {
		return err
	}
	defer file.Close()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return asUser(func() error { return unpack(ctx, io.LimitReader(file, a.size), root, modified, defaultLimits) })
}

// Close lets the cache remove the archive when it needs the room.
func (a *Archive) Close() {
	c := a.cache
	c.mu.Lock()
	a.users--
	if a.users == 0 && a.err == nil {
		c.idle = append(c.idle, a)
		a.idleSince = time.Now()
		a.expiry = time.AfterFunc(maxIdleTime, func() { c.evict((*Archive).hasExpired) })
	}
	c.mu.Unlock()
	c.evict(func(*Archive) bool { return c.isOverLimit() })
}

func (a *Archive) hasExpired() bool { return time.Since(a.idleSince) >= maxIdleTime }

// isOverLimit needs c.mu.
func (c *Cache) isOverLimit() bool {
	var bytes int64
	for _, archive := range c.idle {
		bytes += archive.size
	}
	return bytes > c.maxIdleBytes || len(c.idle) > maxIdleArchives
}

// endIdleness needs c.mu.
func (c *Cache) endIdleness(archive *Archive) {
	archive.expiry.Stop()
	c.idle = slices.DeleteFunc(c.idle, func(other *Archive) bool { return other == archive })
}

// evict removes the longest unused archive for as long as mustGo says so, and reports whether it has removed any.
func (c *Cache) evict(mustGo func(oldest *Archive) bool) bool {
	var paths []string
	c.mu.Lock()
	for len(c.idle) > 0 && mustGo(c.idle[0]) {
		oldest := c.idle[0]
		c.endIdleness(oldest)
		delete(c.archives, oldest.key)
		paths = append(paths, oldest.path)
	}
	c.mu.Unlock()
	for _, path := range paths {
		_ = os.Remove(path) // The next supervisor tries again.
	}
	return len(paths) > 0
}

// DiscardIdle removes all archives that are not in use, and reports whether there were any.
func (c *Cache) DiscardIdle() bool { return c.evict(func(*Archive) bool { return true }) }

// Close removes the cache's folder. No archive may be in use.
func (c *Cache) Close() {
	c.DiscardIdle()
	_ = os.Remove(c.dir) // It may never have been made.
}

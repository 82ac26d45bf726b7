package buckets

import (
	"context"
	"errors"
	"io/fs"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/model"
)

const (
	// A count is used for freshFactor times as long as it took, so counting takes about a twentieth of one core.
	freshFactor = 20
	// An upload waits for a new count if the folder has no more than quickEntries, or if the last count
	// is overdueFactor times as old as it took. Otherwise it goes by the last one meanwhile.
	quickEntries  = 20_000
	overdueFactor = 5 * freshFactor
)

// usage has the meters of the buckets that have been held to a quota.
type usage struct{ meters sync.Map }

// storedBytes returns the size of all files in a bucket, without unfinished uploads. It makes sure of a size above room.
func (s *Service) storedBytes(ctx context.Context, b *Bucket, room int64) (int64, error) {
	m, _ := s.usage.meters.LoadOrStore(b.name, &meter{mappings: b.mappings})
	return m.(*meter).used(ctx, room)
}

// ProjectBytes returns the size of all files in a project's own bucket.
func (s *Service) ProjectBytes(ctx context.Context, project string) (int64, error) {
	b, err := s.view(model.ProjectBucket(project), wholeBucket, false)
	if errors.Is(err, fs.ErrNotExist) { // It is made on first use.
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return s.storedBytes(ctx, b, maxTally)
}

// changed notes that the server has added bytes to a bucket, or removed some.
func (s *Service) changed(b *Bucket, _ string, delta int64) {
	if m, ok := s.usage.meters.Load(b.name); ok {
		m.(*meter).add(delta)
	}
}

// meter knows how many bytes the files in one bucket have. The server's own changes move it at once.
// Those of tasks, people and other servers are found by counting the folder again.
type meter struct {
	mappings []mapping

	mu       sync.Mutex
	bytes    int64
	last     *count // It is nil until a count has succeeded.
	underWay *count
}

// count is one walk through a folder.
type count struct {
	done         chan struct{}
	began, ended time.Time
	entries      int
	err          error
	// added is what the server has stored during the walk, which the walk may have missed.
	added int64
}

func (c *count) took() time.Duration { return c.ended.Sub(c.began) }

// add notes a change that has been made, in bytes.
func (m *meter) add(change int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bytes = max(m.bytes+change, 0)
	if m.underWay != nil {
		m.underWay.added += max(change, 0)
	}
}

// used returns the bytes in the folder. If they are more than room, it makes sure
// of that by a new count, because files may have been removed behind the server's back.
func (m *meter) used(ctx context.Context, room int64) (int64, error) {
	asked := time.Now()
	for {
		bytes, awaited := m.read(asked, room)
		if awaited == nil {
			return bytes, nil
		}
		select {
		case <-awaited.done:
		case <-ctx.Done():
			return 0, ctx.Err()
		}
		if awaited.err != nil {
			return 0, awaited.err
		}
	}
}

// read returns either the bytes, or a count to wait for before asking again.
func (m *meter) read(asked time.Time, room int64) (bytes int64, awaited *count) {
	m.mu.Lock()
	defer m.mu.Unlock()
	last := m.last
	if last == nil {
		return 0, m.recount()
	}
	age := asked.Sub(last.ended)
	isQuick := last.entries <= quickEntries
	// A client that repeats a refused upload must not keep a large folder under a constant count.
	isSure := !last.began.Before(asked) || !isQuick && age < last.took()
	switch {
	case m.bytes > room && !isSure:
		return 0, m.recount()
	case age <= freshFactor*last.took():
		return m.bytes, nil
	case isQuick || age > overdueFactor*last.took():
		return 0, m.recount()
	}
	m.recount()
	return m.bytes, nil
}

// recount returns the count that is under way, which it starts if there is none. The caller holds the lock.
func (m *meter) recount() *count {
	if m.underWay != nil {
		return m.underWay
	}
	c := &count{done: make(chan struct{}), began: time.Now()}
	m.underWay = c
	go func() {
		defer close(c.done)
		var found tally
		err := found.addMappings(m.mappings)

		m.mu.Lock()
		defer m.mu.Unlock()
		m.underWay = nil
		c.ended = time.Now()
		c.entries = found.entries
		c.err = err
		if err == nil {
			m.last = c
			m.bytes = found.bytes + c.added
		}
	}()
	return c
}

// tally adds up the sizes of regular files. A symlink takes no room, so none is followed.
type tally struct {
	bytes   int64
	entries int
}

// maxTally keeps the sizes of sparse files from overflowing a sum.
const maxTally = 1 << 61

func (t *tally) addMappings(mappings []mapping) error {
	for _, m := range mappings {
		root, err := openRoot(m.dir, m.prefix)
		if err != nil {
			return err
		}
		err = t.addFolder(root)
		root.close()
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *tally) addFolder(f *folder) error {
	for entry, err := range readDirents(f.file) {
		if err == nil && entry.name != stagingName {
			err = t.addEntry(f, entry.name)
		}
		// An entry may have gone or changed since the folder was read. One that the server may not see is no object.
		isOutOfReach := isGone(err) || isDenied(err) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
		if err != nil && !isOutOfReach {
			return err
		}
	}
	return nil
}

func (t *tally) addEntry(parent *folder, name string) error {
	t.entries++
	stat, err := parent.lstat(name)
	if err != nil {
		return err
	}
	if typeOf(&stat) == unix.S_IFREG {
		t.bytes = min(t.bytes+min(stat.Size, maxTally), maxTally)
	}
	if typeOf(&stat) != unix.S_IFDIR || len(parent.path) > maxPathBytes {
		return nil
	}
	child, err := parent.openFolder(name)
	if err != nil {
		return err
	}
	defer child.close()
	return t.addFolder(child)
}

package buckets

import (
	"context"
	"os"
	"sync"

	"github.com/docker/go-units"
	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/control/logs"
	"github.com/candor-batch/candor/internal/model"
)

const (
	// stepBytes is how much an upload writes between two looks at its room.
	stepBytes = 8 << 20
	// An upload hands the disk flushBytes at a time, and leaves at most queuedBytes in its queue.
	flushBytes  = 1 << 20
	queuedBytes = 8 << 20
)

// claims are the uploads that this server is receiving, so that they cannot all take the last of a quota.
type claims struct {
	mutex sync.Mutex
	open  map[*claim]bool
}

// claim is the room that one upload takes.
type claim struct {
	bucket   *Bucket
	name     string
	session  string // the key of a resumable upload
	replaces int64  // the size of the file that the upload will replace
	size     int64  // which the quota has granted; guarded by claims.mutex
}

func (c *claim) release() {
	all := &c.bucket.service.claims
	all.mutex.Lock()
	defer all.mutex.Unlock()
	delete(all.open, c)
}

// grow asks the quota for a file of up to `wanted` bytes, and returns how many it grants, which are at least `needed`.
func (c *claim) grow(ctx context.Context, needed, wanted int64) (int64, error) {
	s := c.bucket.service
	project, isProjects := model.ProjectOfBucket(c.bucket.name)
	if !isProjects || s.config.Quota == nil || wanted == 0 {
		return wanted, nil
	}
	quota, err := s.config.Quota(ctx, project)
	if err != nil || quota == 0 {
		return wanted, err
	}
	gate := c.bucket.gates().quota
	if err := gate.Acquire(ctx, 1); err != nil {
		return 0, err
	}
	defer gate.Release(1)
	// The claims are read first. An upload that ends meanwhile is then counted twice, rather than not at all.
	used, claimed, sessions := c.others()
	unfinished, err := s.store.UnfinishedUploadBytes(ctx, c.bucket.name, sessions)
	if err != nil {
		return 0, err
	}
	stored, err := s.storedBytes(ctx, c.bucket, quota-used-unfinished+c.replaces-needed)
	if err != nil {
		return 0, err
	}
	used += stored + unfinished
	room := max(quota-used, 0)
	// A file may be replaced even in a full bucket, but not by any number of uploads at once.
	if claimed+unfinished <= max(quota, stored) {
		room += c.replaces
	}
	granted := min(wanted, room)
	if granted < needed {
		return 0, OverQuota.errorf("%q does not fit with its %s: the bucket %s holds %s with unfinished uploads, and the project's maxStorageGib allows %s; delete objects, or ask an admin for more",
			c.name, units.BytesSize(float64(needed)), c.bucket.name, units.BytesSize(float64(used)), units.BytesSize(float64(quota)))
	}
	c.resize(granted)
	return granted, nil
}

func (c *claim) resize(size int64) {
	all := &c.bucket.service.claims
	all.mutex.Lock()
	defer all.mutex.Unlock()
	if all.open == nil {
		all.open = map[*claim]bool{}
	}
	c.size = size
	all.open[c] = true
}

// confirm asks the quota again for a complete file, unless it has granted that much and what the file replaces is still there.
func (c *claim) confirm(ctx context.Context, size, replaces int64) error {
	all := &c.bucket.service.claims
	all.mutex.Lock()
	isGranted := size <= c.size && replaces >= c.replaces
	c.replaces = replaces
	all.mutex.Unlock()
	if isGranted {
		return nil
	}
	_, err := c.grow(ctx, size, size)
	return err
}

// others returns what the bucket's other uploads will add to it, what they have claimed in all,
// and the sessions whose rows therefore must not count.
func (c *claim) others() (added, claimed int64, sessions []string) {
	all := &c.bucket.service.claims
	all.mutex.Lock()
	defer all.mutex.Unlock()
	sessions = []string{c.session}
	for other := range all.open {
		isSameUpload := other == c || c.session != "" && other.session == c.session
		if other.bucket.name == c.bucket.name && !isSameUpload {
			added += max(other.size-other.replaces, 0)
			claimed += other.size
			sessions = append(sessions, other.session)
		}
	}
	return added, claimed, sessions
}

// checkDisk refuses bytes that would eat into the reserve of a file's disk. It returns how many fit.
func (c *claim) checkDisk(on *os.File, needed, wanted int64) (int64, error) {
	disk := logs.NewDisk(procPath(on), c.bucket.service.config.Reserve)
	if disk == nil {
		return wanted, nil
	}
	free, reserve := disk.Room()
	if free-reserve < needed {
		return 0, DiskFull.errorf("%q does not fit: the disk of the bucket %s has %s free, and uploads leave a reserve of %s (serve --disk-reserve-mib); delete objects, or make room on it",
			c.name, c.bucket.name, units.BytesSize(float64(free)), units.BytesSize(float64(reserve)))
	}
	return min(wanted, free-reserve), nil
}

// admit refuses an upload early, if it is known that it would take a file from `size` to `end` bytes and cannot.
func (c *claim) admit(ctx context.Context, on *os.File, size, end int64) error {
	needed := max(end-size, 0)
	if _, err := c.checkDisk(on, needed, needed); err != nil || needed == 0 {
		return err
	}
	_, err := c.grow(ctx, end, end)
	return err
}

// fileWriter appends to a staged file for as long as there is room.
type fileWriter struct {
	ctx   context.Context
	file  *os.File
	claim *claim
	size  int64
	end   int64 // the size that was admitted, or UnknownSize
	// allowed is the size up to which the room has been checked, and flushed that up to which write-back has begun.
	allowed, flushed int64
}

func (w *fileWriter) Write(p []byte) (int, error) {
	if next := w.size + int64(len(p)); next > w.allowed {
		if err := w.makeRoom(next); err != nil {
			return 0, err
		}
	}
	n, err := w.file.WriteAt(p, w.size)
	if err != nil {
		return n, err
	}
	w.size += int64(n)
	if w.size-w.flushed < flushBytes {
		return n, nil
	}
	return n, w.flush()
}

// flush has the disk work during the transfer, so that the final fsync is short. It then waits for all but
// the latest bytes, because Postgres's commits would wait behind a long queue of them.
func (w *fileWriter) flush() error {
	err := unix.SyncFileRange(fdOf(w.file), w.flushed, w.size-w.flushed, unix.SYNC_FILE_RANGE_WRITE)
	w.flushed = w.size
	if err != nil || w.size <= queuedBytes {
		return err
	}
	return unix.SyncFileRange(fdOf(w.file), 0, w.size-queuedBytes, unix.SYNC_FILE_RANGE_WAIT_BEFORE)
}

func (w *fileWriter) makeRoom(needed int64) error {
	// A small upload of unknown size must not claim much more than it takes.
	step := min(stepBytes, max(needed-w.size, w.size))
	room, err := w.claim.checkDisk(w.file, needed-w.size, step)
	if err != nil {
		return err
	}
	if needed <= w.end {
		w.allowed = min(w.size+room, w.end)
		return nil
	}
	w.allowed, err = w.claim.grow(w.ctx, needed, w.size+room)
	return err
}

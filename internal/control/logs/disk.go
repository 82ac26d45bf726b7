package logs

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/candor-batch/candor/internal/shared/diskspace"
)

const (
	// maxDefaultReserve leaves room for Postgres's write-ahead log of 1 GiB, and as much again for jobs and tasks.
	maxDefaultReserve = 2 * gib
	// maxBallast is four segments of the write-ahead log.
	maxBallast = 64 << 20
	// The disk counts as full when it has no room for another segment, without which Postgres stops.
	fullBelow = 17 << 20
	// It counts as having room again when this much would be free beside the ballast.
	roomFrom = 32 << 20
	// Something is still filling the disk if this much goes between two looks.
	stillFilling = 256 << 10
	ballastFile  = "candor-ballast"
	watchEvery   = 500 * time.Millisecond
)

// Disk is the one that holds the embedded Postgres. Output leaves a reserve of it free.
//
// Something else can still fill it, and Postgres needs room even to delete rows.
// So a ballast file holds some room back, and is removed when the disk is full.
type Disk struct {
	dir            string
	total, reserve int64
	full           atomic.Bool
}

// NewDisk measures the disk that holds Postgres's folder. A reserve of 0 is the
// default. It returns nil if the disk does not tell its size.
func NewDisk(dir string, reserve int64) *Disk {
	disk, ok := diskspace.Measure(dir)
	if !ok {
		return nil
	}
	if reserve == 0 {
		reserve = min(disk.Total/4, maxDefaultReserve)
	}
	return &Disk{dir: dir, total: disk.Total, reserve: reserve}
}

// RemoveBallast frees the room that a Disk has held back, so that Postgres can start on a full disk.
func RemoveBallast(dir string) {
	_ = os.Remove(filepath.Join(dir, ballastFile)) // There may be none.
}

func (d *Disk) free() int64 {
	disk, ok := diskspace.Measure(d.dir)
	if !ok {
		return math.MaxInt64 // Postgres's own errors will then tell.
	}
	return disk.Free
}

// Room is how many bytes of the disk are free, and how many of them output leaves alone.
func (d *Disk) Room() (free, reserve int64) { return d.free(), d.reserve }

// IsFull reports whether the disk has filled up, and has had little room since.
func (d *Disk) IsFull() bool { return d.full.Load() || d.free() < fullBelow }

// isBallastDue compares the free room at two looks. While something is still filling the disk, it would take
// the ballast's room too, and leave none for a deletion. So the ballast stays until that writer has failed.
func isBallastDue(before, free int64) bool { return free < fullBelow && before-free < stillFilling }

// Watch keeps the ballast file for as long as the disk has room for it, until ctx ends.
func (d *Disk) Watch(ctx context.Context, logger *slog.Logger) {
	ballast := min(d.total/6, maxBallast)
	held := false
	ticker := time.NewTicker(watchEvery)
	defer ticker.Stop()
	free := d.free()
	for {
		before := free
		free = d.free()
		switch {
		case held && isBallastDue(before, free):
			d.full.Store(true)
			held = false
			RemoveBallast(d.dir)
			logger.Error("the database's disk is full: delete jobs that are no longer needed, or make room on it", "folder", d.dir)
		case !held && free >= ballast+roomFrom:
			d.full.Store(false)
			held = true
			err := diskspace.Allocate(filepath.Join(d.dir, ballastFile), ballast)
			if err != nil && !errors.Is(err, errors.ErrUnsupported) {
				logger.Warn("no room could be held back for when the disk is full", "error", err)
			}
		case !held:
			d.full.Store(true)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

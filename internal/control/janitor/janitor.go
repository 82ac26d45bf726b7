// Package janitor removes what is deleted or old from the database and the buckets, in steps
// too small to hold up a commit. The leader runs it. It is internal to Candor.
package janitor

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/candor-batch/candor/internal/control/logs"
	"github.com/candor-batch/candor/internal/control/outputs"
	"github.com/candor-batch/candor/store"
)

// Retention is how long after a job's end its parts are kept. Zero means for ever,
// or for logs and profiles as long as the job.
type Retention struct{ Jobs, Logs, Profiles time.Duration }

// Janitor is set up by its fields.
type Janitor struct {
	Store     *store.Store
	Retention Retention
	// Disk is the one that holds the database. It is nil if this server cannot see that.
	Disk *logs.Disk
	// IsDiskFull reports whether Postgres has just refused a write for lack of room.
	IsDiskFull func() bool
	Outputs    *outputs.Service
	Logger     *slog.Logger

	removedOutput atomic.Bool // since the last vacuum
}

const (
	// tokenGrace keeps an expired token for the submissions that were under way when it expired.
	tokenGrace = time.Hour
	// maxRewriteBytes is the most logs that are rewritten to give room back, which blocks them for a few seconds.
	maxRewriteBytes = 256 << 20
)

// step does a small part of a chore, and reports whether more may remain.
type step func(context.Context) (more bool, err error)

type chore struct {
	what  string
	every time.Duration
	step  step
}

// Run does the chores until ctx ends.
func (j *Janitor) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, c := range j.chores() {
		running.Go(func() { j.repeat(ctx, c) })
	}
	running.Wait()
}

func (j *Janitor) chores() []chore {
	chores := []chore{
		{"remove the rows of deleted jobs", 5 * time.Second, j.thenVacuum(j.Store.Purge)},
		{"remove the output files of deleted jobs", 5 * time.Second, j.Outputs.Purge},
		{"count the output of older jobs", time.Hour, j.Store.CountOldOutput},
		{"remove expired tokens", time.Hour, olderThan(tokenGrace, j.Store.RemoveExpiredTokens)},
	}
	if j.Disk != nil { // A vacuum writes to the write-ahead log too.
		chores = append(chores, chore{"limit the write-ahead log", time.Second, func(ctx context.Context) (bool, error) { return false, j.limitWAL(ctx) }})
	}
	expire := func(what string, age time.Duration, remove step) {
		if age > 0 {
			chores = append(chores, chore{what, min(age/4, 10*time.Minute), remove})
		}
	}
	expirePart := func(what string, age time.Duration, part store.Part) {
		remove := func(ctx context.Context, before time.Time) (bool, error) {
			return j.Store.ExpireRows(ctx, part, before)
		}
		expire(what, age, j.thenVacuum(olderThan(age, remove)))
	}
	expire("remove old jobs", j.Retention.Jobs, olderThan(j.Retention.Jobs, j.Store.ExpireJobs))
	expirePart("remove old logs", j.Retention.Logs, store.Logs)
	expirePart("remove old profiles", j.Retention.Profiles, store.Samples)
	return chores
}

func olderThan(age time.Duration, remove func(ctx context.Context, before time.Time) (bool, error)) step {
	return func(ctx context.Context) (bool, error) { return remove(ctx, time.Now().Add(-age)) }
}

// thenVacuum follows a removal of output with a vacuum, once the disk is short of room.
func (j *Janitor) thenVacuum(remove step) step {
	return func(ctx context.Context) (bool, error) {
		more, err := remove(ctx)
		if err != nil {
			return false, err
		}
		if more {
			j.removedOutput.Store(true)
			return true, j.limitWAL(ctx)
		}
		isShort, rewriteBelow := j.shortage()
		if !isShort {
			return false, nil
		}
		// A vacuum gives no room back while a reader or a lock is in its way, so it is repeated while output is refused.
		hasRemoved := j.removedOutput.Swap(false)
		if !hasRemoved && !j.isOutOfRoom() {
			return false, nil
		}
		if err := j.Store.Vacuum(ctx, rewriteBelow); err != nil {
			j.removedOutput.Store(true)
			return false, err
		}
		return false, nil
	}
}

// limitWAL keeps the write-ahead log from taking the last room on the disk, which would stop Postgres.
func (j *Janitor) limitWAL(ctx context.Context) error {
	if !j.isOutOfRoom() {
		return nil
	}
	return j.Store.LimitWAL(ctx)
}

// isOutOfRoom reports whether this server sees that the disk is full, or down to its reserve.
func (j *Janitor) isOutOfRoom() bool {
	if j.Disk == nil {
		return false
	}
	free, reserve := j.Disk.Room()
	return free < reserve || j.Disk.IsFull()
}

// shortage says whether the disk is short of room, and how many bytes of logs it has room to rewrite.
func (j *Janitor) shortage() (isShort bool, rewriteBelow int64) {
	if j.Disk == nil {
		return j.IsDiskFull(), 0
	}
	free, reserve := j.Disk.Room()
	// A rewrite takes room for the copy, and as much again in the write-ahead log.
	return free < 2*reserve || j.Disk.IsFull(), min(free/3, maxRewriteBytes)
}

const (
	// firstPause lets a new leader begin its work first.
	firstPause = time.Second
	// maxRetryPause is the longest wait after a failure.
	maxRetryPause = time.Minute
)

// repeat gives a chore at most a fifth of one connection's time.
func (j *Janitor) repeat(ctx context.Context, c chore) {
	pause := min(c.every, firstPause)
	for {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		began := time.Now()
		more, err := c.step(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			j.Logger.Warn("could not "+c.what, "error", err)
			pause = min(c.every, maxRetryPause)
		case more:
			pause = 4 * time.Since(began)
		default:
			pause = c.every
		}
	}
}

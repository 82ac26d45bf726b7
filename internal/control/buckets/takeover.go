package buckets

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// stallTimeout is how long a request may wait for data before another may take over its upload.
const stallTimeout = 250 * time.Millisecond

// lockFile waits for the lock of a session's file. On a file system without locks, a client must send one chunk at a time.
func lockFile(ctx context.Context, file *os.File, timeout time.Duration) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errOvertaken)
	defer cancel()
	for {
		err := unix.Flock(fdOf(file), unix.LOCK_EX|unix.LOCK_NB)
		if !errors.Is(err, unix.EWOULDBLOCK) && !errors.Is(err, unix.EINTR) {
			return nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

var errOvertaken = Busy.errorf("another request is writing to this upload; ask how far it has come, and go on from there")

// yieldingReader gives up a file's lock while its client is silent. A client
// whose connection has broken can then resume at once, without waiting for the old request to time out.
type yieldingReader struct {
	ctx         context.Context
	from        io.Reader
	file        *os.File
	isOvertaken bool
}

func (r *yieldingReader) Read(p []byte) (int, error) {
	released := make(chan stamp, 1)
	timer := time.AfterFunc(stallTimeout, func() {
		stat, _ := statOf(r.file) // A zero stamp counts as a change.
		stampOf(&stat).settle(context.WithoutCancel(r.ctx))
		_ = unix.Flock(fdOf(r.file), unix.LOCK_UN)
		released <- stampOf(&stat)
	})
	n, readErr := r.from.Read(p)
	if timer.Stop() {
		return n, readErr
	}
	before := <-released
	lockErr := lockFile(r.ctx, r.file, lockTimeout)
	stat, err := statOf(r.file)
	if lockErr != nil || err != nil || stampOf(&stat) != before {
		r.isOvertaken = true
		return 0, errOvertaken
	}
	return n, readErr
}

package buckets

import (
	"context"
	"time"

	"golang.org/x/sys/unix"
)

// stamp is one version of a file. Every change of the content moves the ctime, which no program can set back.
type stamp struct{ inode, size, mtime, ctime int64 }

func stampOf(stat *unix.Stat_t) stamp {
	return stamp{inode: int64(stat.Ino), size: stat.Size, mtime: stat.Mtim.Nano(), ctime: stat.Ctim.Nano()}
}

// generation is about the ctime in microseconds, like Google's, and so needs no storage. Its last
// digits come from the inode, for when a folder or symlink is swapped for one with files of the same age.
func (s stamp) generation() int64 {
	return s.ctime/int64(time.Millisecond)*1000 + int64(uint64(s.inode)%1000)
}

// sameContent is false if the file has been written to, but ignores a new name or mode.
func (s stamp) sameContent(other stamp) bool { return s.size == other.size && s.mtime == other.mtime }

// maxTick is the longest step of the kernel's clock for files.
const maxTick = 10 * time.Millisecond

// settlesAt is when a further change is sure to give the file another generation.
// Until then, a file that is written twice may have the same ctime both times.
func (s stamp) settlesAt() int64 {
	step := int64(time.Millisecond)
	if s.ctime%int64(time.Second) == 0 { // The file system keeps whole seconds.
		step = int64(time.Second)
	}
	return s.ctime - s.ctime%step + step
}

// isFresh reports whether a stamp had not settled at a reading of fileClock.
// A ctime that is further ahead comes from another machine's clock, and waiting for it would not help.
func (s stamp) isFresh(now int64) bool {
	return now < s.settlesAt() && s.ctime <= now+2*int64(maxTick)
}

// fileClock is the time that the kernel would give a file now. It lags behind time.Now.
func fileClock() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // Every Linux has this clock.
	return now.Nano()
}

// settle waits until a stamp may be shown to a client.
func (s stamp) settle(ctx context.Context) {
	for s.isFresh(fileClock()) && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
}

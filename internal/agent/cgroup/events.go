package cgroup

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// WatchMemory sends on alarms whenever the pool may have less than margin bytes of room, until ctx
// ends. It also does so while the kernel merely drops file cache to make room. Where the kernel
// cannot give such notice, it returns at once.
func (t *Tree) WatchMemory(ctx context.Context, margin int64, alarms chan<- struct{}) {
	alarm := func() {
		select {
		case alarms <- struct{}{}:
		case <-ctx.Done():
		}
	}
	if t.memory.isV2 {
		watchFile(ctx, filepath.Join(t.memory.Dir, "memory.events"), alarm)
		return
	}
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return
	}
	for _, c := range append(t.memory.ancestors(), t.memory) {
		c.subscribe(fd, margin)
	}
	events := os.NewFile(uintptr(fd), "eventfd")
	defer events.Close()
	defer context.AfterFunc(ctx, func() { _ = events.Close() })()
	var count [8]byte
	for {
		if _, err := events.Read(count[:]); err != nil {
			return
		}
		alarm()
	}
}

// subscribe has a v1 cgroup signal an eventfd when it comes within margin of its limit, and while it reclaims memory there.
func (c controller) subscribe(eventFD int, margin int64) {
	limit := c.memoryLimit()
	if limit == Unlimited {
		return
	}
	register := func(name string, argument any) {
		_ = newControlFile(c.Dir, name, unix.O_RDONLY).use(func(fd int) error {
			return set(c.Dir, "cgroup.event_control", fmt.Sprint(eventFD, " ", fd, " ", argument))
		})
	}
	register("memory.pressure_level", "low,hierarchy")
	// Usage includes file cache, so the first threshold may be crossed while there is room.
	register("memory.usage_in_bytes", limit-margin)
	register("memory.usage_in_bytes", limit-margin*2/3)
	register("memory.usage_in_bytes", limit-margin/3)
}

// watchFile calls changed at once, and then each time that the kernel announces a change to a file
// of events, until ctx ends.
func watchFile(ctx context.Context, path string, changed func()) {
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	conn, err := file.SyscallConn()
	if err != nil {
		return
	}
	// The file is always readable, but Go's poller wakes only for the next announcement.
	_ = conn.Read(func(uintptr) (done bool) {
		changed()
		return false
	})
}

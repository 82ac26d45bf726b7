package procs

import (
	"os"
	"os/signal"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This state is global because resource limits and children belong to the whole process.
var (
	// forkLock is held from when this process takes on a mark for a child to inherit
	// until that child is listed in leaders.
	forkLock sync.Mutex
	// leaders holds the id of each Process that has not been reaped yet.
	leaders sync.Map
)

// ownLimit returns the RLIMIT_LOCKS that this process started with.
var ownLimit = sync.OnceValue(func() (limit unix.Rlimit) {
	_ = unix.Getrlimit(unix.RLIMIT_LOCKS, &limit)
	return limit
})

func canMark() bool { return ownLimit().Max == unix.RLIM_INFINITY }

func isLeader(pid int) bool {
	_, found := leaders.Load(pid)
	return found
}

// forkMarked calls fork, whose child inherits the mark.
func forkMarked(m mark, fork func() (pid int, err error)) (int, error) {
	own := ownLimit()
	forkLock.Lock()
	defer forkLock.Unlock()
	// Setrlimit fails only if canMark is false, and the node has a warning for that.
	_ = unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: uint64(m), Max: own.Max})
	pid, err := fork()
	_ = unix.Setrlimit(unix.RLIMIT_LOCKS, &own)
	if err == nil {
		leaders.Store(pid, nil)
	}
	return pid, err
}

// Unmarked calls start while no task is being forked. Use it for a process that has a session
// of its own but belongs to no task. Otherwise that process might inherit a task's mark.
func Unmarked(start func() error) error {
	forkLock.Lock()
	defer forkLock.Unlock()
	return start()
}

// offMainThread calls f while locked to a thread other than the process's main thread.
func offMainThread(f func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if unix.Gettid() != os.Getpid() {
		f()
		return
	}
	// This goroutine occupies the main thread, so a new one must run on another.
	var elsewhere sync.WaitGroup
	elsewhere.Go(func() { offMainThread(f) })
	elsewhere.Wait()
}

// adoptOrphans makes this process the parent of its tasks' daemons, so that they
// are reaped also where there is no init to do it, as in a container.
var adoptOrphans = sync.OnceFunc(func() {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, unix.SIGCHLD)
	go func() {
		for range exits {
			// Most exits are those of leaders, which Process.wait reaps meanwhile. They need not wake anyone here.
			signal.Stop(exits)
			time.Sleep(reapInterval)
			signal.Notify(exits, unix.SIGCHLD)
			reapOrphans()
		}
	}()
})

const (
	reapInterval = 50 * time.Millisecond
	// claimTimeout is how long an unmarked zombie is left alone. os/exec may have
	// started it, and would miss its exit status if it were reaped here.
	claimTimeout = 2 * time.Second
)

// reapOrphans collects dead children that nobody else waits for, until no zombie is left.
func reapOrphans() {
	var lastZombie int
	var firstSeen time.Time
	for {
		pid := peekZombie(unix.P_ALL, 0)
		if pid == 0 {
			return
		}
		if pid != lastZombie {
			lastZombie = pid
			firstSeen = time.Now()
		}
		reaped := false
		if isOrphan(pid, firstSeen) {
			reaped = reap(pid)
		}
		if !reaped {
			time.Sleep(reapInterval) // The kernel shows the same zombie until its owner has reaped it.
		}
	}
}

// isOrphan reports whether no other part of this process is going to reap a zombie.
func isOrphan(pid int, firstSeen time.Time) bool {
	if isLeader(pid) {
		return false
	}
	session, _ := unix.Getsid(pid)
	belongsToTask := session != ownSession() && markOf(pid) != 0
	return belongsToTask || time.Since(firstSeen) > claimTimeout
}

// reap collects a process if it is a dead child that no Process waits for, and reports whether it did.
func reap(pid int) bool {
	forkLock.Lock()
	defer forkLock.Unlock()
	if isLeader(pid) {
		return false
	}
	reaped, _ := unix.Wait4(pid, nil, unix.WNOHANG, nil)
	return reaped == pid
}

// peekZombie returns the id of a child that has exited, or 0. It does not reap the child.
func peekZombie(idType, id int) int {
	var info unix.Siginfo
	if unix.Waitid(idType, id, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) != nil {
		return 0
	}
	// unix.Siginfo hides the union, which is aligned like a pointer.
	type childInfo struct {
		_   [3]int32
		_   [0]uintptr
		pid int32
	}
	return int((*childInfo)(unsafe.Pointer(&info)).pid) //nolint:gosec // the kernel's layout for SIGCHLD
}

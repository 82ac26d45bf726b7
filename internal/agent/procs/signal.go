package procs

import (
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sys/unix"
)

// killTimeout is how long a process may take to die. One that takes longer is
// stuck in the kernel, as on a dead NFS server, or belongs to another user.
const killTimeout = 10 * time.Second

// SurvivorsError lists the processes that SIGKILL did not end.
type SurvivorsError struct{ PIDs []int }

func (e *SurvivorsError) Error() string {
	return fmt.Sprintf("processes %v are still there %v after SIGKILL", e.PIDs, killTimeout)
}

// A lister returns the living processes of some set. Each call looks them up again.
type lister func() []int

// askToEnd sends SIGCONT and SIGTERM, and waits for the set to empty, or for grace to be closed.
func (list lister) askToEnd(members []int, grace <-chan struct{}) {
	for _, pid := range members {
		_ = unix.Kill(pid, unix.SIGCONT) // A stopped process would not act on the SIGTERM.
	}
	for _, pid := range members {
		_ = unix.Kill(pid, unix.SIGTERM)
	}
	pauses := newPollPauses()
	for len(list()) > 0 {
		select {
		case <-grace:
			return
		case <-time.After(pauses.NextBackOff()):
		}
	}
}

// roundsBeforePause is the round in which kill first stops what is left. A fork bomb
// replaces each process that dies, but a stopped one keeps its place under the limit.
const roundsBeforePause = 4

// kill sends SIGKILL until the set is empty.
func (list lister) kill() error {
	var members []int
	rounds := 0
	allDead := poll(killTimeout, func() bool {
		rounds++
		if rounds == roundsBeforePause {
			list.pause()
		}
		members = list()
		for _, pid := range members {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
		return len(members) == 0
	})
	if allDead {
		return nil
	}
	return &SurvivorsError{PIDs: members}
}

// pause stops the set, including any process that it forks meanwhile.
//
// It uses signals and not the cgroup freezer, because signals work on every node and a fork into
// a frozen cgroup would hang the supervisor. Parents, which have the lower ids, stop first and resume
// last, so that they do not see a child stop.
func (list lister) pause() {
	stopped := map[int]bool{}
	poll(time.Second, func() bool {
		known := len(stopped)
		for _, pid := range slices.Sorted(slices.Values(list())) {
			stopped[pid] = true
			_ = unix.Kill(pid, unix.SIGSTOP)
		}
		return len(stopped) == known
	})
}

func (list lister) resume() {
	for _, pid := range slices.Backward(slices.Sorted(slices.Values(list()))) {
		_ = unix.Kill(pid, unix.SIGCONT)
	}
}

// poll calls done at growing intervals until it returns true. It returns false if the time is up first.
func poll(timeout time.Duration, done func() bool) bool {
	deadline := time.Now().Add(timeout)
	pauses := newPollPauses()
	for !done() {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pauses.NextBackOff())
	}
	return true
}

func newPollPauses() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: 500 * time.Microsecond, MaxInterval: 50 * time.Millisecond, Multiplier: 2}
}

package volumes

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// thread is an OS thread with a mount namespace of its own. Go cannot mount
// between fork and exec, but a child inherits the namespace of the thread that
// forks it.
type thread struct {
	calls chan func()
	quit  chan struct{}
}

func newThread() (*thread, error) {
	t := &thread{calls: make(chan func()), quit: make(chan struct{})}
	ready := make(chan error)
	go t.serve(ready)
	err := <-ready
	if errors.Is(err, os.ErrPermission) && os.Geteuid() != 0 {
		return nil, errors.New("cannot mount: not root")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot mount: make a mount namespace (this takes CAP_SYS_ADMIN): %w", err)
	}
	return t, nil
}

// serve gives its thread a new mount namespace, and runs calls there until stop. It never
// unlocks that thread, so Go ends the thread instead of reusing it for other goroutines.
func (t *thread) serve(ready chan<- error) {
	runtime.LockOSThread()
	if unix.Gettid() == os.Getpid() {
		// The main thread will not do: it never ends, and /proc/self shows its namespace.
		// This goroutine keeps it occupied, so that the next try runs on another thread.
		defer runtime.UnlockOSThread()
		other := make(chan error)
		go t.serve(other)
		ready <- <-other
		return
	}
	err := unshareMounts()
	ready <- err
	if err != nil {
		return
	}
	for {
		select {
		case call := <-t.calls:
			call()
		case <-t.quit:
			return
		}
	}
}

// unshareMounts moves the calling thread into a new mount namespace.
func unshareMounts() error {
	if err := unix.Unshare(unix.CLONE_NEWNS | unix.CLONE_FS); err != nil {
		return err
	}
	// As a slave, the namespace still receives the node's new mounts, such as an
	// automounter's, but its own mounts do not reach the node.
	return unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, "")
}

// do runs f on the thread and returns its error.
func (t *thread) do(f func() error) error {
	result := make(chan error, 1)
	select {
	case t.calls <- func() { result <- f() }:
		return <-result
	case <-t.quit:
		return errors.New("the task's volumes are no longer mounted")
	}
}

func (t *thread) stop() { close(t.quit) }

package sandbox

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// Thread is an OS thread with a mount namespace of its own. Go cannot mount between
// fork and exec, but a child inherits the namespace of the thread that forks it.
//
// A thread holds a namespace without using a file descriptor, and a file system that
// hangs blocks only the job whose thread has touched it.
type Thread struct {
	id    int
	calls chan func()
	quit  chan struct{}
}

// NewThread starts a thread in a copy of the node's mount namespace.
func NewThread() (*Thread, error) { return startThread(unshareMounts) }

// Copy starts a thread in a copy of this one's mount namespace. It must not overlap with Stop.
func (t *Thread) Copy() (*Thread, error) {
	return startThread(func() error {
		if err := t.join(); err != nil {
			return err
		}
		return unshareMounts()
	})
}

// addHelper starts a second thread in t's namespace, which takes a call whenever t is busy, and stops with t.
// It runs prepare first. If it cannot start, t goes on alone.
func (t *Thread) addHelper(prepare func() error) {
	helper := &Thread{calls: t.calls, quit: t.quit}
	_ = helper.start(func() error {
		if err := t.join(); err != nil {
			return err
		}
		return prepare()
	})
}

func (t *Thread) start(enter func() error) error {
	ready := make(chan error)
	go t.serve(enter, ready)
	return <-ready
}

func startThread(enter func() error) (*Thread, error) {
	t := &Thread{calls: make(chan func()), quit: make(chan struct{})}
	err := t.start(enter)
	if errors.Is(err, os.ErrPermission) && os.Geteuid() != 0 {
		return nil, errors.New("cannot mount: not root")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot mount: make a mount namespace (this takes CAP_SYS_ADMIN): %w", err)
	}
	return t, nil
}

// serve calls enter on a thread of its own, and runs calls there until Stop. It never
// unlocks that thread, so Go ends the thread instead of reusing it for other goroutines.
func (t *Thread) serve(enter func() error, ready chan<- error) {
	runtime.LockOSThread()
	if unix.Gettid() == os.Getpid() {
		// The main thread will not do: it never ends, and /proc/self shows its namespace.
		// This goroutine keeps it occupied, so that the next try runs on another thread.
		defer runtime.UnlockOSThread()
		other := make(chan error)
		go t.serve(enter, other)
		ready <- <-other
		return
	}
	t.id = unix.Gettid()
	err := enter()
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

// join gives the calling thread the namespace and the root folder of t.
func (t *Thread) join() error {
	task := fmt.Sprint("/proc/self/task/", t.id)
	namespace, err := unix.Open(task+"/ns/mnt", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(namespace)
	root, err := unix.Open(task+"/root", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(root)
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return err
	}
	if err := unix.Setns(namespace, unix.CLONE_NEWNS); err != nil {
		return err
	}
	// Setns leads to the root of the namespace, which is the wrong one for an agent in a chroot.
	if err := unix.Fchdir(root); err != nil {
		return err
	}
	return unix.Chroot(".")
}

// Do runs f on the thread and returns its error. A process that f starts, and a file that it
// opens, see the thread's mounts. Goroutines that f starts do not. Calls run one at a time, unless the thread has a helper.
func (t *Thread) Do(f func() error) error {
	result := make(chan error, 1)
	select {
	case t.calls <- func() { result <- f() }:
		return <-result
	case <-t.quit:
		return errors.New("the task's folders are no longer mounted")
	}
}

// Stop ends the thread. The namespace goes when its last process has exited too.
func (t *Thread) Stop() { close(t.quit) }

// Confine keeps the processes that the calling thread starts from gaining rights by a setuid
// program, which their own volumes could deceive, and from making files that another project
// can read. It cannot be undone, so the goroutine must stay locked to its thread for good.
func Confine() error {
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return err
	}
	unix.Umask(0o077)
	return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
}

package runner

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

// Isolation says why the node cannot take non-admins' jobs, or returns nil.
func (u Users) Isolation() error {
	if os.Geteuid() != 0 && !u.chosen {
		return errors.New("its agent is not root, so it cannot switch users, and has no --task-user")
	}
	return nil
}

// forProject is whom a non-admin's task runs as.
func (u Users) forProject(name string) (*User, error) {
	if os.Geteuid() != 0 {
		return u.usual, u.Isolation()
	}
	if known, ok := u.projects.Load(name); ok {
		return known.(*User), nil
	}
	user, err := lookUpUser(name)
	if err == nil && (user.uid == 0 || user.gid == 0) {
		err = errors.New("it is root, or in root's group")
	}
	if err != nil {
		return nil, fmt.Errorf("the project's taskUser %s: %w", name, err)
	}
	u.projects.Store(name, user)
	return user, nil
}

func (a *Attempt) chooseUser() (err error) {
	if a.task.Confinement == nil {
		a.user = a.node.Users.forTask(a.task.RunAsNonRoot)
		return nil
	}
	a.user, err = a.node.Users.forProject(a.task.Confinement.User)
	return err
}

// confine keeps a non-admin's processes from gaining rights by a setuid program,
// which their own volumes could deceive, and from making files that another
// project can read. A process inherits both settings from the thread that forks it.
// A task with a view has a thread of its own, and all other confined tasks share one.
func (a *Attempt) confine() error {
	if a.task.Confinement == nil {
		return nil
	}
	if a.enter == nil {
		a.enter = onConfinedThread
	}
	return a.enter(func() error {
		if err := unix.Unshare(unix.CLONE_FS); err != nil {
			return nodeFault{fmt.Errorf("confine the task: %w", err)}
		}
		unix.Umask(0o077)
		return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	})
}

// confinedThread takes the functions to call on the thread that confined tasks share.
var confinedThread = sync.OnceValue(func() chan<- func() {
	calls := make(chan func())
	var serve func()
	serve = func() {
		runtime.LockOSThread() // It is never unlocked, so no other goroutine gets its settings.
		// The main thread's settings count as the whole process's. So it is parked, and another serves.
		if unix.Gettid() == os.Getpid() {
			go serve()
			select {}
		}
		for call := range calls {
			call()
		}
	}
	go serve()
	return calls
})

func onConfinedThread(f func() error) error {
	done := make(chan error)
	confinedThread() <- func() { done <- f() }
	return <-done
}

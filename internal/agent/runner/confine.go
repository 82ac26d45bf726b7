package runner

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/sandbox"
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
	switch users := a.node.Users; {
	case a.task.Confinement == nil:
		a.user = users.forTask(a.task.RunAsNonRoot)
	case a.isPersons():
		a.user, err = users.people.userOf(a.task.JobUID, a.task.Confinement.UnixUser)
	default:
		a.user, err = users.forProject(a.task.Confinement.User)
	}
	return err
}

// confine restricts the thread that starts a non-admin's processes, which inherit that. A sandbox's
// thread is confined already. On a node without sandboxes, the tasks that have no volumes share one.
func (a *Attempt) confine() error {
	isConfined := a.sandbox != nil && !a.hasOwnThread
	if a.task.Confinement == nil || isConfined {
		return nil
	}
	if a.enter == nil {
		a.enter = onConfinedThread
	}
	if err := a.enter(sandbox.Confine); err != nil {
		return nodeFault{fmt.Errorf("confine the task: %w", err)}
	}
	return nil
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

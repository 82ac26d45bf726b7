package procs

import (
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// InNetworkOf calls f on a thread that is in a process's network namespace.
func InNetworkOf(pid int, f func() error) error {
	theirs, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", pid))
	if err != nil {
		return err
	}
	defer theirs.Close()
	done := make(chan error)
	var enter func()
	enter = func() {
		runtime.LockOSThread()
		// The main thread's namespace counts as the whole process's. It is held here while another thread serves.
		if unix.Gettid() == os.Getpid() {
			defer runtime.UnlockOSThread()
			served := make(chan struct{})
			go func() {
				defer close(served)
				enter()
			}()
			<-served
			return
		}
		// This thread is never unlocked, so it ends with the goroutine.
		if err := unix.Setns(int(theirs.Fd()), unix.CLONE_NEWNET); err != nil {
			done <- os.NewSyscallError("setns", err)
			return
		}
		done <- f()
	}
	go enter()
	return <-done
}

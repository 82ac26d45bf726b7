package guest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// rebootStatus is how init asks for another boot.
const rebootStatus exitStatus = 42

// runBoard is the part of a VM that outlasts a reboot. It holds the root file
// system, and starts each boot's init in namespaces inside its own. As it is
// process 1, its end is the end of them all.
func runBoard(program string) error {
	var vm Config
	control := json.NewDecoder(os.Stdin)
	if err := control.Decode(&vm); err != nil {
		return err
	}
	orders := make(chan order)
	go func() {
		for {
			var o order
			if err := control.Decode(&o); err != nil {
				syscall.Exit(0) // The host has gone.
			}
			orders <- o
		}
	}()
	syscall.Umask(0o022)
	if err := enterRoot(program); err != nil {
		return err
	}
	if err := inOrder(vm.installImage, vm.createDisks, dropCapabilities); err != nil {
		return err
	}
	for {
		if again, err := boot(orders); !again {
			return err
		}
	}
}

// boot runs one init to its end, and reports whether another is to follow.
func boot(orders <-chan order) (again bool, err error) {
	fmt.Print(".") // The host counts boots by the bytes on standard output.
	process := &exec.Cmd{
		Path: programFile, Args: []string{initRole}, Stdout: os.Stderr, Stderr: os.Stderr,
		SysProcAttr: &syscall.SysProcAttr{Cloneflags: namespaces},
	}
	// Init closes this once it listens for signals.
	ready, readyEnd, err := os.Pipe()
	if err != nil {
		return false, err
	}
	defer ready.Close()
	process.ExtraFiles = []*os.File{readyEnd}
	if err := errors.Join(process.Start(), readyEnd.Close()); err != nil {
		return false, err
	}
	_, _ = io.Copy(io.Discard, ready)

	ended := make(chan error)
	go func() { ended <- process.Wait() }()
	ordered, off := false, false
	for {
		select {
		case o := <-orders:
			ordered = true
			if !o.Reboot {
				off = true
			}
			signal := syscall.SIGKILL
			if o.Graceful && o.Reboot {
				signal = rebootSignal
			} else if o.Graceful {
				signal = powerOffSignal
			}
			_ = process.Process.Signal(signal) // It may have ended.
		case err := <-ended:
			if ordered {
				return !off, nil
			}
			return process.ProcessState.ExitCode() == int(rebootStatus), err
		}
	}
}

// dropCapabilities takes from this thread's children the capabilities that would reach
// beyond their namespaces: to devices, kernel modules, the clock and the network's set-up.
func dropCapabilities() error {
	const kept uint64 = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID |
		1<<unix.CAP_KILL | 1<<unix.CAP_SETGID | 1<<unix.CAP_SETUID | 1<<unix.CAP_SETPCAP | 1<<unix.CAP_SETFCAP |
		1<<unix.CAP_NET_BIND_SERVICE | 1<<unix.CAP_SYS_CHROOT | 1<<unix.CAP_SYS_PTRACE | 1<<unix.CAP_AUDIT_WRITE |
		1<<unix.CAP_SYS_ADMIN // for mounts
	for capability := range uintptr(64) {
		if kept&(1<<capability) != 0 {
			continue
		}
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil && !errors.Is(err, unix.EINVAL) {
			return fmt.Errorf("drop capability %d: %w", capability, err)
		}
	}
	return nil
}

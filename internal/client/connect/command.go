package connect

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// forwardedSignals are those that would otherwise end this process, or that programs give a meaning.
var forwardedSignals = []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM}

// StartError says that the command could not be started.
type StartError struct{ Cause error }

func (e *StartError) Error() string { return e.Cause.Error() }
func (e *StartError) Unwrap() error { return e.Cause }

func catchSignals() chan os.Signal {
	signals := make(chan os.Signal, len(forwardedSignals))
	for _, each := range forwardedSignals {
		if !signal.Ignored(each) { // What nohup has ignored stays so for the command.
			signal.Notify(signals, each)
		}
	}
	return signals
}

func releaseSignals(signals chan os.Signal) { signal.Stop(signals) }

// runCommand leaves the command in this process group, so that the terminal and the shell's job control treat both as one.
func runCommand(command, env []string, signals <-chan os.Signal) (*os.ProcessState, error) {
	cmd := exec.Command(command[0], command[1:]...)
	if errors.Is(cmd.Err, exec.ErrDot) { // The user's PATH decides, as in a shell.
		cmd.Err = nil
	}
	cmd.Env = env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = endWithParent()

	runtime.LockOSThread() // To the kernel, the parent is the thread that forked.
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		return nil, &StartError{err}
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case received := <-signals:
			if !cameFromKeyboard(received) {
				_ = cmd.Process.Signal(received) // It may have just ended.
			}
		case err := <-ended:
			if cmd.ProcessState == nil {
				return nil, err
			}
			return cmd.ProcessState, nil
		}
	}
}

// cameFromKeyboard reports whether the terminal has presumably sent a signal to the command as
// well. Many programs take a second Ctrl-C as the order to skip their cleaning up.
func cameFromKeyboard(received os.Signal) bool {
	if received != syscall.SIGINT && received != syscall.SIGQUIT {
		return false
	}
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer terminal.Close()
	foreground, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground == syscall.Getpgrp()
}

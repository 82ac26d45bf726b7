package connect

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
)

const shell = "/bin/sh"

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

// runCommand leaves the command in this process group, so that the terminal and the shell's job control treat both as one.
func runCommand(command, env []string, signals <-chan os.Signal) (*os.ProcessState, error) {
	witness := startWitness()
	defer func() { witness.dismiss() }()
	runtime.LockOSThread() // To the kernel, the parent is the thread that forked.
	defer runtime.UnlockOSThread()
	cmd, err := startCommand(command, env)
	if errors.Is(err, syscall.ENOEXEC) { // Shells and env take such a file for a script without "#!".
		cmd, err = startCommand(append([]string{shell, cmd.Path}, command[1:]...), env)
	}
	if err != nil {
		return nil, &StartError{err}
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case received := <-signals:
			previous := witness
			witness = startWitness()
			reachedGroup := previous.dismiss() == received
			if !reachedGroup || !isKeyboardSignal(received) || !sharesGroup(cmd.Process) {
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

func startCommand(command, env []string) (*exec.Cmd, error) {
	cmd := exec.Command(command[0], command[1:]...)
	if errors.Is(cmd.Err, exec.ErrDot) { // The user's PATH decides, as in a shell.
		cmd.Err = nil
	}
	cmd.Env = env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = endWithParent()
	return cmd, cmd.Start()
}

// isKeyboardSignal reports whether a signal is one that must not reach the command twice.
// Many programs take a second Ctrl-C as the order to skip their cleaning up.
func isKeyboardSignal(received os.Signal) bool {
	return received == syscall.SIGINT || received == syscall.SIGQUIT
}

// sharesGroup reports whether a process is still in this one's group, which programs such as timeout leave.
func sharesGroup(process *os.Process) bool {
	group, err := syscall.Getpgid(process.Pid)
	return err == nil && group == syscall.Getpgrp()
}

package slurm

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/shared/step"
)

const plainShell = "/bin/sh"

// findCommand prepares the command that salloc runs on the user's own machine.
func (r *sallocRun) findCommand() (*exec.Cmd, error) {
	if r.WorkDir != "" {
		if info, err := os.Stat(r.WorkDir); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("--chdir: %s is not a folder", r.WorkDir)
		}
	}
	words := r.commandLine()
	name := words[0]
	if strings.Contains(name, "/") && !filepath.IsAbs(name) {
		name, _ = filepath.Abs(filepath.Join(r.WorkDir, name)) // Without a current folder, the command is not found.
	}
	path, err := exec.LookPath(name)
	if errors.Is(err, exec.ErrDot) { // The user's PATH decides, as in a shell.
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, fmt.Errorf("Unable to find command %q: %w", words[0], errors.Unwrap(err))
	}
	return &exec.Cmd{Path: path, Args: words, Dir: r.WorkDir, Stdin: r.In, Stdout: r.Out, Stderr: r.Err}, nil
}

// environment is the user's, with the allocation in place of any job in which salloc itself runs.
func (a *allocation) environment(command *exec.Cmd) []string {
	pairs := command.Environ()
	if os.Getenv("SLURM_JOB_ID") != "" {
		pairs = slices.DeleteFunc(pairs, func(pair string) bool {
			name, _, _ := strings.Cut(pair, "=")
			describesJob := strings.HasPrefix(name, "SLURM") && notPassedOn.MatchString(name) || setByOptions.MatchString(name)
			return describesJob || name == step.NodesVariable || name == step.KeyVariable
		})
	}
	for name, value := range a.variables {
		pairs = append(pairs, name+"="+value)
	}
	return append(pairs, a.settings...)
}

// runWithin runs the command, and releases the allocation after it. The command stays in salloc's
// process group, so that the terminal and the shell's job control treat both as one.
func (r *sallocRun) runWithin(a *allocation, command *exec.Cmd) error {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, notIgnored(syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2)...)
	defer signal.Stop(signals)
	command.Env = a.environment(command)
	command, err := startAsShellsDo(command)
	status := syscall.WaitStatus(1 << 8)
	if err == nil {
		status = r.follow(a, command, signals)
	} else {
		r.complain("Unable to run command %q: %v", r.commandLine()[0], err)
	}
	signal.Stop(signals) // Ctrl-C now ends a wait for the server, and the keeper releases the job.
	if !a.reportEnd() {
		a.tell("Relinquishing job allocation %d", a.number)
	}
	if status.Signaled() {
		a.release(farewellAfter(128+int(status.Signal()), unix.SignalName(status.Signal())))
		return exit(1)
	}
	a.release(farewellAfter(status.ExitStatus(), ""))
	return exit(status.ExitStatus())
}

// startAsShellsDo takes a file that the kernel cannot run for a script without "#!".
func startAsShellsDo(command *exec.Cmd) (*exec.Cmd, error) {
	err := command.Start()
	if !errors.Is(err, syscall.ENOEXEC) {
		return command, err
	}
	script := &exec.Cmd{
		Path: plainShell, Args: append([]string{plainShell, command.Path}, command.Args[1:]...),
		Dir: command.Dir, Env: command.Env, Stdin: command.Stdin, Stdout: command.Stdout, Stderr: command.Stderr,
	}
	return script, script.Start()
}

// follow waits for the command's end. The command outlives a revoked allocation, since it may be the user's shell.
func (r *sallocRun) follow(a *allocation, command *exec.Cmd, signals <-chan os.Signal) syscall.WaitStatus {
	done := make(chan struct{})
	go func() {
		_ = command.Wait() // The state says how it ended.
		close(done)
	}()
	revoked := a.ended
	for {
		select {
		case <-done:
			return command.ProcessState.Sys().(syscall.WaitStatus)
		case <-revoked:
			revoked = nil
			a.reportEnd()
			if r.killSignal != 0 {
				_ = command.Process.Signal(r.killSignal) // It may have just ended.
			}
		case received := <-signals:
			r.passOn(a, command.Process, received)
		}
	}
}

// passOn hands a signal to the command. One that is meant to end salloc also cancels the job, as the command may ignore it.
func (r *sallocRun) passOn(a *allocation, command *os.Process, received os.Signal) {
	isFromKeyboard := (received == syscall.SIGINT || received == syscall.SIGQUIT) && hasKeyboard()
	if isFromKeyboard { // The command has got it too, and decides for itself.
		return
	}
	_ = command.Signal(received) // It may have just ended.
	if received == syscall.SIGUSR1 || received == syscall.SIGUSR2 {
		return
	}
	if err := a.lease.end(r.ctx, farewell{Cancels: true}); err != nil {
		r.complain("Unable to clean up job allocation %d: %v", a.number, err)
	}
}

// hasKeyboard reports whether Ctrl-C at a terminal would reach this process's group.
func hasKeyboard() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close()
	foreground, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground == syscall.Getpgrp()
}

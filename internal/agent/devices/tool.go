package devices

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
	"unicode"
)

const (
	maxOutputBytes = 1 << 20
	maxTextRunes   = 300 // of a message that is passed on
)

// tool runs a program that may hang, even in a driver where no signal ends it.
type tool struct {
	path    string
	running atomic.Int32
}

// run returns the tool's standard output, even if its exit status is not 0. Its errors are
// worded to follow the tool's name, as in "nvidia-smi did not start".
func (t *tool) run(ctx context.Context, args ...string) (string, error) {
	const maxStuckRuns = 3
	if t.running.Load() >= maxStuckRuns {
		return "", errors.New("hung, and its earlier runs cannot be killed")
	}
	var stdout, stderr cappedBuffer
	cmd := exec.Command(t.path, args...) //nolint:noctx // The whole group is killed below, without waiting for it.
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.WaitDelay = time.Second // A child left behind may hold the pipes.
	if err := cmd.Start(); err != nil {
		return "", fmt.Errorf("did not start: %w", err)
	}
	defer func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }() // This usually fails, because the group has already ended.

	t.running.Add(1)
	ended := make(chan error, 1)
	go func() {
		err := cmd.Wait()
		t.running.Add(-1)
		ended <- err
	}()
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case err := <-ended:
		switch {
		case stdout.full:
			return "", fmt.Errorf("printed more than the limit of %d bytes", maxOutputBytes)
		case err != nil && !errors.Is(err, exec.ErrWaitDelay):
			return string(stdout.data), fmt.Errorf("failed with %w: %q", err, oneLine(string(stderr.data)+" "+string(stdout.data)))
		}
		return string(stdout.data), nil
	}
}

// cappedBuffer collects output and fails a write past maxOutputBytes, which closes the program's pipe.
type cappedBuffer struct {
	data []byte
	full bool
}

func (c *cappedBuffer) Write(p []byte) (int, error) {
	if len(c.data)+len(p) > maxOutputBytes {
		c.full = true
		return 0, errors.New("too much output")
	}
	c.data = append(c.data, p...)
	return len(p), nil
}

// oneLine turns a tool's output into one short line of printable text.
func oneLine(s string) string {
	words := strings.FieldsFunc(s, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) })
	line := []rune(strings.Join(words, " "))
	if len(line) > maxTextRunes {
		return string(line[:maxTextRunes]) + "..."
	}
	return string(line)
}

func invalidOutput(format string, args ...any) error {
	return fmt.Errorf("printed invalid output: "+format, args...)
}

// Package terminal lends the caller's terminal to a command that runs on a node.
package terminal

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/candor-batch/candor/internal/shared/stream"
)

// Terminal is the caller's.
type Terminal struct{ keyboard, screen int }

// Find returns the caller's terminal, or nil unless both streams are one and this process may read from it.
func Find(stdin io.Reader, stdout io.Writer) *Terminal {
	keyboard, hasKeyboard := descriptorOf(stdin)
	screen, hasScreen := descriptorOf(stdout)
	if !hasKeyboard || !hasScreen || IsInBackground(stdin) {
		return nil
	}
	return &Terminal{keyboard: keyboard, screen: screen}
}

// IsInBackground reports whether stdin is a terminal that another of the shell's jobs has. Reading from it would stop this process.
func IsInBackground(stdin io.Reader) bool {
	fd, isTerminal := descriptorOf(stdin)
	if !isTerminal {
		return false
	}
	foreground, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err == nil && foreground != own
}

// Is reports whether a stream is a terminal.
func Is(stream any) bool {
	_, isTerminal := descriptorOf(stream)
	return isTerminal
}

func descriptorOf(stream any) (fd int, isTerminal bool) {
	file, isFile := stream.(*os.File)
	if !isFile {
		return 0, false
	}
	fd = int(file.Fd())
	return fd, term.IsTerminal(fd)
}

// Describe returns what a node needs to make a terminal like this one.
func (t *Terminal) Describe() *stream.Terminal {
	return &stream.Terminal{Type: os.Getenv("TERM"), Size: t.Size()}
}

// Size returns the present size, or the usual one if the terminal has none.
func (t *Terminal) Size() stream.Size {
	size, err := unix.IoctlGetWinsize(t.screen, unix.TIOCGWINSZ)
	if err != nil {
		size = &unix.Winsize{}
	}
	return stream.Size{Rows: cmp.Or(size.Row, 24), Columns: cmp.Or(size.Col, 80)}
}

// MakeRaw passes every key on as it is typed, Ctrl-C too, until restore is called, which may happen more than once.
// The caller must catch the signals that would end this process, or the terminal would stay raw.
func (t *Terminal) MakeRaw() (restore func(), err error) {
	before, err := term.MakeRaw(t.keyboard)
	if err != nil {
		return nil, fmt.Errorf("set up the terminal: %w", err)
	}
	return sync.OnceFunc(func() {
		_ = term.Restore(t.keyboard, before) // This fails only if the terminal is gone.
	}), nil
}

// WatchSize calls resized with the present size, and again after each change, until ctx ends.
func (t *Terminal) WatchSize(ctx context.Context, resized func(stream.Size)) {
	changes := make(chan os.Signal, 1)
	signal.Notify(changes, unix.SIGWINCH)
	defer signal.Stop(changes)
	for {
		resized(t.Size())
		select {
		case <-changes:
		case <-ctx.Done():
			return
		}
	}
}

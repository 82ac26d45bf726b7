// Package pseudoterm makes the terminals of commands that run inside a task. It is internal to Candor.
package pseudoterm

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/shared/stream"
)

// Master is the node's end of a terminal. It takes deadlines, and Close interrupts a read or a write.
type Master struct{ *os.File }

// Open makes a terminal, and returns the end for the command too. The caller closes that once the command has started.
//
// Call it with the task's view of the files and its user's rights. The terminal
// then lies in the task's /dev/pts, and belongs to that user.
func Open(size stream.Size) (_ Master, commandEnd *os.File, err error) {
	blocking, commandEnd, err := pty.Open()
	if err != nil {
		return Master{}, nil, fmt.Errorf("make a terminal: %w", err)
	}
	defer blocking.Close()
	// The library's file does not go through Go's poller, so a copy takes its place.
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return Master{}, nil, errors.Join(fmt.Errorf("make a terminal: %w", err), commandEnd.Close())
	}
	_ = unix.SetNonblock(fd, true) // The descriptor is valid.
	master := Master{os.NewFile(uintptr(fd), "terminal")}
	master.Resize(size)
	_ = commandEnd.Chmod(0o600) // Otherwise the group tty could write to it. Its owner may always do this.
	eraseWholeCharacters(int(commandEnd.Fd()))
	return master, commandEnd, nil
}

// eraseWholeCharacters makes the backspace key remove all bytes of a character in UTF-8.
func eraseWholeCharacters(fd int) {
	if modes, err := unix.IoctlGetTermios(fd, unix.TCGETS); err == nil {
		modes.Iflag |= unix.IUTF8
		_ = unix.IoctlSetTermios(fd, unix.TCSETS, modes) // The terminal works without it.
	}
}

// Read returns io.EOF once no process has the command's end open.
func (m Master) Read(data []byte) (int, error) {
	n, err := m.File.Read(data)
	if errors.Is(err, unix.EIO) {
		return n, io.EOF
	}
	return n, err
}

// WriteTo keeps io.Copy from going around Read.
func (m Master) WriteTo(w io.Writer) (int64, error) { return io.Copy(w, struct{ io.Reader }{m}) }

// Resize sets the size, and the kernel tells the command of it. It does nothing after Close.
func (m Master) Resize(size stream.Size) {
	if conn, err := m.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) {
			_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
		})
	}
}

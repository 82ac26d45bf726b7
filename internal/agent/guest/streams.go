package guest

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/pseudoterm"
	"github.com/candor-batch/candor/internal/shared/stream"
)

// Streams are the node's ends of a guest's input, output and errors: three pipes, or one terminal for all.
type Streams []*os.File

func (s Streams) isTerminal() bool { return len(s) == 1 }

// openStreams also returns the guest's three ends, which the caller closes once it has started.
func openStreams(terminal *stream.Size) (streams Streams, farEnds []*os.File, err error) {
	if terminal != nil {
		master, farEnd, err := pseudoterm.Open(*terminal)
		if err != nil {
			return nil, nil, err
		}
		return Streams{master.File}, []*os.File{farEnd, farEnd, farEnd}, nil
	}
	for _, isInput := range []bool{true, false, false} {
		nearEnd, farEnd, err := os.Pipe()
		if err != nil {
			closeAll(streams)
			closeAll(farEnds)
			return nil, nil, err
		}
		if isInput {
			nearEnd, farEnd = farEnd, nearEnd
		}
		streams = append(streams, nearEnd)
		farEnds = append(farEnds, farEnd)
	}
	return streams, farEnds, nil
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close() // It may be closed already.
	}
}

// Close also ends a Write that is waiting.
func (s Streams) Close() { closeAll(s) }

// Write passes on input. It waits while the guest does not read.
func (s Streams) Write(data []byte) (int, error) { return s[0].Write(data) }

// CloseInput ends the input of a pipe. On a terminal, that is what Ctrl-D is for.
func (s Streams) CloseInput() {
	if !s.isTerminal() {
		_ = s[0].Close() // It may be closed already.
	}
}

// Resize changes the size of the terminal, if there is one.
func (s Streams) Resize(size stream.Size) {
	if s.isTerminal() {
		pseudoterm.Master{File: s[0]}.Resize(size)
	}
}

// CopyOutput copies in the background. Call finish once the guest has ended, to copy the rest and close the streams.
func (s Streams) CopyOutput(stdout, stderr io.Writer) (finish func()) {
	sources := s
	if !s.isTerminal() {
		sources = s[1:]
	}
	sinks := []io.Writer{stdout, stderr}
	var copying sync.WaitGroup
	for i, source := range sources {
		copying.Go(func() { copyUntilDeadline(sinks[i], source) })
	}
	return func() {
		for _, source := range sources { // One of the task's own processes may have opened the other end, so no end of file need come.
			_ = source.SetReadDeadline(time.Now())
		}
		copying.Wait()
		s.Close()
	}
}

const (
	readBytes = 64 << 10
	// maxUnreadBytes is the most that Linux lets a user's pipe hold by default.
	maxUnreadBytes = 1 << 20
)

// copyUntilDeadline also copies what the source holds when its deadline passes.
func copyUntilDeadline(sink io.Writer, source *os.File) {
	buffer := make([]byte, readBytes)
	_, err := io.CopyBuffer(sink, struct{ io.Reader }{source}, buffer) // The file's own WriteTo would not use the buffer.
	if errors.Is(err, os.ErrDeadlineExceeded) {
		_, _ = io.CopyBuffer(sink, io.LimitReader(withoutWaiting{source}, maxUnreadBytes), buffer) // The sink's owner hears of its errors.
	}
}

// withoutWaiting reads a file whatever its deadline, and takes a lack of data for its end.
type withoutWaiting struct{ file *os.File }

func (w withoutWaiting) Read(buffer []byte) (int, error) {
	count := 0
	if conn, err := w.file.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { count, _ = unix.Read(int(fd), buffer) })
	}
	if count <= 0 {
		return 0, io.EOF
	}
	return count, nil
}

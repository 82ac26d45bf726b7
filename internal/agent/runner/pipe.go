package runner

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/procs"
)

const (
	readSize = 64 << 10
	// maxPipeBytes is the most that Linux lets a user's pipe hold by default.
	maxPipeBytes = 1 << 20
)

// A pipe takes a buffer only while it has something to read.
var readBuffers = sync.Pool{New: func() any { return new([readSize]byte) }}

// pipe copies one of a script's streams to the log. It outlasts the script if a
// daemon has inherited the other end.
type pipe struct {
	file *os.File
	fd   int
	sink io.WriteCloser

	mu     sync.Mutex // held from a read until its bytes are in the log
	closed atomic.Bool
}

func newPipe(sink io.WriteCloser, writer *User) (_ *pipe, writeEnd int, err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, 0, os.NewSyscallError("make a pipe", err)
	}
	_, _ = unix.FcntlInt(uintptr(ends[0]), unix.F_SETFL, unix.O_NONBLOCK)
	if writer.credential != nil {
		_ = unix.Fchown(ends[1], writer.uid, writer.gid) // Otherwise that user could not open /dev/stderr.
	}
	p := &pipe{file: os.NewFile(uintptr(ends[0]), "output"), fd: ends[0], sink: sink}
	go p.follow()
	return p, ends[1], nil
}

func (p *pipe) follow() {
	defer p.file.Close()
	if conn, err := p.file.SyscallConn(); err == nil {
		_ = conn.Read(func(uintptr) bool {
			for p.copySome() {
			}
			return p.isClosed()
		})
	}
}

// copySome reads once, and reports whether there may be more at once.
func (p *pipe) copySome() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isClosed() {
		return false
	}
	buffer := readBuffers.Get().(*[readSize]byte)
	defer readBuffers.Put(buffer)
	n, err := unix.Read(p.fd, buffer[:])
	switch {
	case n > 0:
		_, _ = p.sink.Write(buffer[:n]) // The log takes everything.
	case errors.Is(err, unix.EAGAIN):
		return false
	case !errors.Is(err, unix.EINTR):
		p.closeSink()
	}
	return true
}

// drain copies what has been written so far. A daemon that writes on cannot hold it up.
func (p *pipe) drain() {
	for range maxPipeBytes/readSize + 1 {
		if !p.copySome() {
			return
		}
	}
}

// close drains the pipe for the last time.
func (p *pipe) close() {
	p.drain()
	p.mu.Lock()
	p.closeSink()
	p.mu.Unlock()
	_ = p.file.Close()
}

func (p *pipe) closeSink() {
	wasClosed := p.closed.Swap(true)
	if !wasClosed {
		_ = p.sink.Close()
	}
}

func (p *pipe) isClosed() bool { return p.closed.Load() }

func anyOpen(pipes []*pipe) bool {
	return slices.ContainsFunc(pipes, func(p *pipe) bool { return !p.isClosed() })
}

// drainOutput copies the rest of the output of a process that has exited. It first waits
// for filters such as tee, which may still hold some of it.
func (a *Attempt) drainOutput(ctx context.Context, process *procs.Process, pipes []*pipe) {
	if process.AwaitFilters(ctx) {
		a.hasLeftovers.Store(true)
	}
	for _, p := range pipes {
		p.drain()
	}
}

// noteCutPipe warns that a process which may still hold output of the task is about to be ended.
func (a *Attempt) noteCutPipe(runnable int) {
	a.cutPipeNotice.Do(func() {
		a.log.Notice(runnable, "a process that reads from a pipe is being ended; any output that it has yet to pass on is missing")
	})
}

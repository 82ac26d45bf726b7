package container

import (
	"bytes"
	"io"
	"time"
)

const (
	chunkBytes = 32 << 10
	// maxChunksAhead covers all that the engine and the kernel can hold of a guest's output, which is under 2 MiB.
	maxChunksAhead = 256
	// stallInterval is how often a reader that is held up asks whether the guest has exited.
	stallInterval = 100 * time.Millisecond
)

// aheadReader passes a guest's output on at its reader's pace, but takes in the rest at once when the guest
// has exited. Docker drops whatever it could not hand over within two seconds of the exit.
type aheadReader struct {
	chunks chan []byte
	taken  chan struct{}
	unread []byte
}

// readAhead follows a source until it fails. Call discard unless the result is read to its end.
func readAhead(source io.Reader, hasExited func() bool) *aheadReader {
	r := &aheadReader{chunks: make(chan []byte, maxChunksAhead), taken: make(chan struct{}, 1)}
	go r.fill(source, hasExited)
	return r
}

func (r *aheadReader) fill(source io.Reader, hasExited func() bool) {
	defer close(r.chunks)
	buffer := make([]byte, chunkBytes)
	isOver := false
	for {
		count, err := source.Read(buffer)
		if count > 0 {
			r.chunks <- bytes.Clone(buffer[:count])
		}
		if err != nil { // An engine that has input left over resets the connection, so any error is just the end.
			return
		}
		for len(r.chunks) > 1 && !isOver {
			select {
			case <-r.taken:
			case <-time.After(stallInterval):
				isOver = hasExited()
			}
		}
	}
}

func (r *aheadReader) Read(buffer []byte) (int, error) {
	if len(r.unread) == 0 {
		chunk, isOpen := <-r.chunks
		if !isOpen {
			return 0, io.EOF
		}
		r.unread = chunk
		select {
		case r.taken <- struct{}{}:
		default:
		}
	}
	count := copy(buffer, r.unread)
	r.unread = r.unread[count:]
	return count, nil
}

// discard drops the rest in the background, until the source fails.
func (r *aheadReader) discard() {
	go func() { _, _ = io.Copy(io.Discard, r) }()
}

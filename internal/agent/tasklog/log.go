// Package tasklog turns what an attempt prints into reports: log chunks within
// the attempt's limit, custom events, and the files of a PATH log. It is
// internal to Candor.
package tasklog

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

const (
	// coalesceFor is the least time between two flushes of a trickle. Output that
	// follows a silence goes at once, so that a killed agent loses little.
	coalesceFor = 50 * time.Millisecond
	// maxOrdered is how many changes of stream are kept in order in that time.
	// Past it, bytes join their stream's last chunk.
	maxOrdered = 16
)

// Log is the output of one attempt. Its memory is bounded whatever is written.
type Log struct {
	report func(agentproto.Report)

	mu        sync.Mutex
	limit     limiter
	pending   []model.LogChunk
	size      int // of pending
	lastFlush time.Time
	timer     *time.Timer // set while a flush is to come
	files     *Files      // nil without a PATH log
	closed    bool

	customEvents, runnableEvents int
}

// New makes a Log that keeps maxBytes of output, or all if that is 0.
func New(maxBytes int64, report func(agentproto.Report)) *Log {
	l := &Log{report: report}
	l.limit = newLimiter(maxBytes, func(chunk model.LogChunk) { report(agentproto.Report{Log: &chunk}) })
	return l
}

// CopyTo sends all later output to a PATH log too, until CloseFiles.
func (l *Log) CopyTo(files *Files) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.files = files
}

// Writer takes one stream of one runnable. Closing it ends the last line.
func (l *Log) Writer(runnable int, stream model.Stream) io.WriteCloser {
	return &writer{log: l, runnable: runnable, stream: stream}
}

type writer struct {
	log      *Log
	runnable int
	stream   model.Stream
	lines    lineBuffer
}

func (w *writer) Write(data []byte) (int, error) {
	l := w.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return len(data), nil
	}
	now := time.Now()
	for piece := range slices.Chunk(data, agentproto.MaxChunkBytes) {
		l.add(model.LogChunk{Runnable: w.runnable, Stream: w.stream, Time: now.UTC(), Data: piece})
	}
	if wait := coalesceFor - now.Sub(l.lastFlush); wait <= 0 {
		l.flush()
	} else if l.timer == nil {
		l.timer = time.AfterFunc(wait, l.Flush)
	}
	w.lines.write(data, w.consume)
	return len(data), nil
}

func (w *writer) Close() error {
	w.log.mu.Lock()
	defer w.log.mu.Unlock()
	if !w.log.closed {
		w.lines.flush(w.consume)
	}
	return nil
}

// consume takes whole lines.
func (w *writer) consume(lines []byte) {
	w.log.findEvents(w.runnable, lines)
	w.log.copyToFiles(w.runnable, w.stream, lines)
}

func (l *Log) copyToFiles(runnable int, stream model.Stream, lines []byte) {
	if l.files == nil {
		return
	}
	if err := l.files.write(runnable, stream, lines, time.Now()); err != nil {
		_ = l.files.Close()
		l.files = nil
		l.notice(runnable, "the PATH log ends here: %v", err)
	}
}

// add copies a chunk into pending.
func (l *Log) add(chunk model.LogChunk) {
	if l.size+len(chunk.Data) > agentproto.MaxChunkBytes {
		l.flush()
	}
	l.size += len(chunk.Data)
	for i := len(l.pending) - 1; i >= 0; i-- {
		if last := &l.pending[i]; sameSource(*last, chunk) {
			last.Data = append(last.Data, chunk.Data...)
			return
		}
		if len(l.pending) < maxOrdered {
			break
		}
	}
	chunk.Data = slices.Clone(chunk.Data)
	l.pending = append(l.pending, chunk)
}

func sameSource(a, b model.LogChunk) bool { return a.Runnable == b.Runnable && a.Stream == b.Stream }

// Flush reports the output that waits to be coalesced.
func (l *Log) Flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flush()
}

func (l *Log) flush() {
	if l.timer != nil {
		l.timer.Stop()
		l.timer = nil
	}
	if len(l.pending) == 0 {
		return
	}
	for _, chunk := range l.pending {
		l.limit.add(chunk)
	}
	l.pending = nil
	l.size = 0
	l.lastFlush = time.Now()
}

// Notice tells whoever reads the output something, in one line.
func (l *Log) Notice(runnable int, format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.notice(runnable, format, args...)
}

func (l *Log) notice(runnable int, format string, args ...any) {
	l.line(noticeChunk(runnable, format, args...))
}

// Record adds a line to the agent's routine record.
func (l *Log) Record(runnable int, format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.line(lineChunk(runnable, model.AgentLog, fmt.Sprintf(format, args...)))
}

func (l *Log) line(chunk model.LogChunk) {
	if l.closed {
		return
	}
	l.flush()
	l.limit.add(chunk)
	l.copyToFiles(chunk.Runnable, chunk.Stream, chunk.Data)
}

func noticeChunk(runnable int, format string, args ...any) model.LogChunk {
	return lineChunk(runnable, model.Notice, "candor: "+fmt.Sprintf(format, args...))
}

func lineChunk(runnable int, stream model.Stream, text string) model.LogChunk {
	text = strings.ReplaceAll(Truncate(text), "\n", " ")
	return model.LogChunk{Runnable: runnable, Stream: stream, Time: time.Now().UTC(), Data: []byte(text + "\n")}
}

// CloseFiles ends the PATH log. A network file system may report a failed write
// only now.
func (l *Log) CloseFiles() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	files := l.files
	if files == nil {
		return nil
	}
	l.files = nil
	if err := files.Close(); err != nil {
		return fmt.Errorf("the PATH log may be incomplete: %w", err)
	}
	return nil
}

// Close reports all that is held back. Later output is dropped.
func (l *Log) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flush()
	l.limit.close()
	l.closed = true
}

package view

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/candor-batch/candor/openapi/client"
)

// maxHeld bounds the bytes of all unfinished lines that Logs keeps back.
const maxHeld = 4 << 20

// Logs merges the output of a job's attempts, so that no line mixes the text of
// two attempts. The bytes of a single attempt come out exactly as they went in.
type Logs struct {
	// Interleaved says that several tasks write at once. The start of a line is
	// then kept back until its end comes, or until Flush.
	Interleaved bool
	// Prefix puts the task's index before each line.
	Prefix bool

	held       map[logSource][]byte // the unfinished line of each source
	heldBytes  int
	midLine    bool      // The last output did not end its line.
	lastSource logSource // the source of the last output
}

// logSource is the writer of a line: an attempt, or the agent that runs it.
type logSource struct {
	task, attempt int
	agent         bool
}

// Add returns the bytes that the entries make ready to print.
func (l *Logs) Add(entries []client.LogEntry) (out []byte) {
	for _, entry := range entries {
		source := logSource{task: entry.Task, attempt: entry.Attempt}
		if entry.Stream == client.StreamNotice || entry.Stream == client.StreamAgent {
			out = l.emit(out, source, l.take(source))
			source.agent = true
		}
		ready := len(entry.Data)
		if l.Interleaved {
			ready = bytes.LastIndexByte(entry.Data, '\n') + 1
		}
		if ready > 0 {
			out = l.emit(out, source, l.take(source))
			out = l.emit(out, source, entry.Data[:ready])
		}
		if rest := entry.Data[ready:]; len(rest) > 0 {
			if l.held == nil {
				l.held = map[logSource][]byte{}
			}
			l.held[source] = append(l.held[source], rest...)
			l.heldBytes += len(rest)
		}
	}
	if l.heldBytes > maxHeld {
		out = append(out, l.Flush()...)
	}
	return out
}

// Holding reports whether Flush has anything to give.
func (l *Logs) Holding() bool { return l.heldBytes > 0 }

// Flush returns the unfinished lines.
func (l *Logs) Flush() (out []byte) {
	sources := slices.SortedFunc(maps.Keys(l.held), func(a, b logSource) int {
		return cmp.Or(cmp.Compare(a.task, b.task), cmp.Compare(a.attempt, b.attempt))
	})
	for _, source := range sources {
		out = l.emit(out, source, l.take(source))
	}
	return out
}

// take removes and returns the unfinished line of a source.
func (l *Logs) take(source logSource) []byte {
	data := l.held[source]
	delete(l.held, source)
	l.heldBytes -= len(data)
	return data
}

// emit appends data to out. It first ends a line that another source left unfinished.
func (l *Logs) emit(out []byte, source logSource, data []byte) []byte {
	for line := range bytes.Lines(data) {
		if l.midLine && source != l.lastSource {
			out = append(out, '\n')
			l.midLine = false
		}
		switch {
		case !l.Prefix || l.midLine:
		case source.attempt == 0:
			out = fmt.Appendf(out, "[%d] ", source.task)
		default:
			out = fmt.Appendf(out, "[%d.%d] ", source.task, source.attempt)
		}
		out = append(out, line...)
		l.midLine = line[len(line)-1] != '\n'
		l.lastSource = source
	}
	return out
}

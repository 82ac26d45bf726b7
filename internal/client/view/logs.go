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

// Logs merges the output of a job's attempts, so that no line holds the text of
// two. The bytes of a single attempt come out exactly as they went in.
type Logs struct {
	// Interleaved says that several tasks write at once. The start of a line is
	// then kept back until its end comes, or until Flush.
	Interleaved bool
	// Prefix puts the task's index before each line.
	Prefix bool

	held      map[writer][]byte
	heldBytes int
	midLine   bool   // what came out last did not end its line
	last      writer // whose it was
}

// writer is whoever owns a line.
type writer struct {
	task, attempt int
	agent         bool
}

// Add returns the bytes that the entries make ready to print.
func (l *Logs) Add(entries []client.LogEntry) (out []byte) {
	for _, entry := range entries {
		w := writer{task: entry.Task, attempt: entry.Attempt}
		if entry.Stream == client.StreamNotice || entry.Stream == client.StreamAgent {
			out = l.emit(out, w, l.take(w))
			w.agent = true
		}
		ready := len(entry.Data)
		if l.Interleaved {
			ready = bytes.LastIndexByte(entry.Data, '\n') + 1
		}
		if ready > 0 {
			out = l.emit(l.emit(out, w, l.take(w)), w, entry.Data[:ready])
		}
		if rest := entry.Data[ready:]; len(rest) > 0 {
			if l.held == nil {
				l.held = map[writer][]byte{}
			}
			l.held[w] = append(l.held[w], rest...)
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
	for _, w := range slices.SortedFunc(maps.Keys(l.held), func(a, b writer) int {
		return cmp.Or(cmp.Compare(a.task, b.task), cmp.Compare(a.attempt, b.attempt))
	}) {
		out = l.emit(out, w, l.take(w))
	}
	return out
}

func (l *Logs) take(w writer) []byte {
	data := l.held[w]
	delete(l.held, w)
	l.heldBytes -= len(data)
	return data
}

func (l *Logs) emit(out []byte, w writer, data []byte) []byte {
	for line := range bytes.Lines(data) {
		if l.midLine && w != l.last {
			out, l.midLine = append(out, '\n'), false
		}
		switch {
		case !l.Prefix || l.midLine:
		case w.attempt == 0:
			out = fmt.Appendf(out, "[%d] ", w.task)
		default:
			out = fmt.Appendf(out, "[%d.%d] ", w.task, w.attempt)
		}
		out = append(out, line...)
		l.midLine, l.last = line[len(line)-1] != '\n', w
	}
	return out
}

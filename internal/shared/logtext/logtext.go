// Package logtext turns the entries of a log into the text that people read. The command
// line and the server's download both use it, so that they give the same bytes.
package logtext

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/candor-batch/candor/internal/model"
)

// maxHeld bounds the bytes of all unfinished lines that Merger keeps back.
const maxHeld = 4 << 20

// Merger merges the output of a job's attempts, so that no line mixes the text of
// two attempts. The bytes of a single attempt come out exactly as they went in.
type Merger struct {
	// Interleaved says that several tasks write at once. The start of a line is
	// then kept back until its end comes, or until Flush.
	Interleaved bool
	// Prefix puts the task's index before each line.
	Prefix bool

	held       map[lineSource][]byte // the unfinished line of each source
	heldBytes  int
	midLine    bool       // The last output did not end its line.
	lastSource lineSource // the source of the last output
}

// lineSource is the writer of a line: an attempt, or the agent that runs it.
type lineSource struct {
	task, attempt int
	agent         bool
}

// Add returns the bytes that the entries make ready to print.
func (m *Merger) Add(entries []model.LogEntry) (out []byte) {
	for _, entry := range entries {
		source := lineSource{task: entry.Task, attempt: entry.Attempt}
		if entry.Stream == model.Notice || entry.Stream == model.AgentLog {
			out = m.emit(out, source, m.take(source))
			source.agent = true
		}
		ready := len(entry.Data)
		if m.Interleaved {
			ready = bytes.LastIndexByte(entry.Data, '\n') + 1
		}
		if ready > 0 {
			out = m.emit(out, source, m.take(source))
			out = m.emit(out, source, entry.Data[:ready])
		}
		if rest := entry.Data[ready:]; len(rest) > 0 {
			if m.held == nil {
				m.held = map[lineSource][]byte{}
			}
			m.held[source] = append(m.held[source], rest...)
			m.heldBytes += len(rest)
		}
	}
	if m.heldBytes > maxHeld {
		out = append(out, m.Flush()...)
	}
	return out
}

// Holding reports whether Flush has anything to give.
func (m *Merger) Holding() bool { return m.heldBytes > 0 }

// Flush returns the unfinished lines.
func (m *Merger) Flush() (out []byte) {
	sources := slices.SortedFunc(maps.Keys(m.held), func(a, b lineSource) int {
		return cmp.Or(cmp.Compare(a.task, b.task), cmp.Compare(a.attempt, b.attempt))
	})
	for _, source := range sources {
		out = m.emit(out, source, m.take(source))
	}
	return out
}

// take removes and returns the unfinished line of a source.
func (m *Merger) take(source lineSource) []byte {
	data := m.held[source]
	delete(m.held, source)
	m.heldBytes -= len(data)
	return data
}

// emit appends data to out. It first ends a line that another source left unfinished.
func (m *Merger) emit(out []byte, source lineSource, data []byte) []byte {
	for line := range bytes.Lines(data) {
		if m.midLine && source != m.lastSource {
			out = append(out, '\n')
			m.midLine = false
		}
		switch {
		case !m.Prefix || m.midLine:
		case source.attempt == 0:
			out = fmt.Appendf(out, "[%d] ", source.task)
		default:
			out = fmt.Appendf(out, "[%d.%d] ", source.task, source.attempt)
		}
		out = append(out, line...)
		m.midLine = line[len(line)-1] != '\n'
		m.lastSource = source
	}
	return out
}

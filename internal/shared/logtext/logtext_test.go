package logtext

import (
	"testing"

	"github.com/candor-batch/candor/internal/model"
)

func entry(task, attempt, runnable int, stream model.Stream, data string) model.LogEntry {
	return model.LogEntry{Task: task, Attempt: attempt, LogChunk: model.LogChunk{Runnable: runnable, Stream: stream, Data: []byte(data)}}
}

func TestLinesOfTasksStayApart(t *testing.T) {
	m := Merger{Interleaved: true, Prefix: true}
	out := m.Add([]model.LogEntry{
		entry(0, 0, 0, model.Stdout, "ab"), entry(1, 0, 0, model.Stdout, "x\ny"), entry(0, 0, 0, model.Stdout, "c\n"), entry(1, 1, 0, model.Stdout, "again"),
	})
	if want := "[1] x\n[0] abc\n"; string(out) != want {
		t.Errorf("got %q, want %q", out, want)
	}
	if out, want := m.Flush(), "[1] y\n[1.1] again"; string(out) != want {
		t.Errorf("flushed %q, want %q", out, want)
	}
}

func TestOneTasksTextDoesNotDependOnWherePagesEnd(t *testing.T) {
	entries := []model.LogEntry{
		entry(0, 0, 0, model.Stdout, "a"), entry(0, 0, 1, model.Stderr, "b"), entry(0, 0, 1, model.Notice, "candor: c\n"),
		entry(0, 0, 1, model.Stdout, "d"), entry(0, 1, 0, model.Stdout, "e"),
	}
	for cut := range entries {
		var m Merger
		got := string(m.Add(entries[:cut])) + string(m.Add(entries[cut:]))
		if want := "ab\ncandor: c\nd\ne"; got != want || m.Holding() {
			t.Errorf("cut at %d: got %q, want %q; holding: %v", cut, got, want, m.Holding())
		}
	}
}

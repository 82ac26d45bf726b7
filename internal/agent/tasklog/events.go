package tasklog

import (
	"bytes"
	"encoding/json"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

const (
	customEventKey = "batch/custom/event"
	// maxEvents is for one attempt: so many custom events, and so many others.
	maxEvents    = 100
	maxTextBytes = 2048
	cutMark      = "... (cut)"
)

// Clean makes text fit for an event or an outcome: valid UTF-8 without NUL, as
// Postgres demands, and of a bounded length.
func Clean(text string) string {
	const replacement = "\uFFFD"
	text = strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", replacement), replacement)
	if len(text) > maxTextBytes {
		return strings.ToValidUTF8(text[:maxTextBytes-len(cutMark)], "") + cutMark
	}
	return text
}

// Event adds a status event to the task.
func (l *Log) Event(runnable int, eventType, description string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.event(runnable, eventType, description)
}

func (l *Log) event(runnable int, eventType, description string) {
	count, kind := &l.runnableEvents, "runnable"
	if eventType == model.EventCustom {
		count, kind = &l.customEvents, "custom"
	}
	switch *count++; {
	case *count <= maxEvents:
		l.report(agentproto.Report{Event: &model.Event{Type: eventType, Description: Clean(description), Time: time.Now().UTC()}})
	case *count == maxEvents+1:
		l.notice(runnable, "an attempt keeps %d %s events; later ones are left out", maxEvents, kind)
	}
}

// findEvents reports each line that is a JSON object with the custom event's key.
func (l *Log) findEvents(runnable int, lines []byte) {
	key := []byte(`"` + customEventKey + `"`)
	if l.customEvents > maxEvents || !bytes.Contains(lines, key) {
		return
	}
	for line := range bytes.Lines(lines) {
		if !bytes.HasPrefix(bytes.TrimSpace(line), []byte("{")) || !bytes.Contains(line, key) {
			continue
		}
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(line, &fields); err != nil && len(line) >= maxLine {
			l.event(runnable, model.EventCustom, string(line)) // its start says more than silence
		}
		if value, found := fields[customEventKey]; found {
			text := string(value) // a number or an object stands as it was printed
			_ = json.Unmarshal(value, &text)
			l.event(runnable, model.EventCustom, text)
		}
	}
}

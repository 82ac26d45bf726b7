package tasklog

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

const (
	customEventKey = "batch/custom/event"
	// maxEvents is how many custom events one attempt keeps, and how many others.
	maxEvents    = 100
	maxTextBytes = 2048
	cutMark      = "... (cut)"
)

// Truncate cuts text to the length that an event or an outcome may have, and marks the cut.
func Truncate(text string) string {
	if len(text) <= maxTextBytes {
		return text
	}
	return model.Truncate(text, maxTextBytes-len(cutMark)) + cutMark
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
	*count++
	switch {
	case *count <= maxEvents:
		l.report(agentproto.Report{Event: &model.Event{Type: eventType, Description: Truncate(description), Time: time.Now().UTC()}})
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
			l.event(runnable, model.EventCustom, string(line)) // The start of a cut event is better than none.
		}
		if value, found := fields[customEventKey]; found {
			text := string(value) // A number or an object stays as it was printed.
			_ = json.Unmarshal(value, &text)
			l.event(runnable, model.EventCustom, text)
		}
	}
}

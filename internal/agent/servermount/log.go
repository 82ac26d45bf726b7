package servermount

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
	"strings"

	"github.com/candor-batch/candor/internal/model"
)

const maxMessageBytes = 600

// errorLog is what gcsfuse has reported. It uploads a file when that is closed, and shells and exiting
// processes ignore the result of a close. So only this log shows that such a file was lost.
type errorLog struct {
	failedFlush string // the first
	conflict    string // the first flush of a file that someone else had replaced or removed meanwhile
	last        string
}

// read takes in the output of gcsfuse until that ends.
func (l *errorLog) read(output io.Reader) {
	lines := bufio.NewReader(output)
	for {
		line, err := lines.ReadString('\n')
		l.add(strings.TrimSpace(line))
		if err != nil {
			return
		}
	}
}

func (l *errorLog) add(line string) {
	var entry struct{ Severity, Message string }
	if json.Unmarshal([]byte(line), &entry) != nil {
		entry.Message = line
	}
	if entry.Message == "" || entry.Severity == "INFO" {
		return
	}
	l.last = model.Truncate(entry.Message, maxMessageBytes)
	switch {
	case !strings.HasPrefix(l.last, "FlushFile: "):
	case strings.HasPrefix(l.last, "FlushFile: stale "): // The wording of ESTALE differs between builds.
		l.conflict = cmp.Or(l.conflict, l.last)
	default:
		l.failedFlush = cmp.Or(l.failedFlush, l.last)
	}
}

package runner

import (
	"bytes"
	"io"
	"sync"
)

// tailBytes is enough for an error with a long stack trace below it. A runnable
// that printed more since its complaint has got over that.
const tailBytes = 8 << 10

// The words in which programs report ENOSPC and EDQUOT.
const (
	spaceComplaint = "No space left on device"
	quotaComplaint = "Disk quota exceeded"
)

// outputTail passes a stream on, and keeps its last bytes.
type outputTail struct {
	io.WriteCloser

	mu   sync.Mutex
	last []byte
}

func (t *outputTail) Write(data []byte) (int, error) {
	t.mu.Lock()
	fresh := lastBytes(data, tailBytes)
	kept := copy(t.last, lastBytes(t.last, tailBytes-len(fresh)))
	t.last = append(t.last[:kept], fresh...)
	t.mu.Unlock()
	return t.WriteCloser.Write(data)
}

func lastBytes(data []byte, count int) []byte { return data[max(0, len(data)-count):] }

// diskComplaint returns spaceComplaint or quotaComplaint if the stream's end has it, and otherwise "".
func (t *outputTail) diskComplaint() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := bytes.ToLower(t.last) // Go and Node.js print the words in lower case.
	for _, complaint := range []string{spaceComplaint, quotaComplaint} {
		if bytes.Contains(text, bytes.ToLower([]byte(complaint))) {
			return complaint
		}
	}
	return ""
}

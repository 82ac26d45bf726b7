package runner

import (
	"io"
	"regexp"
	"strings"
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

// text returns the stream's end.
func (t *outputTail) text() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.last)
}

// reportOf matches a line that gives an error's words as programs report them: set off by
// punctuation, and not within a sentence.
// It takes lower case, in which Go and Node.js print them.
func reportOf(words string) *regexp.Regexp {
	const (
		before = `(^|[-:=,(\[\]])[\s"']*`
		after  = `\s*($|[^\w\s]|(at|in|on|for|while|when|during) )`
	)
	return regexp.MustCompile(before + strings.ToLower(words) + after)
}

var (
	spaceReport = reportOf(spaceComplaint)
	quotaReport = reportOf(quotaComplaint)
	// notADisk matches the other things of which the kernel says that they have no space.
	notADisk = regexp.MustCompile(`inotify|semget|shmget|/dev/full`)
)

// diskComplaint returns spaceComplaint or quotaComplaint if the stream's end reports that error, and otherwise "".
func (t *outputTail) diskComplaint() string {
	for line := range strings.Lines(strings.ToLower(t.text())) {
		switch {
		case !strings.Contains(line, "no space") && !strings.Contains(line, "quota"): // This spares most lines the patterns.
		case spaceReport.MatchString(line) && !notADisk.MatchString(line):
			return spaceComplaint
		case quotaReport.MatchString(line):
			return quotaComplaint
		}
	}
	return ""
}

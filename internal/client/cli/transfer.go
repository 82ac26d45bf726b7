package cli

import (
	"sync"
	"time"

	"github.com/candor-batch/candor/internal/client/view"
)

const (
	// transferDelay keeps a quick transfer from showing any progress.
	transferDelay = 500 * time.Millisecond
	redrawPeriod  = 100 * time.Millisecond
)

// transfer shows how far an upload or a download has come: as a status on a terminal, and as
// an occasional line elsewhere. It is safe for concurrent use.
type transfer struct {
	screen *screen
	what   string
	total  int64

	mu       sync.Mutex
	done     int64
	began    time.Time
	nextShow time.Time
	isDrawn  bool
	hasEnded bool
}

// startTransfer begins to show the progress of what, such as "Uploading". The caller must call end.
func (a *app) startTransfer(what string, totalBytes int64) *transfer {
	now := time.Now()
	return &transfer{screen: a.screen, what: what, total: totalBytes, began: now, nextShow: now.Add(transferDelay)}
}

// Write counts bytes, for io.TeeReader and io.MultiWriter.
func (t *transfer) Write(data []byte) (int, error) {
	t.add(int64(len(data)))
	return len(data), nil
}

// add counts bytes. A negative number takes back those of a try that has failed.
func (t *transfer) add(bytes int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.done += bytes
	t.showIfDue()
}

// set says how many bytes are done in all.
func (t *transfer) set(bytes int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.done = bytes
	t.showIfDue()
}

func (t *transfer) showIfDue() {
	now := time.Now()
	if t.hasEnded || now.Before(t.nextShow) {
		return
	}
	width, _ := terminalSize(t.screen.stderr)
	line := view.TransferLine(t.what, t.done, t.total, now.Sub(t.began))
	if width == 0 {
		t.screen.say(line)
		t.nextShow = now.Add(linePeriod)
		return
	}
	runes := []rune(line)
	t.screen.setStatus([]string{string(runes[:min(len(runes), width-1)])})
	t.isDrawn = true
	t.nextShow = now.Add(redrawPeriod)
}

// end takes the progress off the screen.
func (t *transfer) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.hasEnded = true
	if t.isDrawn {
		t.screen.setStatus(nil)
		t.isDrawn = false
	}
}

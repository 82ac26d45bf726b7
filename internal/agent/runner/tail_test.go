package runner

import (
	"io"
	"strings"
	"testing"
)

type discardCloser struct{ io.Writer }

func (discardCloser) Close() error { return nil }

func TestOnlyARecentComplaintAboutADiskCounts(t *testing.T) {
	filler := strings.Repeat("x", tailBytes-100)
	for name, c := range map[string]struct {
		writes []string
		want   string
	}{
		"no output":          {},
		"another error":      {writes: []string{"No such device"}},
		"in lower case":      {writes: []string{"write f: no space left on device\n"}, want: spaceComplaint},
		"a quota":            {writes: []string{"OSError: [Errno 122] Disk quota exceeded"}, want: quotaComplaint},
		"in two writes":      {writes: []string{filler, filler + ": No space le", "ft on device"}, want: spaceComplaint},
		"above a long trace": {writes: []string{spaceComplaint, "\n", filler}, want: spaceComplaint},
		"long ago":           {writes: []string{spaceComplaint, "\n", filler, filler}},
		"early in one write": {writes: []string{spaceComplaint + "\n" + filler + filler}},
	} {
		var passed strings.Builder
		tail := &outputTail{WriteCloser: discardCloser{&passed}}
		for _, text := range c.writes {
			_, _ = io.WriteString(tail, text)
		}
		if got := tail.diskComplaint(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
		if passed.String() != strings.Join(c.writes, "") {
			t.Errorf("%s: the output was changed", name)
		}
	}
}

func TestOnlyTheReportOfAnErrorIsAComplaintAboutADisk(t *testing.T) {
	for line, want := range map[string]bool{
		"cat: write error: No space left on device":                              true,
		"OSError: [Errno 28] No space left on device: 'out.bin'":                 true,
		"Error: ENOSPC: no space left on device, write":                          true,
		`Os { code: 28, kind: StorageFull, message: "No space left on device" }`: true,
		"java.io.FileNotFoundException: out.bin (No space left on device)":       true,
		"errno = 28, error message = 'No space left on device', buf = 0x1":       true,
		"close failed: No space left on device at sort.pl line 3.":               true,
		"No space left on device @ io_write - out.bin (Errno::ENOSPC)":           true,
		"test passed: handles No space left on device":                           false,
		`test passed: handles "No space left on device"`:                         false,
		"hint: No space left on device means that you should clean up":           false,
		"we retry if Disk quota exceeded":                                        false,
		"inotify_add_watch(/data) failed: No space left on device":               false,
		"dd: error writing '/dev/full': No space left on device":                 false,
	} {
		tail := &outputTail{last: []byte("before\n" + line + "\nafter\n")}
		if got := tail.diskComplaint() != ""; got != want {
			t.Errorf("%s: got %v, want %v", line, got, want)
		}
	}
}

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
		"in two writes":      {writes: []string{filler, filler + "No space le", "ft on device"}, want: spaceComplaint},
		"above a long trace": {writes: []string{spaceComplaint, filler}, want: spaceComplaint},
		"long ago":           {writes: []string{spaceComplaint, filler, filler}},
		"early in one write": {writes: []string{spaceComplaint + filler + filler}},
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

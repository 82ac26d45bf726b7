package runner

import (
	"bytes"
	"io"
	"slices"
	"sync/atomic"
)

// denialWatch notices the complaints of a script that expects to be root.
type denialWatch struct {
	io.WriteCloser
	seen atomic.Bool
}

var denials = []string{"ermission denied", "not permitted", "sudo:", " root"}

func (w *denialWatch) Write(data []byte) (int, error) {
	if !w.seen.Load() && slices.ContainsFunc(denials, func(text string) bool { return bytes.Contains(data, []byte(text)) }) {
		w.seen.Store(true)
	}
	return w.WriteCloser.Write(data)
}

package runner

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/candor-batch/candor/internal/agent/devices"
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

// explainDenial says why a script that has failed was refused something, or returns "".
func (s *script) explainDenial(exitCode int) string {
	a := s.attempt
	if path := a.refusedDevice(s.index); path != "" {
		return fmt.Sprintf("%s is not one of this task's devices; ask for devices with accelerators or candor.devices, and use those in $CANDOR_DEVICES", path)
	}
	// A shell also says "Permission denied" of a command that does not exist, if a folder on the PATH is closed to it.
	const exitNotFound = 127
	if s.denials != nil && s.denials.seen.Load() && exitCode != exitNotFound {
		return fmt.Sprintf("it ran as user %s, not as root as it would on Google", a.user.name)
	}
	return ""
}

// refusedDevice returns a device that the task is denied, and of which a runnable's last output complains. Otherwise it returns "".
func (a *Attempt) refusedDevice(i int) string {
	denied := a.groupLimits.DeniedDevices
	if len(denied) == 0 {
		return ""
	}
	paths := devices.PathsOf(denied, a.node.Devices())
	a.mu.Lock()
	tails := a.tails[i]
	a.mu.Unlock()
	for _, tail := range tails {
		if path := refusedPath(tail.text(), paths); path != "" {
			return path
		}
	}
	return ""
}

// refusedPath returns the first of some paths that a line of output names together with a refusal, or "".
func refusedPath(output string, paths []string) string {
	isSeparator := func(r rune) bool { return strings.ContainsRune(" \t\r\n\"'`‘’:,;=()[]", r) }
	for line := range strings.Lines(output) {
		if !strings.Contains(line, "not permitted") && !strings.Contains(line, "ermission denied") {
			continue
		}
		for word := range strings.FieldsFuncSeq(line, isSeparator) {
			if path := strings.TrimSuffix(word, "."); slices.Contains(paths, path) {
				return path
			}
		}
	}
	return ""
}

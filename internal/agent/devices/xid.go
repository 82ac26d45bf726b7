package devices

import (
	"bufio"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// An Xid is an event and not a state, so it is reported for a fixed time. For a serious one,
// that is long enough for the report to reach a server that is briefly away.
const (
	holdSerious   = 5 * time.Minute
	holdTransient = time.Minute
)

var xidLine = regexp.MustCompile(`NVRM: Xid \((?:PCI:)?([0-9a-fA-F:]+)[.0-9]*[^)]*\): (\d+)`)

type xidEvent struct {
	fault
	address string
	until   time.Time
}

// xidLog follows the kernel's log from the moment it is first asked. Where the
// agent may not read that log, there are no events.
type xidLog struct {
	path   string
	reader *bufio.Reader
	events []xidEvent
}

// recent reads the log's new records, and returns the events that are still to be reported.
func (x *xidLog) recent(codes codes, now time.Time) []xidEvent {
	if x.reader == nil {
		// A raw descriptor is used, because reading an os.File would wait for the next record.
		fd, err := unix.Open(x.path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil
		}
		_, _ = unix.Seek(fd, 0, io.SeekEnd) // At worst, old events are read as new.
		const longestRecord = 16 << 10
		x.reader = bufio.NewReaderSize(kernelLog(fd), longestRecord)
	}
	x.events = slices.DeleteFunc(x.events, func(e xidEvent) bool { return now.After(e.until) })
	for {
		line, err := x.reader.ReadString('\n')
		if match := xidLine.FindStringSubmatch(line); match != nil {
			x.add(pciAddress.FindString(strings.ToLower(match[1])), codes.explain("Xid "+match[2], ""), now)
		}
		if err != nil && !errors.Is(err, unix.EPIPE) { // EPIPE only says that some records were overwritten.
			return x.events
		}
	}
}

// add records an event, or prolongs the same earlier one.
func (x *xidLog) add(address string, f fault, now time.Time) {
	event := xidEvent{fault: f, address: address, until: now.Add(holdTransient)}
	if f.Severity == serious {
		event.until = now.Add(holdSerious)
	}
	if i := slices.IndexFunc(x.events, func(e xidEvent) bool { return e.fault == f && e.address == address }); i >= 0 {
		x.events[i] = event
		return
	}
	x.events = append(x.events, event)
}

// kernelLog is a descriptor whose reads do not wait.
type kernelLog int

func (fd kernelLog) Read(p []byte) (int, error) {
	n, err := unix.Read(int(fd), p)
	if n == 0 && err == nil {
		err = io.EOF
	}
	return max(n, 0), err
}

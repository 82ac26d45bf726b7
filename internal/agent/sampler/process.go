package sampler

import (
	"bytes"
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

var (
	errHidden   = errors.New("the agent cannot see the container's processes")
	errIOHidden = errors.New("the kernel does not show the agent what these processes read and write")
)

// ticksPerSecond is USER_HZ, the same wherever Candor runs.
const ticksPerSecond = 100

// counters hold what a process has used, including the children that it has waited for, or the sum for a tree of processes.
type counters struct {
	ticks, majorFaults      int64
	rss, virtual            int64 // bytes
	charsRead, charsWritten int64
	reads, writes           int64
	bytesRead, bytesWritten int64 // that reached storage
	ioHidden                bool  // the counts of reading and writing are unknown
}

// ioCounters is how many of the first entries of numbers come from /proc/PID/io, in that file's order.
const ioCounters = 6

func (c *counters) numbers() [10]*int64 {
	return [...]*int64{&c.charsRead, &c.charsWritten, &c.reads, &c.writes, &c.bytesRead, &c.bytesWritten, &c.ticks, &c.majorFaults, &c.rss, &c.virtual}
}

func (c *counters) add(other counters) {
	for i, n := range c.numbers() {
		*n += *other.numbers()[i]
	}
	c.ioHidden = c.ioHidden || other.ioHidden
}

// since returns the growth of each counter. It is never negative, although a tree's counts drop when a daemon in it ends.
func (c counters) since(earlier counters) counters {
	for i, n := range c.numbers() {
		*n = max(0, *n-*earlier.numbers()[i])
	}
	return c
}

// The fields of /proc/PID/stat that are used here, numbered as in proc(5).
const (
	statState            = 3 // the first after the program's name
	statParent           = 4
	statMajorFaults      = 12
	statChildMajorFaults = 13
	statUserTicks        = 14
	statSystemTicks      = 15
	statChildUserTicks   = 16
	statChildSystemTicks = 17
	statVirtualBytes     = 23
	statResidentPages    = 24
)

// readTree sums the counters of some processes, and reports whether any of them is alive. It parses
// /proc by hand, because it runs for every process each second and procfs takes five times as long.
func readTree(pids []int) (total counters, alive bool) {
	var buffer [1024]byte
	ioShown := false
	for _, pid := range pids {
		stat, found := readStat(pid, buffer[:])
		if !found {
			continue
		}
		c := counters{
			ticks:       stat[statUserTicks] + stat[statSystemTicks] + stat[statChildUserTicks] + stat[statChildSystemTicks],
			majorFaults: stat[statMajorFaults] + stat[statChildMajorFaults],
			virtual:     stat[statVirtualBytes],
			rss:         stat[statResidentPages] * int64(os.Getpagesize()),
		}
		at := 0
		for line := range bytes.Lines(readFile(pid, "/io", buffer[:])) {
			if at == ioCounters {
				break
			}
			_, value, _ := bytes.Cut(line, []byte(" "))
			*c.numbers()[at] = digits(value)
			at++
		}
		total.add(c)
		alive = alive || c.virtual > 0 // A zombie has no memory.
		ioShown = ioShown || at > 0
	}
	total.ioHidden = !ioShown
	return total, alive
}

func parentOf(pid int) int {
	var buffer [1024]byte
	stat, _ := readStat(pid, buffer[:])
	return int(stat[statParent])
}

// readStat returns the fields of /proc/PID/stat, indexed by the stat constants.
func readStat(pid int, buffer []byte) (fields [statResidentPages + 1]int64, found bool) {
	text := readFile(pid, "/stat", buffer)
	afterName := text[bytes.LastIndexByte(text, ')')+1:] // The name may hold spaces and brackets.
	at := statState
	for field := range bytes.FieldsSeq(afterName) {
		fields[at] = digits(field)
		at++
		if at == len(fields) {
			return fields, true
		}
	}
	return fields, false
}

func readFile(pid int, name string, buffer []byte) []byte {
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	n, _ := unix.Read(fd, buffer)
	return buffer[:max(n, 0)]
}

// digits returns the number that text starts with, or 0.
func digits(text []byte) (n int64) {
	for i := 0; i < len(text) && '0' <= text[i] && text[i] <= '9'; i++ {
		n = 10*n + int64(text[i]-'0')
	}
	return n
}

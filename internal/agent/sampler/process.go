package sampler

import (
	"bytes"
	"errors"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

var (
	errHidden   = errors.New("the agent cannot see the container's processes")
	errIOHidden = errors.New("the kernel does not show the agent what these processes read and write")
)

// tick is the unit of the times in /proc/PID/stat, the same wherever Candor runs.
const tick = 10 * time.Millisecond

// counters hold what a process has used, or the sum for a tree of processes. None of them ever falls.
// All but cpuOwn include the children that the process has waited for.
type counters [counterCount]int64

// The places of the counters. Those before majorFaults come from /proc/PID/io, in that file's order.
const (
	charsRead = iota
	charsWritten
	reads
	writes
	bytesRead // that reached storage
	bytesWritten
	majorFaults
	cpuOwn // in nanoseconds
	cpuOfChildren
	counterCount
)

func (c *counters) add(other counters) {
	for i := range c {
		c[i] += other[i]
	}
}

func (c *counters) cpuTime() time.Duration { return time.Duration(c[cpuOwn] + c[cpuOfChildren]) }

// process is one reading of a process.
type process struct {
	pid, parent int
	startTick   int64 // tells it from an earlier process with the same id
	started     time.Time
	threads     int64
	// The counters were read between these times, which a busy node can keep far apart.
	readFrom, readUntil time.Time
	counters            counters
	showsIO             bool
	virtual             int64 // bytes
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
	statThreads          = 20
	statStartTick        = 22
	statVirtualBytes     = 23
)

// bootTime returns the moment from which the kernel counts the starts of processes, or a slightly earlier one.
func bootTime() time.Time {
	now := time.Now()
	var uptime unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) // Every supported kernel has this clock.
	return now.Add(-time.Duration(uptime.Nano()))
}

// readProcess parses /proc by hand, because it runs for every process each second and procfs takes five times as long.
func readProcess(pid int, boot time.Time) (p process, found bool) {
	var buffer [1024]byte
	readFrom := time.Now()
	stat, found := readStat(pid, buffer[:])
	if !found {
		return p, false
	}
	p = process{
		pid:       pid,
		parent:    int(stat[statParent]),
		startTick: stat[statStartTick],
		started:   boot.Add(time.Duration(stat[statStartTick]) * tick),
		threads:   stat[statThreads],
		readFrom:  readFrom,
		virtual:   stat[statVirtualBytes],
	}
	p.counters[majorFaults] = stat[statMajorFaults] + stat[statChildMajorFaults]
	p.counters[cpuOwn] = max(cpuClock(pid), (stat[statUserTicks]+stat[statSystemTicks])*int64(tick))
	p.counters[cpuOfChildren] = (stat[statChildUserTicks] + stat[statChildSystemTicks]) * int64(tick)
	p.readUntil = time.Now()

	at := 0
	for line := range bytes.Lines(readFile(pid, "/io", buffer[:])) {
		if at == majorFaults {
			break
		}
		_, value, _ := bytes.Cut(line, []byte(" "))
		p.counters[at] = digits(value)
		at++
	}
	p.showsIO = at > 0
	return p, true
}

// cpuClock returns a process's own CPU time in nanoseconds, or 0 if it is gone. Ticks are too coarse for a short interval.
func cpuClock(pid int) int64 {
	const schedulerClock = 2
	var used unix.Timespec
	_ = unix.ClockGettime(int32(^pid<<3|schedulerClock), &used) // This is the id that clock_getcpuclockid(3) gives.
	return used.Nano()
}

func exists(pid int) bool { return !errors.Is(unix.Kill(pid, 0), unix.ESRCH) }

func parentOf(pid int) int {
	var buffer [1024]byte
	stat, _ := readStat(pid, buffer[:])
	return int(stat[statParent])
}

// readStat returns the fields of /proc/PID/stat, indexed by the stat constants.
func readStat(pid int, buffer []byte) (fields [statVirtualBytes + 1]int64, found bool) {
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

package procs

import (
	"bytes"
	"os"
	"strconv"
)

// A mark says which supervisor, task and runnable a process belongs to. It is stored as the
// process's soft RLIMIT_LOCKS, which Linux has not enforced since 2.4 and which every
// descendant inherits. Unlike a session, it survives setsid. Unlike a variable, it
// survives `env -i` and daemons that overwrite their environment with a title.
//
// From the highest bit down, it holds markedBit, the supervisor, the group and the runnable.
type mark uint64

const (
	runnableBits   = 12
	groupBits      = 22
	supervisorBits = 28

	supervisorShift      = runnableBits + groupBits
	markedBit       mark = 1 << (supervisorShift + supervisorBits)
)

// NoRunnable is Command.Runnable for a process that belongs to the task as a whole.
const NoRunnable = 1<<runnableBits - 1

func supervisorMark(number uint32) mark {
	return markedBit | mark(number%(1<<supervisorBits))<<supervisorShift
}

func (m mark) withGroup(serial uint32) mark { return m | mark(serial%(1<<groupBits))<<runnableBits }

func (m mark) withRunnable(index int) mark { return m | mark(index%(1<<runnableBits)) }

// supervisor and group clear the lower parts of a mark.
func (m mark) supervisor() mark { return m >> supervisorShift << supervisorShift }
func (m mark) group() mark      { return m >> runnableBits << runnableBits }

// markOf returns a process's mark, or 0 if it has none. This needs no privilege, and works for a zombie too.
func markOf(pid int) mark {
	limits, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/limits")
	_, rest, _ := bytes.Cut(limits, []byte("Max file locks"))
	soft, _, _ := bytes.Cut(bytes.TrimSpace(rest), []byte(" "))
	value, err := strconv.ParseUint(string(soft), 10, 64)
	if err != nil || mark(value)&markedBit == 0 {
		return 0
	}
	return mark(value)
}

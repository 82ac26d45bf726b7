package procs

import (
	"bytes"
	"os"
	"strconv"
)

// A mark says whose a process is. It travels as the soft RLIMIT_LOCKS, which
// Linux has not enforced since 2.4, and which every descendant inherits. Unlike
// a session it survives setsid, and unlike a variable it survives `env -i` and
// the daemons that overwrite their environment with a title.
//
// From the top: a set bit, the node, the group, the runnable.
type mark uint64

const (
	runnableBits = 12
	groupBits    = 22
	nodeBits     = 28

	nodeShift      = runnableBits + groupBits
	markedBit mark = 1 << (nodeShift + nodeBits)
)

// NoRunnable is Command.Runnable for a process that belongs to the task as a whole.
const NoRunnable = 1<<runnableBits - 1

func nodeMark(node uint32) mark { return markedBit | mark(node%(1<<nodeBits))<<nodeShift }

func (m mark) withGroup(serial uint32) mark { return m | mark(serial%(1<<groupBits))<<runnableBits }

func (m mark) withRunnable(index int) mark { return m | mark(index%(1<<runnableBits)) }

func (m mark) node() mark  { return m >> nodeShift << nodeShift }
func (m mark) group() mark { return m >> runnableBits << runnableBits }

// markOf reads a process's mark, or 0. Anyone may read it, also of a zombie.
func markOf(pid int) mark {
	limits, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/limits")
	_, rest, _ := bytes.Cut(limits, []byte("Max file locks"))
	for soft := range bytes.FieldsSeq(rest) {
		if value, err := strconv.ParseUint(string(soft), 10, 64); err == nil && mark(value)&markedBit != 0 {
			return mark(value)
		}
		break
	}
	return 0
}

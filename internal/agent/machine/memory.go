package machine

import (
	"bytes"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/cgroup"
)

const mib = 1 << 20

// MemoryBytes returns the machine's memory, or the tightest limit of these cgroups if that is less.
func MemoryBytes(layout cgroup.Layout) (int64, error) {
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return 0, fmt.Errorf("measure memory: %w", err)
	}
	return min(int64(info.Totalram)*int64(info.Unit), layout.MemoryLimit()), nil
}

// MemoryReserve returns how many of a node's bytes are left to the system: a sixteenth, within
// 512 MiB and 8 GiB, but never more than a quarter.
func MemoryReserve(has int64) int64 {
	return min(max(has/16, 512*mib), 8192*mib, has/4)
}

// MemoryMiB returns the memory that a node offers by default, which is what it has less the reserve.
func MemoryMiB(layout cgroup.Layout) (int64, error) {
	has, err := MemoryBytes(layout)
	return (has - MemoryReserve(has)) / mib, err
}

// Kernel reads the state of the whole machine's memory.
type Kernel struct{}

// AvailableMemory returns the bytes that the kernel can give out without swapping.
func (Kernel) AvailableMemory() int64 {
	kibibytes, found := numberAfter("/proc/meminfo", "\nMemAvailable:")
	if !found {
		return cgroup.Unlimited
	}
	return kibibytes << 10
}

// OOMKills returns how many processes the kernel has killed for memory since it booted.
func (Kernel) OOMKills() int64 {
	kills, _ := numberAfter("/proc/vmstat", "\noom_kill ")
	return kills
}

// numberAfter returns the number that follows key in a file. It is called up to a thousand
// times a second, so it does not parse the rest.
func numberAfter(path, key string) (number int64, found bool) {
	text, _ := os.ReadFile(path)
	_, rest, _ := bytes.Cut(text, []byte(key))
	for word := range bytes.FieldsSeq(rest) {
		number, err := strconv.ParseInt(string(word), 10, 64)
		return number, err == nil
	}
	return 0, false
}

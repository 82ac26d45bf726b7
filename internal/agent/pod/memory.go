package pod

import (
	"os"
	"strconv"
	"strings"
)

// A container sees its own cgroup at the root, and may only read it.
const cgroupRoot = "/sys/fs/cgroup/"

// readCgroup returns the content of a v2 control file, or else that of its v1 counterpart.
func readCgroup(v2, v1 string) string {
	text, err := os.ReadFile(cgroupRoot + v2)
	if err != nil {
		text, _ = os.ReadFile(cgroupRoot + "memory/" + v1)
	}
	return string(text)
}

func firstNumber(text string) int64 {
	line, _, _ := strings.Cut(text, "\n")
	n, _ := strconv.ParseInt(line, 10, 64) // "max", which means no limit, gives 0.
	return n
}

// OOMKills counts the processes of this container that were killed for memory.
// Kubernetes reports such a kill only if the whole container ends.
func OOMKills() int64 {
	_, count, _ := strings.Cut(readCgroup("memory.events", "memory.oom_control"), "oom_kill ")
	return firstNumber(count)
}

// MemoryLimit returns this container's memory limit in bytes, or 0 if it has none.
func MemoryLimit() int64 {
	const unlimited = 1 << 62 // cgroup v1 shows a huge number where there is no limit.
	limit := firstNumber(readCgroup("memory.max", "memory.limit_in_bytes"))
	if limit < unlimited {
		return limit
	}
	return 0
}

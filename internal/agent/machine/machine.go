// Package machine measures the node that an agent runs on. It is internal to Candor.
package machine

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/cgroup"
)

// CPUMilli returns the cores that this process may run on, in thousandths, or the
// tightest quota of its cgroups if that is less.
func CPUMilli(layout cgroup.Layout) int64 {
	milli := int64(runtime.NumCPU()) * 1000
	limit := func(quotaAndPeriod []int64) {
		if len(quotaAndPeriod) == 2 {
			quota, period := quotaAndPeriod[0], quotaAndPeriod[1]
			milli = min(milli, max(1, quota*1000/period))
		}
	}
	for _, dir := range layout.Unified.Lineage() {
		limit(positives(dir, "cpu.max"))
	}
	for _, dir := range layout.CPU.Lineage() {
		limit(positives(dir, "cpu.cfs_quota_us", "cpu.cfs_period_us"))
	}
	return milli
}

// MemoryMiB returns the machine's memory, or the tightest limit of this process's
// cgroups if that is less.
func MemoryMiB(layout cgroup.Layout) (int64, error) {
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return 0, fmt.Errorf("measure memory: %w", err)
	}
	bytes := int64(info.Totalram) * int64(info.Unit)
	for _, dir := range append(layout.Unified.Lineage(), layout.Memory.Lineage()...) {
		for _, limit := range positives(dir, "memory.max", "memory.limit_in_bytes") {
			bytes = min(bytes, limit)
		}
	}
	return bytes >> 20, nil
}

// positives returns the numbers in some control files of a cgroup. It leaves out "max"
// and -1, which stand for no limit.
func positives(dir string, names ...string) []int64 {
	var numbers []int64
	for _, name := range names {
		text, _ := os.ReadFile(filepath.Join(dir, name))
		for word := range strings.FieldsSeq(string(text)) {
			if n, err := strconv.ParseInt(word, 10, 64); err == nil && n > 0 {
				numbers = append(numbers, n)
			}
		}
	}
	return numbers
}

// BootID changes with each boot. It is empty if the kernel does not say.
func BootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}

// FileLimit is how many files this process may have open.
func FileLimit() int {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // It fails only for a bad pointer.
	return int(min(limit.Cur, math.MaxInt32))
}

// Describe returns the machine's architecture and kernel as uname gives them, and when it booted.
func Describe() (arch, kernel string, booted time.Time) {
	// Both calls fail only for a bad pointer.
	var name unix.Utsname
	_ = unix.Uname(&name)
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info)

	text := unix.ByteSliceToString
	arch = text(name.Machine[:])
	kernel = text(name.Sysname[:]) + " " + text(name.Release[:]) + " " + text(name.Version[:])
	booted = time.Now().UTC().Add(-time.Duration(info.Uptime) * time.Second).Truncate(time.Second)
	return arch, kernel, booted
}

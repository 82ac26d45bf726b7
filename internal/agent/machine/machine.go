// Package machine measures the node that an agent runs on. It is internal to Candor.
package machine

import (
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
			quota := quotaAndPeriod[0]
			period := quotaAndPeriod[1]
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

// ProcessLimit returns how many processes and threads can exist at once, on the machine and in these cgroups.
func ProcessLimit(layout cgroup.Layout) int64 {
	limit := layout.ProcessLimit()
	for _, ids := range positives("/proc/sys/kernel", "pid_max") {
		limit = min(limit, ids)
	}
	// By default the kernel lets one user have half of all threads, and tasks may share a user.
	for _, threads := range positives("/proc/sys/kernel", "threads-max") {
		limit = min(limit, threads/2)
	}
	const kernelMaximum = 4 << 20
	return min(limit, kernelMaximum)
}

// positives returns the numbers in some files of a cgroup or of /proc/sys. It leaves out "max"
// and -1, which stand for no limit.
func positives(dir string, names ...string) []int64 {
	var numbers []int64
	for _, name := range names {
		text, _ := os.ReadFile(filepath.Join(dir, name))
		for word := range strings.FieldsSeq(string(text)) {
			n, err := strconv.ParseInt(word, 10, 64)
			if err == nil && n > 0 {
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

package sampler

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"

	"github.com/candor-batch/candor/internal/agent/devices"
)

var (
	errNoRAPL     = errors.New("the node has no RAPL counter that the agent may read, and the task no GPU that tells its power")
	errNoGPU      = errors.New("the task has no GPU")
	errNotYet     = errors.New("the step ended before it could be measured")
	errUnreported = errors.New("the driver does not tell how busy the GPU is")
)

// node measures what all steps share, once for each round of samples.
type node struct {
	root string

	clock     float64
	clockTime time.Time

	energy     map[string]int64 // microjoules, by package
	energyTime time.Time
	power      float64
	powerErr   error

	loads   atomic.Pointer[loads]
	loading atomic.Bool
}

// clockCacheTime is long because reading the clock frequency wakes every CPU.
const clockCacheTime = 10 * time.Second

var clockLine = regexp.MustCompile(`cpu MHz\s*: (\d+)`)

// megahertz returns the clock frequency of the first CPU, or 0 if the kernel does not show it.
func (n *node) megahertz(now time.Time) float64 {
	if now.Sub(n.clockTime) < clockCacheTime {
		return n.clock
	}
	n.clockTime = now
	if kilohertz, err := readNumber(n.root + "/sys/devices/system/cpu/cpu0/cpufreq/scaling_cur_freq"); err == nil {
		n.clock = float64(kilohertz / 1000)
	} else if info, err := os.ReadFile(n.root + "/proc/cpuinfo"); err == nil && clockLine.Match(info) {
		n.clock = float64(digits(clockLine.FindSubmatch(info)[1]))
	}
	return n.clock
}

func readNumber(path string) (int64, error) {
	text, err := os.ReadFile(path)
	return digits(text), err
}

// watts returns the mean power that the CPU packages have drawn since the previous round of samples.
func (n *node) watts(now time.Time) (float64, error) {
	if now.Equal(n.energyTime) {
		return n.power, n.powerErr
	}
	earlier := n.energy
	var used int64
	n.energy = map[string]int64{}
	for i := 0; ; i++ {
		zone := filepath.Join(n.root, "/sys/class/powercap/intel-rapl:"+strconv.Itoa(i))
		energy, err := readNumber(zone + "/energy_uj")
		if err != nil {
			break
		}
		if name, _ := os.ReadFile(zone + "/name"); string(name) == "psys\n" { // This zone would count the packages twice.
			continue
		}
		n.energy[zone] = energy
		if energy < earlier[zone] { // The counter has wrapped around.
			limit, _ := readNumber(zone + "/max_energy_range_uj")
			energy += limit
		}
		used += energy - earlier[zone]
	}
	n.power = 0
	n.powerErr = nil
	switch {
	case len(n.energy) == 0:
		n.powerErr = errNoRAPL
	case len(earlier) == 0:
		n.powerErr = errNotYet
	default:
		n.power = float64(used) / 1e6 / now.Sub(n.energyTime).Seconds()
	}
	n.energyTime = now
	return n.power, n.powerErr
}

// loads is one reading of all GPUs.
type loads struct {
	byID map[string]devices.Load
	err  error
	time time.Time
}

// maxLoadAge keeps a reading from standing in for a driver that has stopped answering.
const maxLoadAge = time.Minute

// load returns the mean utilization of some GPUs, and their total memory and power. nvidia-smi is
// too slow to wait for, so load uses the last reading and starts the next in the background.
func (n *node) load(ctx context.Context, ids []string) (total devices.Load, err error) {
	if len(ids) == 0 {
		return total, errNoGPU
	}
	if n.loading.CompareAndSwap(false, true) {
		go func() {
			defer n.loading.Store(false)
			byID, err := devices.Loads(ctx)
			n.loads.Store(&loads{byID: byID, err: err, time: time.Now()})
		}()
	}
	last := n.loads.Load()
	if last == nil || time.Since(last.time) > maxLoadAge {
		return total, errNotYet
	}
	if last.err != nil {
		return total, last.err
	}
	for _, id := range ids {
		one, found := last.byID[id]
		if !found {
			return total, fmt.Errorf("nvidia-smi does not list the device %s", id)
		}
		total.Utilization += one.Utilization / float64(len(ids))
		total.MemoryMiB += one.MemoryMiB
		total.Watts += one.Watts
	}
	return total, nil
}

// traffic holds packets received, MiB received, packets sent and MiB sent. It covers a process's
// whole network namespace, except loopback.
type traffic [4]float64

func readTraffic(pid int) (t traffic, err error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return t, err
	}
	interfaces, err := process.NetDev()
	delete(interfaces, "lo")
	total := interfaces.Total()
	return traffic{float64(total.RxPackets), float64(total.RxBytes) / mib, float64(total.TxPackets), float64(total.TxBytes) / mib}, err
}

func (t traffic) since(earlier traffic) []float64 {
	for i := range t {
		t[i] = max(0, t[i]-earlier[i])
	}
	return t[:]
}

package sampler

import (
	"context"
	"time"

	"github.com/candor-batch/candor/internal/shared/profile"
)

const mib = 1 << 20

// sample reads the processes that were listed at a time, which is the same for a whole round of samples.
func (w *Watch) sample(ctx context.Context, listed time.Time) {
	if w.PID == 0 {
		w.add(profile.Tasks, listed, nil, errHidden)
		return
	}
	processes := w.tree.read(w.pids)
	now := time.Now()
	var virtual int64
	for i := range processes {
		virtual += processes[i].virtual
		w.showsIO = w.showsIO || processes[i].showsIO
	}
	if virtual == 0 { // Only zombies are left.
		return
	}
	used, cores := w.tree.advance(processes, listed, now, exists)
	w.storage.add(used)
	w.add(profile.Tasks, now, []float64{
		w.sampler.node.megahertz(now),
		used.cpuTime().Seconds(),
		100 * cores,
		float64(w.sampleMemory(listed) >> 10),
		float64(virtual >> 10),
		float64(w.tree.total[majorFaults]),
		float64(used[charsRead]) / mib,
		float64(used[charsWritten]) / mib,
	}, nil)
	if !w.wantsNodeSeries() {
		return
	}
	w.sampleStorage(now)
	t, err := readTraffic(w.PID)
	w.add(profile.Network, now, t.since(w.traffic), err)
	w.traffic = t
	w.samplePower(ctx, listed, now)
}

// sampleStorage covers all of the step's copies on this node.
func (w *Watch) sampleStorage(now time.Time) {
	var used counters
	err := errIOHidden
	for _, other := range w.sampler.copies[w.stepKey()] {
		used.add(other.storage)
		other.storage = counters{}
		if other.showsIO {
			err = nil
		}
	}
	w.add(profile.Filesystem, now, []float64{float64(used[reads]), float64(used[bytesRead]) / mib, float64(used[writes]), float64(used[bytesWritten]) / mib}, err)
}

func (w *Watch) samplePower(ctx context.Context, round, now time.Time) {
	node := &w.sampler.node
	watts, err := node.watts(round)
	load, gpuErr := node.load(ctx, w.GPUs)
	if gpuErr == nil && load.Watts >= 0 {
		watts += load.Watts
		err = nil // The GPUs' power is worth reporting even without the CPUs'.
	}
	w.add(profile.Energy, now, []float64{watts, node.megahertz(now)}, err)
	if gpuErr == nil && min(load.Utilization, load.MemoryMiB) < 0 {
		gpuErr = errUnreported
	}
	w.add(profile.GPU, now, []float64{load.Utilization, load.MemoryMiB}, gpuErr)
}

// add appends a sample to a series, or records why there is none if unavailable is set.
func (w *Watch) add(name string, now time.Time, values []float64, unavailable error) {
	s := w.seriesNamed(name)
	if unavailable != nil {
		s.reportUnavailable(unavailable)
		return
	}
	elapsed := now.Sub(w.began).Round(min(time.Millisecond, w.Interval/100)).Seconds()
	s.add(now, append([]float64{elapsed, float64(now.Unix())}, values...))
}

// seriesNamed returns one of the watch's series, which it creates on first use.
func (w *Watch) seriesNamed(name string) *series {
	for _, s := range w.series {
		if s.name == name {
			return s
		}
	}
	s := &series{target: &w.Target, name: name, samplesPerRow: 1, flushed: w.began}
	w.series = append(w.series, s)
	return s
}

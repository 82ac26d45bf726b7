package sampler

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/agent/cgroup"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/profile"
)

func TestThePeakOfPartsIsThatOfTheirSum(t *testing.T) {
	steady := cgroup.Memory{Held: 100, Floor: 100, Peak: 100}
	for name, c := range map[string]struct {
		parts []cgroup.Memory
		want  int64
	}{
		"both hold":                    {[]cgroup.Memory{steady, steady}, 200},
		"one spikes beside the other":  {[]cgroup.Memory{steady, {Peak: 150}}, 250},
		"two spikes at unknown times":  {[]cgroup.Memory{{Peak: 100}, {Peak: 150}}, 150},
		"one ends and the other grows": {[]cgroup.Memory{{Peak: 100}, {Held: 150, Peak: 150}}, 150},
		"both have grown":              {[]cgroup.Memory{{Held: 100, Peak: 100}, {Held: 150, Peak: 150}}, 250},
	} {
		if _, peak := combine(c.parts); peak != c.want {
			t.Errorf("%s: the peak is %d, want %d", name, peak, c.want)
		}
	}
}

func TestProcessesCountWithoutFilesAndWithSharedPagesOnce(t *testing.T) {
	type readings = map[int]resident
	holding := func(own, files int64) resident {
		return resident{own: own * mib, files: files * mib, highWater: (own + files) * mib}
	}
	for name, c := range map[string]struct {
		earlier, later     readings
		proportional, want int64
	}{
		"a mapped file":           {nil, readings{1: holding(5, 300)}, 0, 5},
		"a file that is unmapped": {readings{1: holding(5, 300)}, readings{1: {own: 5 * mib, highWater: 306 * mib}}, 0, 6},
		"a spike":                 {readings{1: holding(5, 2)}, readings{1: {own: 5 * mib, files: 2 * mib, highWater: 202 * mib}}, 0, 200},
		"forked workers":          {nil, readings{1: holding(200, 0), 2: holding(200, 0), 3: holding(200, 0)}, 210, 210},
		"a spike beside another":  {readings{1: holding(100, 0)}, readings{1: holding(100, 0), 2: {highWater: 150 * mib}}, 0, 250},
	} {
		var set residentSet
		proportional := func() int64 { return c.proportional * mib }
		set.advance(c.earlier, proportional)
		if got := set.advance(c.later, proportional).Peak / mib; got != c.want {
			t.Errorf("%s: the peak is %d MiB, want %d", name, got, c.want)
		}
	}
}

// fakeCgroup holds a steady amount, and has had a spike if that is set.
type fakeCgroup struct{ held, spike int64 }

func (*fakeCgroup) CPUTime() time.Duration { return time.Second }

func (c *fakeCgroup) ReadMemory(time.Time) []cgroup.Memory {
	memory := cgroup.Memory{Held: c.held, Floor: c.held, Peak: max(c.held, c.spike)}
	c.spike = 0
	return []cgroup.Memory{memory}
}

func TestSamplesShowSpikesAndNeverExceedTheReportedPeak(t *testing.T) {
	s := New("/")
	var reported model.Usage
	m := s.Meter(func(used model.Usage) { reported = used })
	counted := &fakeCgroup{held: mib}
	m.Add(counted)
	parts := map[int][]float64{}
	w := m.Watch(Target{PID: os.Getpid(), InCgroup: true, Profile: "task", Report: func(p *agentproto.Samples) {
		parts[p.Part] = nil
		for row := range slices.Chunk(p.Data, len(profile.Items[profile.Tasks])) {
			parts[p.Part] = append(parts[p.Part], row[profile.RSS]/1024)
		}
		if sample := slices.Max(parts[p.Part]); sample > float64(reported.PeakMemoryBytes/mib) {
			t.Errorf("a sample of %v MiB follows the report %+v", sample, reported)
		}
	}})
	for _, spike := range []int64{0, 50, 0} {
		counted.spike = spike * mib
		w.due = time.Now()
		s.sampleDue(t.Context(), w.due)
	}
	w.series[0].flush(time.Now())
	counted.spike = 70 * mib

	stepsPeak := w.End(model.Usage{PeakMemoryBytes: 300 * mib}) // Most of this is mapped files.
	if peak := m.End(); peak != 70*mib || stepsPeak != peak {
		t.Errorf("the attempt's peak is %d and its only step's %d, want 70 MiB", peak, stepsPeak)
	}
	if want := []float64{1, 50, 70}; len(parts) != 1 || !slices.Equal(parts[0], want) {
		t.Errorf("the samples are %v, want %v", parts, want)
	}
	if len(s.watches)+len(s.meters) > 0 {
		t.Error("the sampler keeps what has ended")
	}
}

func TestTheUseSoFarIsReportedSoonAndThenLessOften(t *testing.T) {
	s := New("/")
	var seconds []int
	var second int
	m := s.Meter(func(model.Usage) { seconds = append(seconds, second) })
	counted := &fakeCgroup{held: mib}
	m.Add(counted)
	for second = range 3600 {
		if second == 14 {
			counted.spike = 9 * mib
		}
		s.nextRound = time.Time{}
		s.readMeters(m.began.Add(time.Duration(second) * time.Second))
	}
	if want := []int{2, 7, 12, 14, 19}; !slices.Equal(seconds[:len(want)], want) || len(seconds) > 100 {
		t.Errorf("the reports came after %v seconds, want few, and first %v", seconds, want)
	}
}

package limits

import (
	"testing"
	"testing/quick"
)

func TestTasksMayUseAllButTheReserveAndNoLessThanTheOffer(t *testing.T) {
	for _, c := range []struct{ has, offers, pool, margin int64 }{ // in MiB
		{has: 512, offers: 384, pool: 416, margin: 32},
		{has: 512, offers: 480, pool: 512, margin: 32},
		{has: 16384, offers: 1000, pool: 15616, margin: 256},
		{has: 16384, offers: 65536, pool: 65792, margin: 256},
		{has: 1 << 20, offers: 1000, pool: 1<<20 - 8192 + 512, margin: 512},
	} {
		got := NewMemory(c.has*mib, c.offers*mib)
		if got.Pool != c.pool*mib || got.Margin != c.margin*mib {
			t.Errorf("%+v: the pool has %d MiB and a margin of %d", c, got.Pool/mib, got.Margin/mib)
		}
	}
}

func TestTheKernelPrefersAProcessThatIsOverItsRequest(t *testing.T) {
	const has = 4096 * mib
	memory := NewMemory(has, has)
	score := func(used, request int64) int64 { return used + int64(memory.OOMScoreAdj(request))*has/1000 }
	const rounding = 3 * has / 1000
	holds := func(a, b uint32) bool {
		within := int64(a)
		over := int64(b)
		systemProcess := int64(has / 2)
		hog := score(over+rounding, over)
		return hog > score(within, within) && hog > systemProcess
	}
	if err := quick.Check(holds, nil); err != nil {
		t.Error(err)
	}
	if adj := memory.OOMScoreAdj(100 * has); adj <= 0 {
		t.Errorf("a task that asks for more than there is gets %d, as the system's processes do", adj)
	}
}

func TestATasksProcessesGrowWithItsShareOfTheCPUs(t *testing.T) {
	for _, c := range []struct{ has, cpuMilli, pool, task int64 }{
		{has: 32768, cpuMilli: 0, pool: 24576, task: 6144},
		{has: 32768, cpuMilli: 4000, pool: 24576, task: 12288},
		{has: 32768, cpuMilli: 64000, pool: 24576, task: 18432},
		{has: 300, cpuMilli: 100, pool: 225, task: 57},
		{has: 1, cpuMilli: 100, pool: 1, task: 1},
	} {
		processes := NewProcesses(c.has)
		if got := processes.OfTask(c.cpuMilli, 8000); processes.Pool != c.pool || got != c.task {
			t.Errorf("%+v: the pool has %d and the task %d", c, processes.Pool, got)
		}
	}
}

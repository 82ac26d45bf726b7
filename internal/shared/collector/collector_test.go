package collector

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestASmallHeapMayGrowByMore(t *testing.T) {
	for liveMiB, want := range map[uint64]int{0: 400, 2: 400, 8: 150, 24: 50, 4096: 50} {
		if got := percentFor(liveMiB<<20, 50); got != want {
			t.Errorf("a heap of %d MiB may grow by %d%%, want %d%%", liveMiB, got, want)
		}
	}
}

func awaitPercent(t *testing.T, want uint64) {
	t.Helper()
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		runtime.GC()
		metrics.Read(sample)
		if sample[0].Value.Uint64() == want {
			return
		}
	}
	t.Fatalf("the heap may grow by %d%%, want %d%%", sample[0].Value.Uint64(), want)
}

func TestTheSettingFollowsTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	Tune(50)
	large := make([]byte, 64<<20)
	awaitPercent(t, 50)
	runtime.KeepAlive(large)
	awaitPercent(t, maxPercent)
}

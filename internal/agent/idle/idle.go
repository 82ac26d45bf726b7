// Package idle gives a resting process's spare memory back to the machine. It is internal to Candor.
package idle

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	interval = 2 * time.Second
	// A process rests if it allocates less than restingBytes in an interval.
	restingBytes = 128 << 10
	// worthwhileBytes is how much it must have allocated for a collection to be worth its time.
	worthwhileBytes = 2 << 20
)

// ReleaseMemory runs until ctx ends. Without it, Go would keep the heap of the last busy spell for minutes.
func ReleaseMemory(ctx context.Context) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	var atLastTick, atLastRelease uint64
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now := allocatedBytes()
		if now-atLastTick < restingBytes && now-atLastRelease > worthwhileBytes {
			runtime.GC() // It takes two collections to empty a sync.Pool.
			debug.FreeOSMemory()
			atLastRelease = now
		}
		atLastTick = now
	}
}

func allocatedBytes() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

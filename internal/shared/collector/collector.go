// Package collector sets Go's garbage collector up for a daemon. It is internal to Candor.
package collector

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// Go collects when a heap has grown by a share of its size. For a small heap, that is every few dozen short tasks.
	minGrowthBytes = 12 << 20
	// Go's smallest heap grows with that share too, and is 16 MiB at this one.
	maxPercent = 400
)

// Tune lets the heap grow by so many percent between collections, or by more while it is small. It does nothing if GOGC is set.
func Tune(percent int) {
	if os.Getenv("GOGC") == "" {
		retune(percent)
	}
}

// retune sets the collector for the heap's present size, and again after the next collection.
func retune(percent int) {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	debug.SetGCPercent(percentFor(sample[0].Value.Uint64(), percent))
	garbage := new(*byte) // It holds a pointer, because Go packs other small values together.
	runtime.AddCleanup(garbage, retune, percent)
}

func percentFor(liveBytes uint64, percent int) int {
	forMinGrowth := int(100 * minGrowthBytes / max(liveBytes, 1))
	return max(percent, min(forMinGrowth, maxPercent))
}

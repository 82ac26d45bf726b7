package view

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/openapi/client"
)

const day = 24 * time.Hour

// span writes a duration in its two largest units.
func span(d time.Duration) string {
	d = max(d, 0)
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < time.Minute:
		return model.FormatAmount(d.Truncate(time.Second/10).Seconds()) + "s"
	case d < time.Hour:
		return fmt.Sprintf("%dm%02ds", d/time.Minute, d%time.Minute/time.Second)
	case d < day:
		return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
	}
	return fmt.Sprintf("%dd%02dh", d/day, d%day/time.Hour)
}

// duration reads a duration of the API. An absent one is 0.
func duration(text client.Duration) time.Duration {
	d, _ := time.ParseDuration(text)
	return d
}

// spanOf is like span, for a duration of the API. An absent one gives "".
func spanOf(text client.Duration) string {
	if text == "" {
		return ""
	}
	return span(duration(text))
}

// elapsed writes how long something took, or has taken until now.
func elapsed(start, end, now time.Time) string {
	switch {
	case start.IsZero():
		return ""
	case end.IsZero():
		end = now
	}
	return span(end.Sub(start))
}

// stamp writes a time in the reader's time zone, without spaces.
func stamp(t, now time.Time) string {
	if t.IsZero() {
		return ""
	}
	// Package time has a fast path for this layout, which a long list notices.
	return t.In(now.Location()).Format(time.RFC3339)[:len("2006-01-02T15:04:05")]
}

func cpus(milli int64) string { return model.FormatAmount(float64(milli) / 1000) }

// size writes a number of bytes in the largest unit that it fills.
func size(bytes int64) string {
	amount, unit := float64(bytes)/(1<<10), "KiB"
	for _, larger := range []string{"MiB", "GiB", "TiB"} {
		if amount >= 1<<10 {
			amount, unit = amount/(1<<10), larger
		}
	}
	return model.FormatAmount(math.Round(amount*10)/10) + unit
}

func memory(mib int64) string {
	if mib == 0 {
		return "0"
	}
	return size(mib << 20)
}

const resourceCPU, resourceMemory = "cpuMilli", "memoryMib"

// amount writes a quantity of a resource in the unit that people use for it.
func amount(resource string, x float64) string {
	switch {
	case resource == resourceCPU && x == 1000:
		return "1 CPU"
	case resource == resourceCPU:
		return cpus(int64(x)) + " CPUs"
	case resource == resourceMemory:
		return memory(int64(x))
	}
	return model.FormatAmount(x)
}

// pairs writes a map as "a=1,b=2", sorted by key.
func pairs[V any](m map[string]V) string {
	var list []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		list = append(list, fmt.Sprintf("%s=%v", key, m[key]))
	}
	return strings.Join(list, ",")
}

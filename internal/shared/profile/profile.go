// Package profile knows the series that are sampled, and their form in Slurm's files.
// It is internal to Candor.
package profile

import "slices"

// The series.
const (
	Tasks      = "Tasks"
	Filesystem = "Filesystem"
	Network    = "Network"
	Energy     = "Energy"
	GPU        = "GPU"
)

// Names lists the series.
var Names = []string{Tasks, Filesystem, Network, Energy, GPU}

// Item is one column of a series.
type Item struct {
	Name  string
	Real  bool // else it is a whole number
	merge func(earlier, later float64) float64
}

func latest(_, later float64) float64 { return later }
func sum(a, b float64) float64        { return a + b }
func mean(a, b float64) float64       { return (a + b) / 2 }
func peak(a, b float64) float64       { return max(a, b) }

// The places of the items that are read by name. Every series begins with the two times.
const (
	Elapsed = iota
	Epoch
	_
	CPUTime
	CPUUtilization
	RSS
)

func timed(items ...Item) []Item {
	return append([]Item{{"ElapsedTime", false, latest}, {"EpochTime", false, latest}}, items...)
}

// Items has each series' columns, in Slurm's names and units. Amounts are those of one interval.
var Items = map[string][]Item{
	Tasks: timed(Item{"CPUFrequency", false, latest}, Item{"CPUTime", true, sum}, Item{"CPUUtilization", true, mean}, Item{"RSS", false, peak},
		Item{"VMSize", false, peak}, Item{"Pages", false, latest}, Item{"ReadMB", true, sum}, Item{"WriteMB", true, sum}),
	Filesystem: timed(Item{"Reads", false, sum}, Item{"ReadMB", true, sum}, Item{"Writes", false, sum}, Item{"WriteMB", true, sum}),
	Network:    timed(Item{"PacketsIn", false, sum}, Item{"InMB", true, sum}, Item{"PacketsOut", false, sum}, Item{"OutMB", true, sum}),
	Energy:     timed(Item{"Power", false, mean}, Item{"CPUFrequency", false, latest}),
	GPU:        timed(Item{"GPUUtilization", true, mean}, Item{"GPUMemMB", false, peak}),
}

// ItemNames lists a series' columns.
func ItemNames(series string) (names []string) {
	for _, item := range Items[series] {
		names = append(names, item.Name)
	}
	return names
}

// Merge makes one row of several, keeping sums and peaks.
func Merge(series string, rows [][]float64) []float64 {
	if len(rows) == 1 {
		return slices.Clone(rows[0])
	}
	merged, later := Merge(series, rows[:len(rows)/2]), Merge(series, rows[len(rows)/2:])
	for i, item := range Items[series] {
		merged[i] = item.merge(merged[i], later[i])
	}
	return merged
}

// Thin merges neighbours until a series has no more than so many rows.
func Thin(series string, rows [][]float64, most int) (thinned [][]float64) {
	for group := range slices.Chunk(rows, max(1, (len(rows)+most-1)/most)) {
		thinned = append(thinned, Merge(series, group))
	}
	return thinned
}

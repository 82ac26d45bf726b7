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
	merge merging
}

// merging is how an item's values in several rows become one.
type merging int

const (
	latest merging = iota
	sum
	mean // weighted by the rows' lengths of time
	peak
)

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

// Merge makes one row of several, keeping sums, means and peaks. from is the ElapsedTime of the row before them.
func Merge(series string, from float64, rows [][]float64) []float64 {
	merged := slices.Clone(rows[0])
	for _, row := range rows[1:] {
		share := 0.5 // that this row has of the time up to its end
		if length := row[Elapsed] - from; length > 0 {
			share = (row[Elapsed] - merged[Elapsed]) / length
		}
		for i, item := range Items[series] {
			switch item.merge {
			case latest:
				merged[i] = row[i]
			case sum:
				merged[i] += row[i]
			case mean:
				merged[i] += share * (row[i] - merged[i])
			case peak:
				merged[i] = max(merged[i], row[i])
			}
		}
	}
	return merged
}

// Thin merges neighbours until a series has no more than so many rows.
func Thin(series string, rows [][]float64, most int) (thinned [][]float64) {
	from := 0.0
	for group := range slices.Chunk(rows, max(1, (len(rows)-1)/most+1)) {
		merged := Merge(series, from, group)
		from = merged[Elapsed]
		thinned = append(thinned, merged)
	}
	return thinned
}

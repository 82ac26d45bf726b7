package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/profile"
)

// PlotWidth is the most samples in a line of a plot.
const PlotWidth = 60

// maxPlotted bounds the series that are drawn. The comparison covers them all.
const maxPlotted = 16

// plot names an item of a series to draw. Its write function formats a value with its unit.
type plot struct {
	title, series, item string
	write               func(float64) string
}

func perHundred(x float64) string { return fmt.Sprintf("%.0f%%", x) }
func inMiB(x float64) string      { return size(int64(x * (1 << 20))) }

var plots = []plot{
	{"CPU", profile.Tasks, "CPUUtilization", perHundred},
	{"memory", profile.Tasks, "RSS", func(x float64) string { return size(int64(x) << 10) }},
	{"read", profile.Tasks, "ReadMB", inMiB}, {"written", profile.Tasks, "WriteMB", inMiB},
	{"disk read", profile.Filesystem, "ReadMB", inMiB}, {"disk written", profile.Filesystem, "WriteMB", inMiB},
	{"network in", profile.Network, "InMB", inMiB}, {"network out", profile.Network, "OutMB", inMiB},
	{"power", profile.Energy, "Power", func(x float64) string { return fmt.Sprintf("%.0f W", x) }},
	{"GPU", profile.GPU, "GPUUtilization", perHundred}, {"GPU memory", profile.GPU, "GPUMemMB", inMiB},
}

// Profile plots each step, and compares the busiest task with the request.
func Profile(job string, p model.Profile) string {
	series := profile.Latest(p.Series)
	if len(series) == 0 {
		return Escape(job) + " has no samples. A task gets them once it has run for a few seconds, or at once with candor.profile; the server's --profile-retention may have removed them.\n"
	}
	plotted := series[:min(len(series), maxPlotted)]
	var out strings.Builder
	for len(plotted) > 0 {
		end := 1
		for end < len(plotted) && sameStep(plotted[0], plotted[end]) {
			end++
		}
		out.WriteString(plotStep(plotted[:end]))
		plotted = plotted[end:]
	}
	if len(series) > maxPlotted {
		fmt.Fprintf(&out, "%d more series are not drawn; choose a task with --task.\n", len(series)-maxPlotted)
	}
	return out.String() + comparison(series, p.Request)
}

func sameStep(a, b model.Series) bool {
	return a.Task == b.Task && a.Step == b.Step && a.Rank == b.Rank
}

// plotStep draws the series of one step.
func plotStep(all []model.Series) string {
	s := all[0]
	rows := &table{indent: "  "}
	title := fmt.Sprintf("task %d, step %s", s.Task, s.Step)
	if s.Rank != 0 && s.Rank != s.Task {
		title += fmt.Sprint(", copy ", s.Rank)
	}
	var length float64
	var lacks string
	for _, p := range plots {
		at := slices.IndexFunc(all, func(s model.Series) bool { return s.Name == p.series && len(s.Rows) > 0 })
		if at < 0 {
			continue
		}
		values := itemOf(all[at], p.item)
		length = max(length, slices.Max(itemOf(all[at], "ElapsedTime")))
		isTransfer := strings.HasSuffix(p.item, "MB") && p.series != profile.GPU
		if isTransfer {
			rows.add(p.title, bars(values), p.write(total(values))+" in all")
		} else {
			rows.add(p.title, bars(values), "peak "+p.write(slices.Max(values)))
		}
	}
	for _, s := range all {
		if len(s.Rows) == 0 {
			lacks += "  " + Escape(s.Name+" is unavailable: "+s.Unavailable) + "\n"
		}
	}
	return Escape(title+" on "+s.Node) + ", " + span(time.Duration(length*float64(time.Second))) + "\n" + rows.String() + lacks
}

func itemOf(s model.Series, item string) (values []float64) {
	for _, row := range s.Rows {
		values = append(values, row[slices.Index(s.Items, item)])
	}
	return values
}

func total(values []float64) (sum float64) {
	for _, value := range values {
		sum += value
	}
	return sum
}

func bars(values []float64) string {
	levels := []rune("▁▂▃▄▅▆▇█")
	top := max(slices.Max(values), 1e-9) // Never divide by zero.
	var out strings.Builder
	for _, value := range values {
		out.WriteRune(levels[int(max(value, 0)/top*float64(len(levels)-1)+0.5)])
	}
	return out.String()
}

// comparison sets the use of the busiest task beside the request. The steps of a
// task that ran at the same time are added up.
func comparison(all []model.Series, request model.Resources) string {
	type period struct{ from, to, cpus, bytes float64 }
	byTask := map[int][]period{}
	for _, s := range all {
		if s.Name == profile.Tasks && len(s.Rows) > 0 {
			last := s.Rows[len(s.Rows)-1]
			byTask[s.Task] = append(byTask[s.Task], period{
				from:  last[profile.Epoch] - last[profile.Elapsed],
				to:    last[profile.Epoch],
				cpus:  total(itemOf(s, "CPUTime")) / max(last[profile.Elapsed], 0.001),
				bytes: slices.Max(itemOf(s, "RSS")) * 1024,
			})
		}
	}
	var cores, bytes float64
	for _, periods := range byTask {
		for _, p := range periods {
			var together period
			middle := (p.from + p.to) / 2
			for _, other := range periods {
				if other.from <= middle && middle <= other.to {
					together.cpus += other.cpus
					together.bytes += other.bytes
				}
			}
			cores = max(cores, together.cpus)
			bytes = max(bytes, together.bytes)
		}
	}
	asked := memory(request.MemoryMiB)
	if request.MemoryMiB <= 1 { // This is what sbatch asks for without --mem.
		asked = "none"
	}
	return fmt.Sprintf("CPUs: asked for %s, used %.2f on average\nMemory: asked for %s, peak %s\n", cpus(request.CPUMilli), cores, asked, size(int64(bytes)))
}

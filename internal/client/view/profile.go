package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/profile"
	"github.com/candor-batch/candor/openapi/client"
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

// Profile plots each step of some attempts, which are given by their tasks, and compares the busiest with the request.
func Profile(job string, p model.Profile, attempts map[int]client.Attempt, defaults client.Defaults) string {
	series := slices.DeleteFunc(slices.Clone(p.Series), func(s model.Series) bool { return s.Attempt != attempts[s.Task].Attempt })
	var out strings.Builder
	if len(series) == 0 {
		out.WriteString(Escape(job) + " has no samples. A task gets them once it has run for a few seconds, or at once with candor.profile; the server's --profile-retention may have removed them.\n")
	}
	plotted := series[:min(len(series), maxPlotted)]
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
	return out.String() + comparison(attempts, p.Request, defaults)
}

func sameStep(a, b model.Series) bool {
	return a.Task == b.Task && a.Step == b.Step && a.Rank == b.Rank
}

// plotStep draws the series of one step.
func plotStep(all []model.Series) string {
	s := all[0]
	rows := &table{indent: "  "}
	title := fmt.Sprint("task ", s.Task)
	if s.Attempt > 0 {
		title += fmt.Sprint(", attempt ", s.Attempt)
	}
	title += ", step " + s.Step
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
		times := itemOf(all[at], "ElapsedTime")
		length = max(length, slices.Max(times))
		isTransfer := strings.HasSuffix(p.item, "MB") && p.series != profile.GPU
		if isTransfer {
			rows.add(p.title, bars(rates(values, times)), p.write(total(values))+" in all")
		} else {
			rows.add(p.title, bars(values), "up to "+p.write(slices.Max(values)))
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

// rates divides the amount of each row by its length of time, which differs between rows.
func rates(amounts, times []float64) []float64 {
	perSecond := make([]float64, len(amounts))
	from := 0.0
	for i, until := range times {
		perSecond[i] = amounts[i] / max(until-from, 0.001)
		from = until
	}
	return perSecond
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

// comparison sets the use of the busiest attempt beside the request, with the figures that the table of tasks has.
func comparison(attempts map[int]client.Attempt, request model.Resources, defaults client.Defaults) string {
	var cores float64
	var peak int64
	for _, a := range attempts {
		cores = max(cores, busyCores(a))
		peak = max(peak, a.Usage.PeakMemoryBytes)
	}
	var text string
	if cores > 0 {
		text += fmt.Sprintf("CPUs: %s, used %s on average\n", cpuAllowance(request.CPUMilli, defaults).clause(), coresText(cores))
	}
	if peak > 0 {
		text += fmt.Sprintf("Memory: %s, peak %s\n", memoryAllowance(request.MemoryMiB, defaults).clause(), peakText(peak))
	}
	return text
}

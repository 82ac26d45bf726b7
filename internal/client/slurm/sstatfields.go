package slurm

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/profile"
)

// stepStatus is what a running step has used so far.
type stepStatus struct {
	*jobStep
	copies  []copyUse
	sampled int64 // how many of its copies have samples
}

// copyUse is what one copy has used, by the names of the series' items.
type copyUse struct {
	node  string
	rank  int
	items map[string]float64
}

func statusOf(s *jobStep, series []model.Series) *stepStatus {
	status := &stepStatus{jobStep: s}
	for _, one := range series {
		if one.Step != s.ID {
			continue
		}
		use := copyUse{node: one.Node, rank: one.Rank, items: map[string]float64{}}
		for i, value := range profile.Merge(one.Name, 0, one.Rows) {
			use.items[one.Items[i]] = value
		}
		status.copies = append(status.copies, use)
		status.sampled++
	}
	if status.copies == nil && s.isWhole { // A task's totals are known even without a profile.
		items := map[string]float64{"RSS": float64(s.usage.PeakMemoryBytes >> 10), "CPUTime": time.Duration(s.usage.CPUTime).Seconds()}
		status.copies = []copyUse{{node: s.job.batchHost(), items: items}}
	}
	slices.SortFunc(status.copies, func(a, b copyUse) int { return a.rank - b.rank })
	return status
}

// measure is one item of a copy's use.
type measure struct {
	item, tres string
	format     func(float64) string
}

// summary is one way to describe a measure over a step's copies.
type summary func(m measure, copies []copyUse) string

func (m measure) compare(a, b copyUse) int { return cmp.Compare(a.items[m.item], b.items[m.item]) }

func (m measure) sum(copies []copyUse) (sum float64) {
	for _, c := range copies {
		sum += c.items[m.item]
	}
	return sum
}

// summaries are by the parts of the fields' names.
var summaries = map[string]summary{
	"Ave":     func(m measure, all []copyUse) string { return m.format(m.sum(all) / float64(len(all))) },
	"Tot":     func(m measure, all []copyUse) string { return m.format(m.sum(all)) },
	"Max":     func(m measure, all []copyUse) string { return m.format(slices.MaxFunc(all, m.compare).items[m.item]) },
	"MaxNode": func(m measure, all []copyUse) string { return slices.MaxFunc(all, m.compare).node },
	"MaxTask": func(m measure, all []copyUse) string { return strconv.Itoa(slices.MaxFunc(all, m.compare).rank) },
	"Min":     func(m measure, all []copyUse) string { return m.format(slices.MinFunc(all, m.compare).items[m.item]) },
	"MinNode": func(m measure, all []copyUse) string { return slices.MinFunc(all, m.compare).node },
	"MinTask": func(m measure, all []copyUse) string { return strconv.Itoa(slices.MinFunc(all, m.compare).rank) },
}

// of is empty for a step without samples.
func (s *stepStatus) of(how string, m measure) string {
	if len(s.copies) == 0 {
		return ""
	}
	return summaries[how](m, s.copies)
}

// statusField is a field of sstat. A negative width aligns it to the left.
type statusField struct {
	name  string
	width int
	value func(*stepStatus) string
}

// usualStatusFields is how many of the first fields are shown by default.
const usualStatusFields = 47

// allFields lists the fields in the order of the default format.
func (v *statusView) allFields() []statusField {
	kibibytes := func(amount float64) string {
		if v.keepUnits || amount < 1 {
			return strconv.FormatInt(int64(amount)<<10, 10)
		}
		return fmt.Sprintf("%.0fK", amount)
	}
	inBytes := func(mib float64) string { return fmt.Sprintf("%.0f", mib*(1<<20)) }
	cpu := measure{"CPUTime", "cpu", func(s float64) string { return fullSpan(time.Duration(s) * time.Second) }}
	frequency := measure{"CPUFrequency", "", func(mhz float64) string { return fmt.Sprintf("%.2fM", mhz/1000) }} // Slurm counts in kHz.
	virtual := measure{"VMSize", "vmem", kibibytes}
	resident := measure{"RSS", "mem", kibibytes}
	pages := measure{"Pages", "pages", func(count float64) string { return fmt.Sprintf("%.0f", count) }}
	read := measure{"ReadMB", "fs/disk", inBytes}
	written := measure{"WriteMB", "fs/disk", inBytes}
	fixed := func(name string, width int, text string) statusField {
		return statusField{name, width, func(*stepStatus) string { return text }}
	}
	return slices.Concat(
		[]statusField{{"JobID", -12, (*stepStatus).id}},
		extremeFields("Max", "VMSize", virtual, 10, 14, 14),
		extremeFields("Max", "RSS", resident, 10, 10, 10),
		extremeFields("Max", "Pages", pages, 8, 12, 14),
		extremeFields("Min", "CPU", cpu, 10, 10, 10),
		[]statusField{
			{"NTasks", 8, func(s *stepStatus) string { return strconv.FormatInt(s.tasks(), 10) }},
			{"AveCPUFreq", 10, func(s *stepStatus) string { return s.of("Ave", frequency) }},
			fixed("ReqCPUFreqMin", 13, unknown), fixed("ReqCPUFreqMax", 13, unknown), fixed("ReqCPUFreqGov", 13, unknown),
			fixed("ConsumedEnergy", 14, "0"),
		},
		extremeFields("Max", "DiskRead", read, 12, 15, 15),
		extremeFields("Max", "DiskWrite", written, 12, 16, 16),
		tresFields("TRESUsageIn", cpu, read, resident, pages, virtual),
		tresFields("TRESUsageOut", written),
		[]statusField{
			{"Nodelist", 20, func(s *stepStatus) string { return s.Nodes }},
			fixed("Pids", 20, ""), fixed("ConsumedEnergyRaw", 17, "0"), fixed("ReqCPUFreq", 10, unknown),
		},
	)
}

// extremeFields are a measure's highest or lowest value, the node and the copy that have it, and its mean.
func extremeFields(extreme, name string, m measure, width, nodeWidth, taskWidth int) []statusField {
	of := func(how string) func(*stepStatus) string {
		return func(s *stepStatus) string { return s.of(how, m) }
	}
	meanWidth := 10
	if m.tres == "fs/disk" {
		meanWidth = width
	}
	return []statusField{
		{extreme + name, width, of(extreme)},
		{extreme + name + "Node", nodeWidth, of(extreme + "Node")},
		{extreme + name + "Task", taskWidth, of(extreme + "Task")},
		{"Ave" + name, meanWidth, of("Ave")},
	}
}

// tresFields each summarise several measures in one way.
func tresFields(prefix string, measures ...measure) []statusField {
	return mapped(strings.Fields("Ave Max MaxNode MaxTask Min MinNode MinTask Tot"), func(how string) statusField {
		return statusField{prefix + how, len(prefix + how), func(s *stepStatus) string {
			if len(s.copies) == 0 {
				return ""
			}
			return strings.Join(mapped(measures, func(m measure) string { return m.tres + "=" + s.of(how, m) }), ",")
		}}
	})
}

func (v *statusView) readFormat(format string) error {
	all := v.allFields()
	if format == "" {
		v.columns = all[:usualStatusFields]
		return nil
	}
	for _, text := range splitList(format) {
		name, digits, hasWidth := strings.Cut(text, "%")
		at := slices.IndexFunc(all, func(f statusField) bool { return strings.EqualFold(name, f.name) })
		if at < 0 {
			at = slices.IndexFunc(all, func(f statusField) bool { return abbreviates(name, strings.ToLower(f.name), 1) })
		}
		if at < 0 || hasWidth && !accountingColumn.MatchString(text) {
			return fmt.Errorf("Invalid field requested: %q", text)
		}
		column := all[at]
		width, _ := strconv.Atoi(digits) // An absent width is 0.
		column.width = cmp.Or(width, column.width)
		v.columns = append(v.columns, column)
	}
	return nil
}

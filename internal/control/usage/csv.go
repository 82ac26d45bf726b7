package usage

import (
	"encoding/csv"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/candor-batch/candor/internal/model"
)

// WriteCSV writes the report that a request has asked for, with a column for each kind of device and of VM.
func WriteCSV(to io.Writer, r Request, report model.UsageReport) error {
	total := report.Total()
	devices := slices.Sorted(maps.Keys(total.DeviceSeconds))
	machineTypes := slices.Sorted(maps.Keys(total.VMSeconds))

	var header []string
	for _, by := range r.By {
		header = append(header, string(by))
	}
	if r.Cuts != nil {
		header = append(header, "period")
	}
	header = append(header, "attempts", "cpuSeconds", "cpuUsedSeconds", "memoryMibSeconds")
	for _, resource := range devices {
		header = append(header, "deviceSeconds:"+resource)
	}
	for _, machineType := range machineTypes {
		header = append(header, "vmSeconds:"+machineType)
	}

	lines := [][]string{header}
	for i := range report.Rows {
		row := &report.Rows[i]
		line := append([]string{row.Key}, row.Subkeys...)
		if r.Cuts != nil {
			line = append(line, strconv.Itoa(row.Period))
		}
		line = append(line, strconv.FormatInt(row.Attempts, 10), model.FormatAmount(row.CPUSeconds), model.FormatAmount(row.CPUUsedSeconds), model.FormatAmount(row.MemoryMiBSeconds))
		for _, resource := range devices {
			line = append(line, model.FormatAmount(row.DeviceSeconds[resource]))
		}
		for _, machineType := range machineTypes {
			line = append(line, model.FormatAmount(row.VMSeconds[machineType]))
		}
		lines = append(lines, line)
	}
	for _, line := range lines {
		for i, cell := range line {
			line[i] = asText(cell)
		}
	}
	return csv.NewWriter(to).WriteAll(lines)
}

// formulaStart finds where a spreadsheet may begin a formula. Some split cells at a semicolon or a tab as well,
// skip blanks and quotes, or take the full-width signs for the usual ones.
var formulaStart = regexp.MustCompile(`(^|[;,\t\r\n])([\s\p{Z}"]*[-+=@－＋＝＠])`)

// asText puts an apostrophe before whatever a spreadsheet would work out.
func asText(cell string) string { return formulaStart.ReplaceAllString(cell, "$1'$2") }

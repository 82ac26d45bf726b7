package view

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/model"
)

// UsageReport is a table of hours, with a column for each kind of device and of VM, and a total below several rows.
func UsageReport(by model.Grouping, report model.UsageReport) string {
	total := report.Total()
	devices := slices.Sorted(maps.Keys(total.DeviceSeconds))
	machineTypes := slices.Sorted(maps.Keys(total.VMSeconds))

	header := []any{strings.ToUpper(strings.TrimPrefix(string(by), "label:")), "ATTEMPTS", "CPU-HOURS", "USED", "USED%"}
	for _, resource := range devices {
		header = append(header, strings.ToUpper(resource)+"-HOURS")
	}
	for _, machineType := range machineTypes {
		header = append(header, strings.ToUpper(machineType)+"-VM-HOURS")
	}
	t := newTable(header...)
	add := func(name string, row *model.UsageRow) {
		share := ""
		if row.CPUSeconds > 0 {
			share = fmt.Sprintf("%.0f%%", 100*row.CPUUsedSeconds/row.CPUSeconds)
		}
		cells := []any{name, row.Attempts, hours(row.CPUSeconds), hours(row.CPUUsedSeconds), share}
		for _, resource := range devices {
			cells = append(cells, hours(row.DeviceSeconds[resource]))
		}
		for _, machineType := range machineTypes {
			cells = append(cells, hours(row.VMSeconds[machineType]))
		}
		t.add(cells...)
	}
	for i := range report.Rows {
		add(report.Rows[i].Key, &report.Rows[i])
	}
	if len(report.Rows) > 1 {
		add("(total)", &total)
	}
	return t.String()
}

// hours never rounds some use down to none.
func hours(seconds float64) string {
	if seconds == 0 {
		return "0"
	}
	if text := fmt.Sprintf("%.2f", seconds/3600); text != "0.00" {
		return text
	}
	return "<0.01"
}

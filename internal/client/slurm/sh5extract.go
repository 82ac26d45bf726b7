package slurm

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/shared/profile"
)

func (p profiler) tables() ([]profile.Table, error) {
	root, err := readProfile(p.input)
	if err != nil {
		return nil, err
	}
	series, rank, _ := strings.Cut(strings.ToLower(p.series), "_")
	series = cmp.Or(map[string]string{"task": "tasks", "lustre": "filesystem"}[series], series)
	tables := slices.DeleteFunc((&profile.File{Object: *root}).Tables(), func(t profile.Table) bool {
		hasNode := p.node == "" || p.node == t.Node
		hasSeries := series == "" || series == strings.ToLower(t.Series)
		hasRank := rank == "" || rank == t.Name
		return !p.steps.has(t.Step) || !hasNode || !hasSeries || !hasRank
	})
	if len(tables) > 0 {
		return tables, nil
	}
	p.complain("Series %s not found", cmp.Or(p.series, "of any kind"))
	for _, step := range root.Child(profile.StepsGroup).All() {
		for _, node := range step.Child(profile.NodesGroup).All() {
			for _, a := range node.Attributes {
				if strings.EqualFold(a.Name, series+" Unavailable") {
					p.inform("it is unavailable on %s: %v", node.Name, a.Value)
					return nil, exit(exitNoData)
				}
			}
		}
	}
	return nil, exit(exitNoData)
}

func (p profiler) listItems(tables []profile.Table) {
	listed := map[string]bool{}
	for _, t := range tables {
		if listed[t.Series] {
			continue
		}
		listed[t.Series] = true
		for _, column := range t.Columns {
			if p.series == "" {
				p.print("%s %s", t.Series, column.Name)
			} else {
				p.print("%s", column.Name)
			}
		}
	}
}

func (p profiler) writeCSV(out *bytes.Buffer, tables []profile.Table) error {
	if p.extractItem {
		peak, err := profile.WriteItem(out, tables, p.item)
		if peak.Nodes == 0 {
			p.complain("Item %s not found in series %s; --list shows those that it has", p.item, p.series)
			return exit(exitNoData)
		}
		p.print("Step %s Maximum accumulated %s Value (%f) occurred at Time=%.0f", peak.Step, p.item, peak.Sum, peak.Elapsed)
		p.print("    Ave Node %f, Max Node %s (%f)", peak.Mean, peak.Node, peak.Value)
		return err
	}
	slices.SortStableFunc(tables, func(a, b profile.Table) int { return strings.Compare(a.Series, b.Series) })
	switch strings.ToLower(cmp.Or(p.level, "node:totals")) {
	case "node:totals":
		return profile.WriteTotals(out, tables)
	case "node:timeseries":
		return profile.WriteSamples(out, tables)
	}
	return fmt.Errorf("--level is Node:Totals or Node:TimeSeries, not %q", p.level)
}

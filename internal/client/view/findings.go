package view

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/hostlist"
)

// ClusterFindings returns doctor's findings about nodes and pools. Nodes that have
// the same trouble share one finding.
func ClusterFindings(nodes []model.Node, poolWarnings []string) (all []model.Finding) {
	subjects := []string{"nodes", "cgroups", "containers", "devices", "node clocks"}
	troubled := map[string]map[string][]string{} // the names of nodes, by subject and then by trouble
	for _, subject := range subjects {
		troubled[subject] = map[string][]string{}
	}
	ready := 0
	for _, n := range nodes {
		note := func(subject, trouble string) { troubled[subject][trouble] = append(troubled[subject][trouble], n.Name) }
		if n.State == model.NodeReady {
			ready++
		} else {
			note("nodes", fmt.Sprint(n.State, ", ", n.Reason))
		}
		if why := n.Lacks[model.FeatureContainers]; why != "" && n.Job == "" {
			note("containers", why)
		}
		for _, d := range n.Devices {
			if !d.Usable() {
				note("devices", fmt.Sprint(d.ID, " is unusable: ", d.Code, " ", d.Message))
			}
		}
		for _, warning := range n.Warnings {
			switch {
			case strings.Contains(warning, "cgroup"):
				if n.Job == "" { // A pod or VM needs no cgroups, since it runs only one job.
					note("cgroups", warning)
				}
			case strings.Contains(warning, "clock"):
				note("node clocks", warning)
			default:
				note("nodes", warning)
			}
		}
	}
	for _, subject := range subjects {
		for _, trouble := range slices.Sorted(maps.Keys(troubled[subject])) {
			all = append(all, model.Finding{Subject: subject, Level: model.LevelWarning, Message: hostlist.Fold(troubled[subject][trouble]) + ": " + trouble})
		}
		if len(troubled[subject]) == 0 {
			all = append(all, model.Finding{Subject: subject, Level: model.LevelOK, Message: "no trouble on " + count(ready, "ready node")})
		}
	}
	for _, warning := range poolWarnings {
		all = append(all, model.Finding{Subject: "pools", Level: model.LevelError, Message: warning})
	}
	if len(poolWarnings) == 0 {
		all = append(all, model.Finding{Subject: "pools", Level: model.LevelOK, Message: "no cloud has failed to answer"})
	}
	return all
}

// Findings renders a line for each finding.
func Findings(findings []model.Finding) string {
	t := &table{}
	for _, f := range findings {
		t.add(f.Level, f.Subject, f.Message)
	}
	return t.String()
}

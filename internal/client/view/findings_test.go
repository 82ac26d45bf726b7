package view

import (
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
)

func TestOnlySharedNodesNeedCgroups(t *testing.T) {
	info := model.NodeInfo{Warnings: []string{"no cgroups"}}
	text := Findings(ClusterFindings([]model.Node{
		{Name: "shared", State: model.NodeReady, NodeInfo: info},
		{Name: "pod", State: model.NodeReady, NodeInfo: info, Job: "train"},
	}, nil))
	if !strings.Contains(text, " shared: no cgroups") || strings.Contains(text, "pod") {
		t.Error(text)
	}
}

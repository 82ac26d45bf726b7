package kube

import (
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/candor-batch/candor/internal/model"
)

func brief(blockers []model.Blocker) (lines []string) {
	for _, b := range blockers {
		line := fmt.Sprint(b.Code, " ", b.ClearedBy, " ", b.Nodes)
		for _, amount := range []*float64{b.Needed, b.Available} {
			if amount != nil {
				line += fmt.Sprint(" ", b.Resource, "=", *amount)
			}
		}
		lines = append(lines, line)
	}
	return lines
}

func TestTheSchedulersMessageBecomesBlockers(t *testing.T) {
	requests := corev1.ResourceList{"memory": resource.MustParse("2Gi"), "nvidia.com/gpu": resource.MustParse("8")}
	for message, want := range map[string][]string{
		"0/15 nodes are available: 1 node(s) had untolerated taint {a.b/c: 1 x}, 12 Insufficient nvidia.com/gpu, 2 Insufficient memory, " +
			"2 node(s) didn't match Pod's node affinity/selector. preemption: 0/15 nodes are available: 15 No preemption victims found for incoming pod.": {
			"NODE_UNAVAILABLE TIME 1", "INSUFFICIENT_RESOURCES TIME 12 nvidia.com/gpu=8", "INSUFFICIENT_RESOURCES TIME 2 memoryMib=2048", "NODE_SELECTOR_MISMATCH TIME 2",
		},
		"0/3 nodes are available: 3 node(s) didn't match Pod's node affinity/selector.": {"NODE_SELECTOR_MISMATCH OWNER 3"},
		"0/2 nodes are available: 2 node(s) didn't match pod affinity rules.":           {"TOPOLOGY_UNSATISFIED TIME 2"},
		"no nodes available to schedule pods":                                           {"NODE_UNAVAILABLE TIME 0"},
	} {
		if diff := cmp.Diff(want, brief(placementBlockers(message, 1, requests, model.Defaults{}))); diff != "" {
			t.Errorf("%s:\n%s", message, diff)
		}
	}
}

func TestAQuotaThatAGangCanNeverMeetIsTheAdminsToRaise(t *testing.T) {
	refusal := errors.New(`pods "a" is forbidden: exceeded quota: team, requested: pods=1,requests.memory=3Gi, used: pods=10,requests.memory=6Gi, limited: pods=10,requests.memory=8Gi`)
	got := brief(refusalBlockers(model.Pool{Kubernetes: &model.KubernetesPool{}}, refusal, 3))
	if diff := cmp.Diff([]string{"QUOTA_EXCEEDED TIME 0 pods=1 pods=0", "QUOTA_EXCEEDED ADMIN 0 memoryMib=3072 memoryMib=2048"}, got); diff != "" {
		t.Error(diff)
	}
}

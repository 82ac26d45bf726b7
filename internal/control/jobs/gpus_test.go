package jobs

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/model"
)

// nodeWith returns a ready node with some healthy devices of one kind, of which some are in use.
func nodeWith(kind string, count int, used int64) model.Node {
	node := model.Node{State: model.NodeReady}
	node.Used.Devices = map[string]int64{kind: used}
	for i := range count {
		node.Devices = append(node.Devices, model.Device{DeviceReport: model.DeviceReport{ID: fmt.Sprint(i), Resource: kind, Healthy: true}})
	}
	return node
}

func TestTheServerChoosesTheKindOfGPU(t *testing.T) {
	const l4, h100, npu = "nvidia-l4", "nvidia-h100-80gb", "huawei.com/Ascend910"
	mixed := []model.Node{nodeWith(l4, 4, 0), nodeWith(h100, 8, 6), nodeWith("example.com/fpga", 9, 0)}
	busy := []model.Blocker{{WaitingHelps: true}}
	never := []model.Blocker{{}}
	for _, c := range []struct {
		name, location, gpus string
		nodes                []model.Node
		blockers             map[string][]model.Blocker
		want, refusal        string
	}{
		{name: "the most free", gpus: "1", nodes: mixed, want: l4},
		{name: "one that starts now", gpus: "1", nodes: mixed, blockers: map[string][]model.Blocker{l4: busy}, want: h100},
		{name: "one that can start", gpus: "1", nodes: mixed, blockers: map[string][]model.Blocker{l4: never, h100: busy}, want: h100},
		{name: "an NPU", gpus: "1", nodes: []model.Node{nodeWith(npu, 8, 0)}, want: npu},
		{name: "another vendor's", gpus: "1", nodes: []model.Node{nodeWith("amd.com/gpu", 1, 0)}, want: "amd.com/gpu"},
		{name: "a word of the name", gpus: "H100:2", nodes: mixed, want: h100},
		{name: "a whole name waits", gpus: "nvidia-tesla-t4:1", nodes: mixed, want: "nvidia-tesla-t4"},
		{name: "part of a word", gpus: "h10:1", nodes: mixed, refusal: "the nodes have example.com/fpga, nvidia-l4, nvidia-h100-80gb"},
		{name: "no GPU", gpus: "1", refusal: "no node has a GPU; to get one from the pool cloud, add --location us-central1"},
		{name: "only other devices", gpus: "1", nodes: mixed[2:], refusal: "give its type"},
		{name: "a VM waits for a cheap kind", location: "us-central1", gpus: "1", blockers: map[string][]model.Blocker{l4: busy}, want: l4},
		{name: "a VM within the quotas", location: "us-central1", gpus: "1", blockers: map[string][]model.Blocker{l4: never}, want: "nvidia-tesla-t4"},
		{name: "no such VM", location: "us-central1", gpus: "ascend910:1", refusal: "no VM has"},
		{name: "a pod", location: "cluster", gpus: "1", want: "nvidia.com/gpu"},
		{name: "a pod's NPU", location: "cluster", gpus: "ascend910:1", want: npu},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := start(t)
			f.engine.nodes = c.nodes
			f.engine.blockers = c.blockers
			name := named("train")
			if c.location != "" {
				name.Location = c.location
			}
			view, err := f.Submit(f.ctx, ada, name, "", file("", fmt.Sprintf("candor: {gpus: %q}", c.gpus)))
			if c.refusal != "" {
				if !errors.Is(err, model.InvalidArgument) || !strings.Contains(err.Error(), c.refusal) {
					t.Fatalf("got %v, want %q", err, c.refusal)
				}
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			devices := view.Stored.Demand.PerTask.Devices
			if _, isLeft := view.Spec.GPUs(); isLeft || len(devices) != 1 || devices[c.want] == 0 {
				t.Errorf("got %v, want %s", devices, c.want)
			}
		})
	}
}

func TestAFollowerLeavesTheChoiceOfGPUsToTheLeader(t *testing.T) {
	f := start(t)
	f.engine.leader = &engine.Lead{}
	if _, err := f.Submit(f.ctx, ada, named("train"), "", file("", "candor: {gpus: 1}")); !errors.Is(err, ErrNeedsLeader) {
		t.Errorf("got %v", err)
	}
	f.mustSubmit(ada, named("plain"), plain)
}

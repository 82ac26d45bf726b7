package pod

import (
	"github.com/candor-batch/candor/internal/agent/cgroup"
	"github.com/candor-batch/candor/internal/agent/procs"
)

// openTracker makes the tracker of one sidecar's processes.
func openTracker(sidecar int) *procs.Tracker {
	number := uint32(sidecar) + 1
	return procs.Open(procs.Config{Node: number, Supervisor: number, Layout: cgroup.Discover()})
}

// newGroup makes the group of one command. Its limits are those of its container, which Kubernetes has set.
func newGroup(tracker *procs.Tracker) (*procs.Group, error) { return tracker.NewGroup(procs.Limits{}) }

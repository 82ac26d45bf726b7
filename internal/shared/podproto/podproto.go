// Package podproto is what the server and the programs in a Kubernetes pod agree on.
package podproto

import "github.com/candor-batch/candor/internal/model"

// These paths and this variable are the same in every pod.
const (
	Dir            = "/.candor" // mounted in every container
	Program        = Dir + "/candor"
	HostsFile      = "/etc/cloudbatch-taskgroup-hosts"
	ConfigVariable = "CANDOR_POD" // holds a Config as JSON
)

// Config is how one pod is laid out.
type Config struct {
	PerTask model.Resources `json:"perTask"`
	Tasks   int             `json:"tasks"`
	// Sidecars maps the index of each container runnable to the number of the sidecar that runs it.
	Sidecars map[int]int `json:"sidecars,omitempty"`
}

// Size returns the resources of all of the pod's tasks together.
func (c Config) Size() (size model.Resources) {
	size.Add(c.PerTask, c.Tasks)
	return size
}

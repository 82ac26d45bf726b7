// Package podproto is what the server and the programs in a Kubernetes pod agree on.
package podproto

import "github.com/candor-batch/candor/internal/model"

// These paths and this variable are the same in every pod.
const (
	Dir            = "/.candor" // in every container
	Program        = Dir + "/candor"
	HostsFile      = "/etc/cloudbatch-taskgroup-hosts"
	ConfigVariable = "CANDOR_POD" // a Config in JSON
)

// Config is how one pod is laid out.
type Config struct {
	PerTask model.Resources `json:"perTask"`
	Tasks   int             `json:"tasks"`
	// Sidecars has the number of each container runnable's sidecar, by its index.
	Sidecars map[int]int `json:"sidecars,omitempty"`
}

// Size is what all of the pod's tasks hold.
func (c Config) Size() (size model.Resources) {
	size.Add(c.PerTask, c.Tasks)
	return size
}

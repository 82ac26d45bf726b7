package jobs

import (
	"cmp"
	"slices"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/internal/spec/machinetype"
)

// poolServing returns the one pool that serves a location, or nil.
func poolServing(location string, config *model.ClusterConfig) *model.Pool {
	for i, pool := range config.Pools {
		if slices.Contains(pool.Locations, location) {
			return &config.Pools[i]
		}
	}
	return nil
}

// choosePool sends a job to the pool that serves its location. Without one, it runs on own nodes.
func choosePool(d *model.Demand, location string, config *model.ClusterConfig) {
	pool := poolServing(location, config)
	if pool == nil {
		return
	}
	d.Pool = pool.Name
	d.InPods = pool.Kubernetes != nil
	if d.GangSize > 0 { // Each task of a gang needs a machine of its own.
		d.TasksPerNode = 1
	}
	if d.InPods {
		d.TasksPerNode = cmp.Or(d.TasksPerNode, 1)
	} else {
		d.TasksPerNode = cmp.Or(d.TasksPerNode, jobspec.GoogleTasksPerVM)
	}
}

// takeShare sizes the tasks of a job by its machine type, once its pool is chosen.
func takeShare(job *jobspec.Job, d *model.Demand) {
	switch {
	case d.InPods: // Candor does not know the nodes that a pod may get, and could ask for more than any has.
	case d.Pool != "": // An estimate might be more than the VM has.
		job.TakeShare(d, job.LookUpMachineType)
		job.FitDefaults(d)
	default:
		job.TakeShare(d, machinetype.Estimate)
	}
}

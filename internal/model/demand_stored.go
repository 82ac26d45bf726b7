package model

import (
	"encoding/json"
	"slices"
)

// UnmarshalJSON also reads the demand of an sbatch job from a release that had no JobToken,
// NoRequeue, FeatureLaunch, GracePeriod or Defaults, and fills those in. A migration would have to
// rewrite the row of every such job, finished ones too, since any of them can be requeued.
func (d *Demand) UnmarshalJSON(data []byte) error {
	type withoutMethods Demand
	if err := json.Unmarshal(data, (*withoutMethods)(d)); err != nil {
		return err
	}
	if d.Slurm == "" {
		return nil
	}
	if d.GracePeriod == nil {
		d.GracePeriod = new(Duration(ScriptGracePeriod))
	}
	mayLackDefaults := d.PerTask.MemoryMiB == 1 && !d.Defaults.Memory
	if d.JobToken && !mayLackDefaults {
		return nil
	}
	var older struct {
		NoRequeue                   bool
		MemoryPerNode, MemoryPerCPU int
	}
	if err := json.Unmarshal([]byte(d.Slurm), &older); err != nil {
		return err
	}
	d.Defaults.Memory = older.MemoryPerNode+older.MemoryPerCPU <= 0
	if d.JobToken {
		return nil
	}
	d.JobToken = true
	d.NoRequeue = older.NoRequeue
	d.Features = append(d.Features, FeatureLaunch)
	slices.Sort(d.Features)
	return nil
}

package state

import (
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/clusterfile"
)

// Config is the cluster file. It must not be changed.
func (m *Machine) Config() *model.ClusterConfig { return m.config }

// Configure replaces the cluster file with one that has been checked.
type Configure struct{ Config model.ClusterConfig }

func (in Configure) apply(m *Machine) error {
	m.Review(m.now) // What a review finds later must not be taken for an effect of the new file.
	before := m.config
	m.config = &in.Config
	m.cluster.Configure(in.Config, m.now)
	m.cluster.ReviewAll(m.now)
	m.needsPass = true
	m.turn.PoolsChanged = true
	m.turn.Changes.Config = m.config
	for _, j := range m.jobs {
		if !j.State.Finished() {
			m.setAlarm(j)
			m.recallJob(j)
		}
	}
	m.recheckRights()
	m.followLoweredCaps(before)
	return nil
}

// RemoveEntry takes one entry out of the cluster file. A queue or pool must have no jobs.
type RemoveEntry struct{ Kind, Name string }

func (in RemoveEntry) apply(m *Machine) error {
	rest, err := clusterfile.Remove(*m.config, in.Kind, in.Name)
	if err != nil {
		return err
	}
	for _, j := range valuesByKey(m.jobs) {
		if !j.State.Finished() && in.isUsedBy(j.demand()) {
			return model.FailedPrecondition.Errorf("%s %s still has jobs, such as %s; let them finish or cancel them", in.Kind, in.Name, j.name())
		}
	}
	return Configure{Config: rest}.apply(m)
}

func (in RemoveEntry) isUsedBy(d *model.Demand) bool {
	switch in.Kind {
	case "queue":
		return d.Queue == in.Name
	case "pool":
		return d.Pool == in.Name
	}
	return false
}

package engine

import (
	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/store"
)

// load builds the state machine from the database.
func (t *term) load() error {
	stored, err := t.readSnapshot()
	if err != nil {
		return err
	}
	t.machine = state.New(t.now, t.engine.Lease, stored)
	t.engine.config.Store(t.machine.Config())
	t.admitStored()
	return t.broken
}

func (t *term) readSnapshot() (stored state.Snapshot, err error) {
	if err := t.engine.Store.Setting(t.ctx, store.ClusterSetting, &stored.Config); err != nil {
		return stored, err
	}
	if err := t.engine.Store.Setting(t.ctx, store.RecentUseSetting, &stored.RecentUse); err != nil {
		return stored, err
	}
	stored.Admins, err = t.leader.Admins(t.ctx)
	if err != nil {
		return stored, err
	}
	stored.Nodes, err = t.leader.Nodes(t.ctx)
	return stored, err
}

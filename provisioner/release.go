package provisioner

import (
	"errors"
	"slices"

	"github.com/candor-batch/candor/internal/control/poolapi"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// release gives back the machines that their jobs can do without. It commits by
// itself, since the engine refuses if it has just put a task on one.
func (l *loop) release() error {
	var spare []*machine
	for _, j := range l.jobs {
		spare = append(spare, l.spare(j)...)
	}
	if len(spare) == 0 {
		return nil
	}
	if err := l.commit(); err != nil {
		return err
	}
	rows, names := make([]store.Machine, len(spare)), make([]string, len(spare))
	for i, m := range spare {
		rows[i], names[i] = m.Machine, m.Name
		rows[i].Deleting = true
	}
	err := l.engine.Commit(l.ctx, poolapi.Update{Retire: names, Write: func(c *store.Changes) {
		for i := range rows {
			c.SaveMachine(&rows[i])
		}
	}})
	if errors.Is(err, model.FailedPrecondition) {
		l.due(l.now.Add(minRest))
		return nil
	}
	for _, m := range spare {
		m.Deleting = true
		l.hurry(m.cloud)
	}
	return err
}

func (l *loop) spare(j *job) (spare []*machine) {
	if len(j.machines) == 0 {
		return nil
	}
	excess := l.held(j)
	if j.need != nil && (!j.giveBack || excess >= j.need.AtOnce) {
		excess -= j.need.Tasks
	}
	j.giveBack = false
	// Those that are not ready go first, the newest before the others.
	for _, joined := range []bool{false, true} {
		for _, m := range slices.Backward(j.machines) {
			node, hasJoined := l.view.Nodes[m.Name]
			if places := l.places(m); !m.Deleting && hasJoined == joined && node.Tasks == 0 && places <= max(excess, 0) {
				spare, excess = append(spare, m), excess-places
			}
		}
	}
	return spare
}

// held is how many places a job's machines have.
func (l *loop) held(j *job) (places int) {
	for _, m := range j.machines {
		places += l.places(m)
	}
	return places
}

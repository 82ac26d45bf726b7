package kube

import (
	"errors"
	"slices"

	"github.com/candor-batch/candor/internal/control/poolapi"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// release gives back the pods that their jobs can do without. It commits by itself,
// since the engine refuses if it has just put a task on one.
func (l *loop) release() error {
	var rows []store.Machine
	var names []string
	for _, j := range l.jobs {
		for _, p := range l.spare(j) {
			row := p.Machine
			row.Deleting = true
			rows, names = append(rows, row), append(names, p.Name)
		}
	}
	if len(rows) == 0 {
		return nil
	}
	err := l.engine.Commit(l.ctx, poolapi.Update{Retire: names, Write: func(c *store.Changes) {
		for i := range rows {
			c.SaveMachine(&rows[i])
		}
	}})
	if l.due(l.now.Add(minRest)); errors.Is(err, model.FailedPrecondition) {
		return nil
	}
	for _, name := range names {
		l.pods[name].Deleting = true
	}
	return err
}

func (l *loop) spare(j *job) (spare []*pod) {
	excess := l.held(j, anyPod)
	if j.need != nil && !j.gang.givesBack {
		excess -= j.need.Tasks
	}
	j.gang.givesBack = false
	// Those that are furthest from serving go first, the newest before the others.
	pods := slices.Clone(j.pods)
	slices.Reverse(pods)
	slices.SortStableFunc(pods, func(a, b *pod) int { return a.advance() - b.advance() })
	for _, p := range pods {
		if p.Deleting || l.view.Nodes[p.Name].Tasks > 0 {
			continue
		}
		// One that was never made must not be made where its pool no longer is.
		misplaced := j.need != nil && !p.isCreated() && placeOf(p.Pool) != placeOf(j.pool)
		if places := l.places(p); places <= max(excess, 0) || j.yields || misplaced {
			spare, excess = append(spare, p), excess-places
		}
	}
	return spare
}

func (p *pod) advance() (steps int) {
	for _, done := range []bool{p.isCreated(), p.isPlaced(), p.Served} {
		if done {
			steps++
		}
	}
	return steps
}

func (l *loop) sendDeletions() {
	for _, p := range l.pods {
		if !p.Deleting || p.deleted || p.busy || p.cluster.pods == nil || !l.due(p.deleteAt) {
			continue
		}
		p.busy = true
		client, name := p.cluster.client, p.Name
		go func() {
			err := client.delete(l.ctx, name)
			l.post(l.ctx, func() {
				if err != nil && p.deleteAt.IsZero() {
					l.options.Logger.Warn("cannot delete a pod", "pod", name, "error", err)
				}
				p.busy, p.deleted, p.deleteAt = false, err == nil, l.now.Add(l.options.Poll)
			})
		}()
	}
}

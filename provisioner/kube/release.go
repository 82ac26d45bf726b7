package kube

import (
	"errors"
	"slices"

	"github.com/candor-batch/candor/internal/control/poolapi"
	"github.com/candor-batch/candor/internal/model"
)

// release gives back the pods that their jobs can do without. It makes a commit of its own,
// because the engine refuses the whole of it if it has just put a task on one of them.
func (l *loop) release() error {
	var retired poolapi.Retirement
	for _, j := range l.jobs {
		for _, p := range l.spare(j) {
			retired = append(retired, p.Machine)
		}
	}
	if len(retired) == 0 {
		return nil
	}
	l.wakeAt(l.now.Add(minPause)) // The next pass tries again, or uses the room that is freed.
	err := l.engine.Commit(l.ctx, retired.Update())
	if errors.Is(err, model.FailedPrecondition) {
		return nil
	}
	if err != nil {
		return err
	}
	for _, row := range retired {
		l.pods[row.Name].Deleting = true
	}
	return nil
}

// spare picks the idle pods that a job does not need.
func (l *loop) spare(j *job) (spare []*pod) {
	excess := l.slotsOf(j, anyPod)
	if j.need != nil && !j.gang.givesBack {
		excess -= j.allowedSlots()
	}
	j.gang.givesBack = false
	// Those that are furthest from serving go first, the newest before the others.
	pods := slices.Clone(j.pods)
	slices.Reverse(pods)
	slices.SortStableFunc(pods, func(a, b *pod) int { return a.stepsDone() - b.stepsDone() })
	for _, p := range pods {
		if p.Deleting || l.view.Nodes[p.Name].Tasks > 0 {
			continue
		}
		// A pod that has not been created yet must not be created in a namespace that its pool has left.
		poolMoved := j.need != nil && !p.isCreated() && addressOf(p.Pool) != addressOf(j.pool)
		if slots := l.slots(p); slots <= max(excess, 0) || j.yields || poolMoved {
			spare = append(spare, p)
			excess -= slots
		}
	}
	return spare
}

// stepsDone is how far a pod has come on its way to serving.
func (p *pod) stepsDone() (steps int) {
	for _, done := range []bool{p.isCreated(), p.isPlaced(), p.Served} {
		if done {
			steps++
		}
	}
	return steps
}

func (l *loop) sendDeletions() {
	for _, p := range l.pods {
		needsDeletion := p.Deleting && !p.deleted && !p.busy
		if !needsDeletion || p.cluster.pods == nil || !l.isDue(p.deleteAt) {
			continue
		}
		p.busy = true
		client := p.cluster.client
		name := p.Name
		withSecret := p.mayHavePullSecret()
		go func() {
			err := client.deletePod(l.ctx, name, withSecret)
			l.post(l.ctx, func() {
				if err != nil && p.deleteAt.IsZero() {
					l.options.Logger.Warn("cannot delete a pod", "pod", name, "error", err)
				}
				p.busy = false
				p.deleted = err == nil
				p.deleteAt = l.now.Add(l.options.Poll)
			})
		}()
	}
}

package engine

import (
	"context"
	"time"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/store"
)

// commitTimeout ends a term whose database has stopped answering.
const commitTimeout = time.Minute

// commit writes the turn, and only then lets its consequences out.
func (t *term) commit() {
	output := t.machine.EndTurn()
	addStatements(&t.writes, &output.Changes, t.now)
	if t.broken == nil && !t.writes.Empty() {
		t.write()
	}
	if t.broken == nil {
		t.publish(&output)
	}
	t.writes = store.Changes{}
	t.waiting = nil
}

func (t *term) write() {
	ctx, cancel := context.WithTimeout(t.ctx, commitTimeout)
	defer cancel()
	began := time.Now()
	t.check(t.leader.Commit(ctx, &t.writes))
	t.engine.Timings.Commit(time.Since(began).Seconds())
}

func (t *term) publish(output *state.Output) {
	e := t.engine
	e.fault.Store(nil)
	for id, orders := range output.Orders {
		if s := t.sessions[id]; s != nil {
			s.deliver(orders)
		}
	}
	e.config.Store(t.machine.Config())
	for i := range output.Changes.Jobs {
		j := &output.Changes.Jobs[i]
		if j.State.Finished() {
			e.Notify(j.Number, Changed|Finished)
		} else {
			e.Notify(j.Number, Changed)
		}
	}
	for _, log := range output.Changes.Logs {
		e.Notify(log.Attempt.Job, Logged)
	}
	if output.PoolsChanged {
		signal(t.poolsChanged)
	}
	for _, delay := range output.StartDelays {
		e.Timings.Start(delay.Seconds())
	}
	for _, r := range t.waiting {
		if r.answer == nil {
			r.done <- nil
		} else {
			r.done <- r.answer(t)
		}
	}
}

// addStatements turns the state machine's changes into SQL, in the order that they require.
func addStatements(to *store.Changes, c *state.Changes, now time.Time) {
	addJobStatements(to, c, now)
	for _, op := range c.Operations {
		to.AddOperation(op)
	}
	for _, job := range c.EndedOperations {
		to.EndOperations(job, now)
	}
	for _, job := range c.DeletedJobs {
		to.DeleteJob(job)
	}
	for _, entry := range c.Audit {
		to.Audit(entry)
	}
	for _, name := range c.RemovedNodes {
		to.RemoveNode(name)
	}
	for i := range c.Nodes {
		to.SaveNode(&c.Nodes[i])
	}
	for _, change := range c.NodeHistory {
		to.AddNodeChange(change.Node, change.NodeChange)
	}
	for _, n := range c.Notifications {
		if n.Tasks == nil {
			to.NotifyOfJob(n.Topic, now, n.Attributes)
		} else {
			to.NotifyOfTasks(n.Topic, now, n.Attributes, n.Tasks.First, n.Tasks.Last)
		}
	}
	if c.Config != nil {
		to.SaveSetting(store.ClusterSetting, c.Config)
	}
	if len(c.RecentUse) > 0 {
		to.SaveSetting(store.RecentUseSetting, c.RecentUse)
	}
}

func addJobStatements(to *store.Changes, c *state.Changes, now time.Time) {
	for _, r := range c.Reopened {
		to.ReopenJob(r.Job, r.States, r.Grantor, store.Rerun{By: r.By, Time: now})
	}
	for i := range c.Attempts {
		to.SaveAttempt(&c.Attempts[i])
	}
	to.RecordUsage(c.Attempts) // This precedes the demands, since a job may change its queue once its last attempt has ended.
	for i := range c.Demands {
		to.SaveDemand(c.Demands[i].Job, &c.Demands[i].Demand)
	}
	for _, log := range c.Logs {
		to.AddLog(log.Node, log.Attempt, log.Seq, log.Chunk)
	}
	to.AddJobEvents(c.Events)
	for i := range c.Jobs {
		j := &c.Jobs[i]
		to.SaveJob(&j.Progress)
		if j.DroppedChanged {
			to.DropTasks(j.Number, j.Dropped)
		}
		if j.ImagesChanged {
			to.SaveImages(j.Number, j.Images)
		}
		if j.EventsRepeat {
			to.TrimJobEvents(j.Number)
		}
	}
}

package sched

import (
	"maps"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// Queues says what each queue holds. The caller adds the commonest blocker.
func (c *Cluster) Queues(now time.Time) []model.QueueStatus {
	all := make([]model.QueueStatus, len(c.config.Queues))
	index := map[string]int{}
	total := c.layout().total
	for i, q := range c.config.Queues {
		used := c.use.queues[q.Name]
		all[i] = model.QueueStatus{Queue: q, Used: used.Clone()}
		index[q.Name] = i
		if a := c.accounts[accountKey{queue: q.Name, level: queueLevel}]; a != nil {
			all[i].Share = dominant(a.used, total)
			all[i].RecentShare = a.recentAt(now, c.scale())
		}
	}
	for _, j := range c.jobs {
		switch i, exists := index[j.Demand.Queue]; {
		case exists && j.live > 0:
			all[i].RunningJobs++
		case exists:
			all[i].WaitingJobs++
		}
	}
	var weights float64
	for i, q := range all {
		if q.RunningJobs+q.WaitingJobs > 0 {
			all[i].Entitled = q.Weight
			weights += q.Weight
		}
	}
	for i, q := range all {
		if q.Entitled > 0 {
			all[i].Entitled /= weights
		}
	}
	return all
}

// Quotas says what is charged to each quota of the cluster file.
func (c *Cluster) Quotas() (all []model.QuotaStatus) {
	for _, l := range c.config.limits {
		if q := l.Quota; q != nil {
			account := c.usageOf(&l)
			all = append(all, model.QuotaStatus{
				Project: q.Project, Location: q.Location, Metric: q.Metric, Hard: q.Hard, Limit: new(q.Limit),
				InUse: l.Amount(account.InUse()), ReservedIdle: l.Amount(account.Idle), Free: new(l.Amount(max(account.Free(), 0))),
			})
		}
	}
	return all
}

// Reservations says how each reservation of own nodes is used.
func (c *Cluster) Reservations() (all []model.ReservationStatus) {
	jobs := map[*reservation]map[string]bool{}
	nodes := map[*reservation]map[*Node]bool{}
	for _, r := range c.config.reservations {
		jobs[r] = map[string]bool{}
		nodes[r] = map[*Node]bool{}
	}
	c.tasks.Scan(func(t *Task) bool {
		if r := c.config.reservationUsedBy(t); r != nil {
			jobs[r][t.Job.Name.String()] = true
			nodes[r][t.Node] = true
		}
		return true
	})
	for _, r := range c.config.reservations {
		all = append(all, model.ReservationStatus{
			Name: r.Name, Project: r.Project, Location: r.Location, Nodes: r.Nodes,
			SpecificRequired: r.SpecificRequired, SharedWith: r.SharedWith,
			Maintenance: r.Maintenance, StartTime: r.StartTime, EndTime: r.EndTime, Active: r.holdsAt(c.config.at),
			Size: len(r.nodes), InUse: len(nodes[r]), Jobs: append([]string{}, slices.Sorted(maps.Keys(jobs[r]))...),
		})
	}
	return all
}

// PlannedJob is a waiting job that a node's free room is held for.
type PlannedJob struct {
	Job    model.JobName
	Number int64
	Start  time.Time // It is zero if the job waits for a task that has no time limit.
}

// Planned says, by the name of the node, for which job free room is held. It costs one pass.
func (c *Cluster) Planned(now time.Time) map[string]PlannedJob {
	if !c.Waiting() {
		return nil
	}
	p := c.run(now, nil)
	p.holdForRefused()
	planned := map[string]PlannedJob{}
	for _, h := range slices.Backward(p.holds) { // The first hold on a node wins.
		job := PlannedJob{Job: h.job.Name, Number: h.job.Number}
		if h.start != never {
			job.Start = time.Unix(0, h.start).UTC()
		}
		for node := range h.free {
			if h.withholds(node, p.room) {
				planned[p.room.layout.nodes[node].Name] = job
			}
		}
	}
	return planned
}

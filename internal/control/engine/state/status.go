package state

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/record"
)

// The methods of this file only read. Call them between turns.

// IsLive reports whether the Machine holds a job that has not finished.
func (m *Machine) IsLive(job int64) bool { return m.liveJob(job) != nil }

// IsConnected reports whether a node's agent has a session.
func (m *Machine) IsConnected(name string) bool {
	n := m.nodes[name]
	return n != nil && n.session != 0
}

// Nodes lists the nodes by name.
func (m *Machine) Nodes() []model.Node {
	nodes := make([]model.Node, 0, len(m.nodes))
	for _, n := range valuesByKey(m.nodes) {
		nodes = append(nodes, m.describe(n))
	}
	return nodes
}

// Node describes one node.
func (m *Machine) Node(name string) (model.Node, error) {
	n, err := m.findNode(name)
	if err != nil {
		return model.Node{}, err
	}
	return m.describe(n), nil
}

// PlannedJobs says, by the name of the node, which waiting job its free room is held for. The caller must not change it.
// It costs a pass of the scheduler, so a large cluster gives the same answer for a second.
func (m *Machine) PlannedJobs() map[string]model.PlannedJob {
	const large = 1000
	if len(m.nodes)+len(m.jobs) > large && m.now.Sub(m.plannedAt) < time.Second {
		return m.planned
	}
	planned := map[string]model.PlannedJob{}
	m.planned = planned
	m.plannedAt = m.now
	for name, p := range m.cluster.Planned(m.now) {
		planned[name] = model.PlannedJob{Job: p.Job.String(), Number: p.Number, StartTime: p.Start}
	}
	return planned
}

func (m *Machine) describe(n *node) model.Node {
	described := model.Node{
		Name:      n.Name,
		NodeInfo:  n.Info,
		State:     n.State,
		Reason:    n.Reason,
		Since:     n.Since,
		Devices:   n.Devices,
		Used:      n.sched.Used(),
		Tasks:     len(n.attempts),
		DrainedBy: n.DrainedBy,
		Down:      n.Down,
	}
	described.UnixUsers = nil
	for _, a := range n.attempts {
		if a.Stopping != "" {
			described.Stopping++
		}
	}
	switch j := m.jobs[n.Job]; {
	case n.Idle != nil:
		described.Job = n.Idle.LastJob
		described.IdleUntil = n.Idle.Until
	case j != nil:
		described.Job = j.name().String()
	case n.inPool():
		described.Job = "a job that has ended"
	}
	return described
}

// Queues says what each queue holds, and what most of its jobs wait for.
func (m *Machine) Queues() []model.QueueStatus {
	reasons := map[string]map[model.Code]int{}
	for _, j := range m.jobs {
		if j.Reason == "" || j.Tasks.Live() > 0 {
			continue
		}
		queue := j.demand().Queue
		if reasons[queue] == nil {
			reasons[queue] = map[model.Code]int{}
		}
		reasons[queue][model.Code(j.Reason)]++
	}
	queues := m.cluster.Queues(m.now)
	for i := range queues {
		q := &queues[i]
		for code, jobs := range reasons[q.Name] {
			winsTie := jobs == q.BlockedJobs && code < q.CommonestBlocker
			if jobs > q.BlockedJobs || winsTie {
				q.CommonestBlocker = code
				q.BlockedJobs = jobs
			}
		}
	}
	return queues
}

// Quotas says what is charged to the cluster file's quotas.
func (m *Machine) Quotas() []model.QuotaStatus { return m.cluster.Quotas() }

// Reservations says how the reservations of own nodes are used.
func (m *Machine) Reservations() []model.ReservationStatus { return m.cluster.Reservations() }

// Load is what the engine holds, in sums.
type Load struct {
	Jobs  int
	Tasks model.TaskCounts
	// Waiting counts the jobs that have no task on a node, by their chief blocker.
	Waiting map[model.Code]int
	// OldestWaiting leaves out the jobs that wait by their owner's choice.
	OldestWaiting time.Duration
}

// Load returns the current totals.
func (m *Machine) Load() Load {
	load := Load{Jobs: len(m.jobs), Waiting: map[model.Code]int{}}
	for _, j := range m.jobs {
		load.Tasks.Pending += j.Tasks.Pending
		load.Tasks.Assigned += j.Tasks.Assigned
		load.Tasks.Running += j.Tasks.Running
		if j.Tasks.Live() > 0 {
			continue
		}
		load.Waiting[model.Code(j.Reason)]++
		waitsByChoice := j.Held || !j.demand().BeginTime.IsZero() || len(j.demand().After) > 0
		if !waitsByChoice {
			load.OldestWaiting = max(load.OldestWaiting, m.now.Sub(j.queued))
		}
	}
	return load
}

// LiveJob is a copy of what the engine holds of a job. It must not be changed.
type LiveJob struct {
	Number  int64
	Name    *model.JobName
	Owner   string
	Demand  *model.Demand
	Created int64 // This is when it was submitted or last run again, in Unix seconds.
	State   model.JobState
	Held    bool
	Reason  model.Code
	Cause   model.Cause

	Pending, NextTask int
	Dropped           []int
	Reruns            []int            // These tasks wait to run again, in order.
	Attempts          []record.Attempt // These are on nodes, in no order.
	Awaits            []sched.Await
}

// LiveJobs copies the unfinished jobs. They are in no order, so that the caller can sort them outside the loop.
func (m *Machine) LiveJobs() []LiveJob {
	jobs := make([]LiveJob, 0, len(m.jobs))
	for _, j := range m.jobs {
		live := LiveJob{
			Number:   j.Number,
			Name:     &j.sched.Name,
			Owner:    j.sched.Owner,
			Demand:   j.sched.SharedDemand(),
			Cause:    j.Cause,
			Created:  j.queued.Unix(),
			State:    j.State,
			Held:     j.Held,
			Reason:   model.Code(j.Reason),
			Pending:  j.Tasks.Pending,
			NextTask: j.NextTask,
			Dropped:  j.Dropped,
			Awaits:   slices.Clone(j.sched.Awaits),
		}
		for _, r := range slices.Backward(j.reruns) {
			live.Reruns = append(live.Reruns, r.task)
		}
		for _, a := range j.live {
			live.Attempts = append(live.Attempts, a.Attempt)
		}
		jobs = append(jobs, live)
	}
	return jobs
}

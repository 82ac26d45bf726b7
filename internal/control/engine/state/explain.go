package state

import (
	"maps"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/record"
)

// Explain says why a job's pending tasks do not start, and which of its other tasks are on silent
// nodes or are being stopped. It schedules first, and writes what the reviews have found for the job, which changes nothing in its history.
func (m *Machine) Explain(now time.Time, number int64, seesAll bool) explain.Wait {
	j := m.liveJob(number)
	if j == nil {
		return explain.Wait{}
	}
	m.Schedule(now)
	wait := m.explainPending(j, seesAll)
	wait.Blockers = append(wait.Blockers, m.silentNodes(j)...)
	wait.Stopping = m.stoppingTasks(j)
	return wait
}

func (m *Machine) explainPending(j *job, seesAll bool) explain.Wait {
	if j.Tasks.Pending == 0 {
		return explain.Wait{}
	}
	diagnosis := m.cluster.Explain(&j.sched, m.now)
	m.catchUpWaits(j)
	return m.subject(j, seesAll).Wait(diagnosis, j.poolBlockers(), m.inquire(seesAll).follow)
}

// subject is what package explain needs to speak of a job.
func (m *Machine) subject(j *job, seesAll bool) explain.Subject {
	return explain.Subject{Name: j.name(), Number: j.Number, UID: j.uid, Demand: j.demand(), Now: m.now, SeesAll: seesAll, Lookup: m.lookup}
}

func (m *Machine) lookup(number int64) *sched.Job {
	if j := m.jobs[number]; j != nil {
		return &j.sched
	}
	return nil
}

// stoppingTasks puts into words how many of a job's tasks are within their grace period.
func (m *Machine) stoppingTasks(j *job) string {
	var tasks int
	var longest time.Duration
	limit := m.cluster.TimeLimit(&j.sched)
	for _, a := range j.live {
		// A node stops a task at its time limit by itself, and reports only the end.
		isOverdue := limit > 0 && a.State == model.TaskRunning && m.now.Sub(a.StartTime) > limit
		// A silent node may not have heard the order. It has a blocker of its own.
		if (a.Stopping != "" || isOverdue) && a.node.State != model.NodeNotResponding {
			tasks++
			longest = max(longest, model.GracePeriod(j.demand().GracePeriod, a.Stopping))
		}
	}
	if tasks == 0 {
		return ""
	}
	return explain.Stopping(tasks, longest, j.State != model.JobDeleting && slices.Contains(j.demand().Features, model.FeatureTaskFiles))
}

func (m *Machine) silentNodes(j *job) []model.Blocker {
	const mostNamed = 3
	tasks := map[string]int{}
	for _, a := range j.live {
		if a.node.State == model.NodeNotResponding {
			tasks[a.node.Name]++
		}
	}
	names := slices.Sorted(maps.Keys(tasks))
	var blockers []model.Blocker
	for _, name := range names[:min(len(names), mostNamed)] {
		n := m.nodes[name]
		leaseEnd := n.lastHeard.Add(m.lease)
		blockers = append(blockers, m.subject(j, false).SilentNode(name, tasks[name], len(names), n.Since, leaseEnd))
	}
	return blockers
}

// Preview says what would keep a job waiting if it were submitted now. It leaves out what
// its pool would say.
func (m *Machine) Preview(now time.Time, stored *record.Job, results Results, seesAll bool) explain.Wait {
	m.Schedule(now)
	j := newJob(stored)
	j.sched.Early = stored.Demand.BeginTime.After(now)
	j.sched.Awaits = m.unmet(j, results)
	resized := m.previewSize(j)
	subject := m.subject(j, seesAll)
	subject.IsPreview = true
	wait := subject.Wait(m.cluster.Explain(&j.sched, now), nil, m.inquire(seesAll).follow)
	wait.Resized = resized
	return wait
}

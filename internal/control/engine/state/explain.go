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

// maxFollowed bounds the other jobs that one explanation diagnoses on its way, and again the stuck ones behind those.
const maxFollowed = 4

// Explain says why a job's pending tasks do not start, and which of its other tasks are on silent
// nodes or are being stopped. It schedules first, and brings the job's own record up to date with the answer.
func (m *Machine) Explain(now time.Time, number int64, seesAll bool) explain.Wait {
	j := m.liveJob(number)
	if j == nil {
		return explain.Wait{}
	}
	m.Schedule(now)
	q := inquiry{machine: m, seesAll: seesAll, stuck: map[*job]*job{}, blockersOfStuck: map[*job][]model.Blocker{}}
	wait := q.explain(j)
	wait.Blockers = append(wait.Blockers, m.silentNodes(j)...)
	wait.Stopping = m.stoppingTasks(j)
	return wait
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
	return explain.Stopping(tasks, longest)
}

// inquiry is one explanation, which may follow a job's dependencies to other jobs.
type inquiry struct {
	machine  *Machine
	seesAll  bool // The caller may see the jobs of every project.
	followed int
	// stuck has the result of findStuck for each job that it has visited.
	stuck map[*job]*job
	// blockersOfStuck has the blockers of those that it has found.
	blockersOfStuck map[*job][]model.Blocker
}

func (q *inquiry) explain(j *job) explain.Wait {
	if j.Tasks.Pending == 0 {
		return explain.Wait{}
	}
	m := q.machine
	diagnosis := m.cluster.Explain(&j.sched, m.now)
	m.recordWaits(j, diagnosis.Blockers)
	ofPool := j.poolBlockers()
	if len(ofPool) == 0 && j.wantsMachine() {
		ofPool = []model.Blocker{explain.AskingPool(j.demand().Pool)}
	}
	follow := func(number int64) []model.Blocker { return q.follow(j, number) }
	return m.subject(j, q.seesAll).Wait(diagnosis, ofPool, follow)
}

// follow gives the blockers of a job that another waits for.
func (q *inquiry) follow(from *job, number int64) []model.Blocker {
	other := q.visible(from, number)
	if other == nil {
		return nil
	}
	q.followed++
	if q.followed <= maxFollowed {
		return q.explain(other).Blockers
	}
	stuck := q.findStuck(other)
	if stuck == nil {
		return nil
	}
	blockers, isKnown := q.blockersOfStuck[stuck]
	if !isKnown && len(q.blockersOfStuck) < maxFollowed {
		q.blockersOfStuck[stuck] = nil // This counts it before the jobs behind it.
		blockers = q.explain(stuck).Blockers
		q.blockersOfStuck[stuck] = blockers
	}
	if stuck == other {
		return blockers
	}
	return explain.FurtherUp(stuck.name().ID, blockers)
}

// visible returns the live job that another waits for, or nil if the caller may not see it.
func (q *inquiry) visible(from *job, number int64) *job {
	other := q.machine.jobs[number]
	if other == nil || !q.seesAll && other.name().Project != from.name().Project {
		return nil
	}
	return other
}

// findStuck returns a job that somebody must act on, among this one and all that it depends on, or nil.
// It needs no diagnosis, so it can go to any depth.
func (q *inquiry) findStuck(j *job) *job {
	if found, isVisited := q.stuck[j]; isVisited {
		return found
	}
	q.stuck[j] = nil
	waitsInVain := slices.ContainsFunc(j.sched.Awaits, func(a sched.Await) bool { return a.Result != "" })
	if waitsInVain || j.sched.Held || j.sched.Forbidden != nil || j.Reason == string(model.NeverFits) {
		q.stuck[j] = j
		return j
	}
	for _, await := range j.sched.Awaits {
		if other := q.visible(j, await.Number); other != nil && q.stuck[j] == nil {
			q.stuck[j] = q.findStuck(other)
		}
	}
	return q.stuck[j]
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
	followNone := func(int64) []model.Blocker { return nil }
	return m.subject(j, seesAll).Wait(m.cluster.Explain(&j.sched, now), nil, followNone)
}

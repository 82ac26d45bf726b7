package sched_test

import (
	"slices"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

// oracle applies the manual's rules in their plainest form to a list of tasks. It shares no
// code with the scheduler.
type oracle struct {
	*world
	tasks  []*run
	grants map[*sched.Job]int
	// lifted has the limits that refuse nothing, and the resources that running tasks are taken not to hold.
	lifted map[string]bool
	old    int // how many of the tasks count as running, for lifted
}

// These name the rules that can be lifted, besides the resources.
const (
	rulePerNode = "tasks per node"
	ruleQueue   = "the queue's limit on "
	ruleQuota   = "the quota of "
)

func (b oracle) lifting(rules ...string) oracle {
	b.lifted = map[string]bool{}
	for _, rule := range rules {
		b.lifted[rule] = true
	}
	b.old = len(b.tasks)
	return b
}

// holding is the oracle with only those tasks that are taken to hold a resource.
func (b oracle) holding(resource string, j *sched.Job) oracle {
	switch {
	case b.lifted[resource]:
		b.tasks = b.tasks[b.old:]
	case b.lifted[rulePerNode]: // The job's own tasks must end for that, and then hold nothing.
		others := slices.DeleteFunc(slices.Clone(b.tasks[:b.old]), func(r *run) bool { return r.Job == j })
		b.tasks = slices.Concat(others, b.tasks[b.old:])
	}
	return b
}

func (w *world) oracle() oracle {
	b := oracle{world: w, tasks: slices.Clone(w.running), grants: map[*sched.Job]int{}}
	for _, j := range w.jobs {
		b.grants[j] = j.Granted()
	}
	return b
}

func (w *world) emptyOracle() oracle { return oracle{world: w} }

func (b oracle) with(j *sched.Job, n *sched.Node) oracle {
	b.tasks = append(slices.Clip(b.tasks), b.newRun(&sched.Task{Job: j, Node: n}))
	return b
}

func (b oracle) without(gone func(*run) bool) oracle {
	b.tasks = slices.DeleteFunc(slices.Clone(b.tasks), gone)
	return b
}

// withoutOld is without, for the tasks that count as running.
func (b oracle) withoutOld(gone func(*run) bool) oracle {
	old := slices.DeleteFunc(slices.Clone(b.tasks[:b.old]), gone)
	b.tasks = slices.Concat(old, b.tasks[b.old:])
	b.old = len(old)
	return b
}

func (b oracle) count(counts func(*run) bool) (n int) {
	for _, r := range b.tasks {
		if counts(r) {
			n++
		}
	}
	return n
}

func (b oracle) sum(resource string, counts func(*run) bool) (sum int64) {
	for _, r := range b.tasks {
		if r.Node.Job == 0 && counts(r) {
			sum += r.holds.Get(resource)
		}
	}
	return sum
}

func (b oracle) granted(resource string, counts func(*sched.Job) bool) (sum int64) {
	for j, slots := range b.grants {
		if counts(j) {
			sum += int64(slots) * j.Demand.PerTask.Get(resource)
		}
	}
	return sum
}

func size(n *sched.Node, resource string, withFaulty bool) (amount int64) {
	for _, d := range n.Devices {
		if d.Resource == resource && (withFaulty || d.Usable()) {
			amount++
		}
	}
	return amount + (&model.Resources{CPUMilli: n.Info.CPUMilli, MemoryMiB: n.Info.MemoryMiB}).Get(resource)
}

func listed(hosts, name string) bool { return slices.Contains(strings.Split(hosts, ","), name) }

func matches(n *sched.Node, selector map[string]string) bool {
	for key, value := range selector {
		if n.Info.Labels[key] != value {
			return false
		}
	}
	return true
}

func (b oracle) reservationOf(n *sched.Node) *model.Reservation {
	return find(b.config.Reservations, func(r model.Reservation) bool {
		return n != nil && listed(r.Nodes, n.Name) && !r.Maintenance && holdsAt(r, b.now)
	})
}

func admits(r *model.Reservation, j *sched.Job) bool {
	wanted := j.Demand.Reservation
	if r == nil {
		return wanted == "" || wanted == model.NoReservation
	}
	isShared := r.Project == j.Name.Project || slices.Contains(r.SharedWith, j.Name.Project)
	isWanted := wanted == r.Name || wanted == "" && !r.SpecificRequired
	return isShared && isWanted
}

func isSelected(n *sched.Node, d *model.Demand, q *model.Queue) bool {
	byJob := matches(n, d.NodeSelector) && !slices.Contains(d.ExcludeNodes, n.Name)
	byQueue := matches(n, q.NodeSelector) && (q.Nodes == "" || listed(q.Nodes, n.Name))
	return byJob && byQueue
}

func isGated(j *sched.Job) bool { return j.Held || j.Early || len(j.Awaits) > 0 }

// nodeRefuses names a rule that keeps one more task off a node, if there is one.
func (b oracle) nodeRefuses(j *sched.Job, n *sched.Node) string {
	d, q := &j.Demand, b.queue(j.Demand.Queue)
	domain := n.Info.Labels[d.TopologyKey]
	if b.lifted[sched.ResourceNodes] {
		b = b.withoutOld(func(r *run) bool { return excludeEachOther(j, r.Job) })
	}
	switch {
	case n.State != model.NodeReady:
		return "the node's state"
	case d.TasksPerNode > 0 && b.holding(rulePerNode, j).count(func(r *run) bool { return r.Job == j && r.Node == n }) >= d.TasksPerNode:
		return rulePerNode
	case n.Info.MaxTasks > 0 && b.holding("tasks", j).count(func(r *run) bool { return r.Node == n }) >= n.Info.MaxTasks:
		return "the node's file descriptors"
	case (d.Pool != "" || n.Job != 0) && n.Job != j.Number:
		return "a VM is for its own job"
	case d.Pool != "":
	case !isSelected(n, d, q):
		return "a selector"
	case b.breaksRules(j, n):
		return "a rule for its nodes"
	case b.holding(rulePerNode, j).isShutOut(j, n):
		return "an exclusive job"
	case slices.ContainsFunc(d.Features, func(f model.Feature) bool { return !n.Info.Has(f) }):
		return "a feature"
	case !admits(b.reservationOf(n), j) || b.runsIntoAWindow(j, n):
		return "a reservation"
	case d.TopologyKey != "" && (domain == "" || d.GangSize == 0 && b.count(func(r *run) bool { return r.Job == j && r.Node.Info.Labels[d.TopologyKey] != domain }) > 0):
		return "topology"
	}
	for _, resource := range []string{model.ResourceCPU, model.ResourceMemory, npu} {
		need := d.PerTask.Get(resource)
		for _, r := range b.holding(resource, j).tasks {
			if r.Node == n && d.PerTask.Get(resource) > 0 {
				need += r.holds.Get(resource)
			}
		}
		if need > size(n, resource, false) {
			return resource
		}
	}
	return ""
}

// limitRefuses is the same for queues and quotas. A pool's job has no node yet.
func (b oracle) limitRefuses(j *sched.Job, n *sched.Node, tasks int) string {
	d, q := &j.Demand, b.queue(j.Demand.Queue)
	if q.State == model.QueueDown || q.MaxRunDuration != 0 && d.MaxRunDuration > q.MaxRunDuration {
		return "the queue"
	}
	each := takes(j, n)
	for name, limit := range q.Limits {
		m, _ := model.MeasureOf(name)
		inQueue := func(other *sched.Job) bool { return other.Demand.Queue == q.Name }
		used := b.sum(m.Resource, func(r *run) bool { return inQueue(r.Job) }) + b.granted(m.Resource, inQueue)
		if need := each.Get(m.Resource) * int64(tasks); need > 0 && used+need > m.Units(limit) && !b.lifted[ruleQueue+name] {
			return ruleQueue + name
		}
	}
	for _, quota := range b.config.Quotas {
		m, _ := model.MeasureOf(quota.Metric)
		need := each.Get(m.Resource) * int64(tasks)
		skipped := d.SkipQuota && !quota.Hard || b.lifted[ruleQuota+quota.Metric]
		if quota.Project != j.Name.Project || need == 0 || skipped || b.reservationOf(n) != nil {
			continue
		}
		inProject := func(other *sched.Job) bool { return other.Name.Project == quota.Project }
		used := b.granted(m.Resource, inProject) + b.sum(m.Resource, func(r *run) bool {
			in := b.reservationOf(r.Node)
			return inProject(r.Job) && (in == nil || !admits(in, r.Job))
		})
		for _, reserved := range b.nodes {
			if r := b.reservationOf(reserved); r != nil && r.Project == quota.Project {
				used += size(reserved, m.Resource, true)
			}
		}
		if used+need > m.Units(quota.Limit) {
			return ruleQuota + quota.Metric
		}
	}
	return ""
}

// fits tries each node as the first, and then fills reserved nodes before the others.
func (b oracle) fits(j *sched.Job, atOnce int) bool {
	if j.Demand.Pool != "" {
		return b.limitRefuses(j, nil, atOnce) == ""
	}
	if hasChoosyGang(j) {
		return b.completes(j, nil, b.nodes, atOnce)
	}
	return slices.ContainsFunc(b.nodes, func(first *sched.Node) bool {
		if !b.accepts(j, first) {
			return false
		}
		trial, placed := b.with(j, first), 1
		for _, reserved := range []bool{true, false} {
			for _, n := range b.nodes {
				for ; placed < atOnce && reserved == (b.reservationOf(n) != nil) && trial.accepts(j, n); placed++ {
					trial = trial.with(j, n)
				}
			}
		}
		return placed == atOnce
	})
}

func (b oracle) accepts(j *sched.Job, n *sched.Node) bool {
	return b.nodeRefuses(j, n) == "" && b.limitRefuses(j, n, 1) == ""
}

// fitsBy says whether a job fits once the tasks whose time is up by then are gone.
func (b oracle) fitsBy(j *sched.Job, atOnce int, then time.Time) bool {
	later := *b.world
	later.now = then
	b.world = &later
	return b.without(func(r *run) bool { return r.victimFor != nil || r.limit > 0 && !r.began.Add(r.limit).After(then) }).fits(j, atOnce)
}

// asks is how many slots a job needs at once for its next step, or 0 if it asks for none.
func (b oracle) asks(j *sched.Job) int {
	d, live := &j.Demand, b.count(func(r *run) bool { return r.Job == j })
	stopping := b.count(func(r *run) bool { return r.Job == j && r.victimFor != nil })
	slots := min(j.Pending+live, d.Parallelism)
	regrouping := live > 0 && (d.Barriers || d.Gang > 1 && stopping == live)
	switch {
	case isGated(j):
		return 0
	case d.Pool != "":
		return min(max(1, min(d.Gang, slots)-b.grants[j]), slots-b.grants[j])
	case d.GangSize > 0:
		return b.asksForAGang(j)
	case slots == live || regrouping:
		return 0
	case live > 0:
		return 1
	}
	return max(1, min(d.Gang, j.Pending))
}

package sched_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

const npu = "huawei.com/Ascend910"

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// world stands in for the engine. It keeps records of its own to check against.
type world struct {
	*sched.Cluster
	t       testing.TB
	now     time.Time
	config  model.ClusterConfig
	nodes   []*sched.Node
	jobs    []*sched.Job
	running []*run
	numbers int64
	starts  map[*sched.Job]int // how many tasks each job has started
}

// run is a task on a node.
type run struct {
	*sched.Task
	began     time.Time
	limit     time.Duration
	holds     model.Resources
	gang      *gangRun // set if its job has several
	victimFor *sched.Job
	stopped   time.Time // when it became a victim
}

// gangRun is one of a job's several gangs.
type gangRun struct {
	nodes    []*sched.Node
	live     int
	requeued int // how many of its tasks have ended as victims
}

func newWorld(t testing.TB, config model.ClusterConfig, nodes ...*sched.Node) *world {
	w := &world{Cluster: sched.New(model.ClusterConfig{}), t: t, now: epoch, config: config, starts: map[*sched.Job]int{}}
	if w.queue(model.DefaultQueue) == nil {
		w.config.Queues = append(slices.Clone(config.Queues), model.Queue{Name: model.DefaultQueue})
	}
	w.configure(func(*model.ClusterConfig) {})
	for _, n := range nodes {
		w.join(n)
	}
	return w
}

func (w *world) configure(change func(*model.ClusterConfig)) {
	c := &w.config
	c.Queues, c.Quotas, c.Reservations = slices.Clone(c.Queues), slices.Clone(c.Quotas), slices.Clone(c.Reservations)
	change(c)
	for i := range c.Queues {
		if c.Queues[i].Weight == 0 {
			c.Queues[i].Weight = 1
		}
	}
	w.Configure(*c, w.now)
}

func find[T any](items []T, is func(T) bool) *T {
	if i := slices.IndexFunc(items, is); i >= 0 {
		return &items[i]
	}
	return nil
}

func (w *world) queue(name string) *model.Queue {
	return find(w.config.Queues, func(q model.Queue) bool { return q.Name == name })
}

func (w *world) node(name string) *sched.Node {
	return *find(w.nodes, func(n *sched.Node) bool { return n.Name == name })
}

func (w *world) join(n *sched.Node) {
	w.nodes = append(w.nodes, n)
	w.AddNode(n)
}

func (w *world) submit(j *sched.Job) *sched.Job {
	w.numbers++
	j.Number = w.numbers
	w.jobs = append(w.jobs, j)
	w.Add(j)
	return j
}

// start submits jobs one by one, each once the scheduler is done with the last.
func (w *world) start(jobs ...*sched.Job) string {
	var all []string
	for _, j := range jobs {
		w.submit(j)
		all = append(all, w.settle())
	}
	return strings.Join(strings.Fields(strings.Join(all, " ")), " ")
}

func (w *world) apply(plan *sched.Plan) {
	w.Apply(plan, w.now)
	var gang *gangRun
	for _, t := range plan.Starts {
		w.starts[t.Job]++
		r := w.newRun(t)
		if size := t.Job.Demand.GangSize; size > 0 {
			if gang == nil || gang.live == size {
				gang = &gangRun{}
			}
			gang.live++
			gang.nodes = append(gang.nodes, t.Node)
			r.gang = gang
		}
		w.running = append(w.running, r)
	}
	for _, v := range plan.Victims {
		r := *find(w.running, func(r *run) bool { return r.Task == v.Task })
		r.victimFor = v.For
		r.stopped = w.now
	}
}

func (w *world) newRun(t *sched.Task) *run {
	return &run{Task: t, began: w.now, limit: w.TimeLimit(t.Job), holds: takes(t.Job, t.Node)}
}

// settle makes passes as the engine does, and describes them.
func (w *world) settle() string {
	var did []string
	for again := true; again; {
		plan := w.Decide(w.now)
		w.apply(plan)
		did = append(did, strings.Fields(describe(plan))...)
		again = plan.Again
	}
	return strings.Join(did, " ")
}

// describe lists grants as "job+slots", starts as "job@node" and victims as "-job@node".
func describe(plan *sched.Plan) string {
	var did []string
	for j, slots := range plan.Grants {
		did = append(did, fmt.Sprint(j.Name.ID, "+", slots))
	}
	slices.Sort(did)
	for _, t := range plan.Starts {
		did = append(did, t.Job.Name.ID+"@"+t.Node.Name)
	}
	for _, v := range plan.Victims {
		did = append(did, "-"+v.Task.Job.Name.ID+"@"+v.Task.Node.Name)
	}
	return strings.Join(did, " ")
}

func (w *world) runsOf(j *sched.Job) []*run {
	return slices.DeleteFunc(slices.Clone(w.running), func(r *run) bool { return r.Job != j })
}

// end requeues a victim, and removes a job with its last task.
func (w *world) end(r *run) {
	w.End(r.Task, w.now)
	w.running = slices.DeleteFunc(w.running, func(other *run) bool { return other == r })
	if r.victimFor != nil {
		r.Job.Pending++
	}
	if r.gang != nil {
		r.leaveGang()
	}
	w.update(r.Job)
}

// leaveGang has a gang that has lost a task start again whole, once its last task has ended.
func (r *run) leaveGang() {
	r.gang.live--
	if r.victimFor != nil {
		r.gang.requeued++
		r.Job.Regrouping++
	}
	if r.gang.live == 0 && r.gang.requeued > 0 {
		r.Job.Regrouping -= r.gang.requeued
		r.Job.Pending += len(r.gang.nodes) - r.gang.requeued
	}
}

func (w *world) update(j *sched.Job) {
	w.Update(j)
	if j.Pending == 0 && len(w.runsOf(j)) == 0 {
		w.Remove(j)
		w.jobs = slices.DeleteFunc(w.jobs, func(other *sched.Job) bool { return other == j })
	}
}

// finish ends the oldest task of each of some jobs, and settles.
func (w *world) finish(ids ...string) string {
	for _, id := range ids {
		w.end(*find(w.running, func(r *run) bool { return r.Job.Name.ID == id }))
	}
	return w.settle()
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

package sched

import (
	"fmt"
	"strings"
	"time"
	"unique"

	"github.com/tidwall/btree"

	"github.com/candor-batch/candor/internal/model"
)

// Job is a live job. Call Update after changing Pending or a field below it.
type Job struct {
	Number int64
	Name   model.JobName
	Owner  string
	Demand model.Demand

	Pending int // tasks that have yet to be placed
	Held    bool
	Early   bool    // its beginTime has not come
	Awaits  []Await // the dependencies that are not met
	// Forbidden is set while the cluster file does not let it start tasks.
	Forbidden *model.Forbidden
	// Ceiling is set while its pool can get machines for only so many slots.
	Ceiling *int
	// Regrouping is for a job with a GangSize. It is how many of the pending tasks wait for others of their gang to end.
	Regrouping int

	live          int
	stoppingTasks int // how many of the live tasks have been told to end
	onNode        map[*Node]int
	gangs         map[int64]int // the live tasks by gang, if it has several
	granted       int           // for a pool's job: the slots that its queue and quotas allow it
	shape         shape
	account       *account
	class         *class // nil unless it wants more slots

	hasPreempted bool // tasks have been stopped for it since it last started one
	// preemptsFrom is the number of departures before which it may not preempt again.
	preemptsFrom int64

	standIns   []*Job // one for each of its other queues
	standsFor  *Job   // set in a stand-in
	preference int    // the position of a stand-in's queue among those that its job names

	shared *model.Demand // the last answer of SharedDemand

	realNumber int64 // for a trial's copy: the number of the real job
}

// Await is a dependency that is not met.
type Await struct {
	model.Dependency
	// Result is how the other job ended, if it has. This one then waits in vain.
	Result model.JobState
	// Due is when a dependency with a delay will be met. It is zero until the other job has started.
	Due time.Time
	// Or lists the dependencies of which any one would do, this among them. Others may have a Result.
	Or []Await
}

func isOlder(a, b *Job) bool { return a.Number < b.Number }

func (j *Job) gated() bool { return j.Held || j.Early || len(j.Awaits) > 0 || j.Forbidden != nil }

func (j *Job) inPool() bool { return j.Demand.Pool != "" }

// grace is the grace period that the job has set, or else 0.
func (j *Job) grace() time.Duration {
	if j.Demand.GracePeriod == nil {
		return 0
	}
	return time.Duration(*j.Demand.GracePeriod)
}

// inGangs reports whether the job's tasks form several gangs, each of which starts and ends by itself.
func (j *Job) inGangs() bool { return j.Demand.GangSize > 0 }

// regrouping reports whether a gang must wait for all its tasks to stop before it starts again.
func (j *Job) regrouping() bool {
	if j.inGangs() {
		return j.live > 0 && j.Pending-j.Regrouping < j.AtOnce()
	}
	return j.live > 0 && (j.Demand.Barriers || j.Demand.Gang > 1 && j.stoppingTasks == j.live)
}

// startable is how many tasks could start if there were room.
func (j *Job) startable() int {
	if j.gated() || j.regrouping() {
		return 0
	}
	if !j.inGangs() {
		return min(j.Pending, j.spareParallelism())
	}
	tasks := min(j.Pending-j.Regrouping, j.spareParallelism())
	return tasks - tasks%j.Demand.GangSize
}

// spareParallelism is how many more tasks may be live. One of several gangs counts in full until its last task ends.
func (j *Job) spareParallelism() int {
	if size := j.Demand.GangSize; size > 0 {
		return max(j.Demand.Parallelism/size-len(j.gangs), 0) * size
	}
	return j.Demand.Parallelism - j.live
}

// maxSlots is how many tasks could be on nodes at once.
func (j *Job) maxSlots() int { return min(j.Pending+j.live, j.Demand.Parallelism) }

// minSlots is how many slots a pool's job needs for any of them to be of use.
func (j *Job) minSlots() int { return max(1, min(j.Demand.Gang, j.maxSlots())) }

// poolSlots is how many slots a pool's job has a use for. A part of a gang counts as all of it.
func (j *Job) poolSlots() int {
	switch {
	case j.Ceiling == nil:
		return j.maxSlots()
	case *j.Ceiling <= j.live:
		return j.live
	}
	return min(j.maxSlots(), max(*j.Ceiling, j.minSlots()))
}

// wants is how many slots a pass should find for the job.
func (j *Job) wants() int {
	switch {
	case !j.inPool():
		return j.startable()
	case j.gated():
		return 0
	}
	return j.poolSlots() - j.granted
}

// AtOnce is how many tasks must start together. Once a job's only gang runs, further
// tasks join it one by one.
func (j *Job) AtOnce() int {
	if j.inGangs() {
		return j.Demand.GangSize
	}
	if j.live > 0 {
		return 1
	}
	return max(1, min(j.Demand.Gang, j.Pending))
}

// Granted is how many of a pool's job's tasks may have machines.
func (j *Job) Granted() int { return j.granted }

// shape is all of a job that decides which nodes it fits, as comparable text.
type shape = unique.Handle[string]

func shapeOf(d *model.Demand) shape {
	text := fmt.Sprintf("%d %d %#v %q %q %q %q %q %q %t %t", d.PerTask.CPUMilli, d.PerTask.MemoryMiB, d.PerTask.Devices,
		d.Features, d.NodeSelector, d.ExcludeNodes, d.Nodes, d.Queue, d.TopologyKey, d.Exclusive, d.TakesWholeNodes())
	if d.Constraint != "" || len(d.RequiredNodes) > 0 {
		text += fmt.Sprintf(" %q %q %d", d.Constraint, d.RequiredNodes, d.Gang)
	}
	return unique.Make(text)
}

// classKey is equal for jobs that the scheduler cannot tell apart but by age. If
// the oldest is refused, all are, so a pass costs the same however many wait.
type classKey struct {
	account                     *account
	shape                       shape
	location, pool, reservation string
	otherQueues                 string
	rank                        rank
	atOnce, perNode, gangSize   int
	timeLimit                   model.Duration
	grace                       time.Duration
	skipQuota                   bool
	only                        *Job // set if the job's running tasks bear on where the next may go
}

type class struct {
	classKey
	jobs   *btree.BTreeG[*Job]
	oldest *Job // It spares each pass a search in each class.
	classReview
}

func (cl *class) add(j *Job) {
	cl.jobs.Set(j)
	cl.oldest, _ = cl.jobs.Min()
}

func (cl *class) remove(j *Job) {
	cl.jobs.Delete(j)
	cl.oldest, _ = cl.jobs.Min()
}

func (j *Job) classKey() classKey {
	d := &j.Demand
	key := classKey{
		account: j.account, shape: j.shape, location: j.Name.Location, pool: d.Pool, reservation: d.Reservation,
		rank: j.rank(), atOnce: j.AtOnce(), perNode: d.TasksPerNode, gangSize: d.GangSize, otherQueues: strings.Join(d.OtherQueues, " "),
		timeLimit: d.MaxRunDuration, grace: j.grace(), skipQuota: d.SkipQuota,
	}
	if j.granted > 0 || j.live > 0 && j.dependsOnItsTasks() {
		key.only = j
	}
	return key
}

// dependsOnItsTasks reports whether the nodes of the job's running tasks may bear on where the next can go.
func (j *Job) dependsOnItsTasks() bool {
	d := &j.Demand
	return d.TasksPerNode > 0 || d.TopologyKey != "" || j.sharesOnlyWithItself() || strings.Contains(d.Constraint, "[")
}

// forgetTasks makes a copy of a job one that has no live task.
func (j *Job) forgetTasks() {
	j.live = 0
	j.stoppingTasks = 0
	j.onNode = nil
	j.gangs = nil
	j.Regrouping = 0
}

// Add adds a job.
func (c *Cluster) Add(j *Job) {
	c.prepare(j)
	c.shareDemand(j)
	c.jobs[j.Number] = j
	c.Update(j)
}

func (c *Cluster) prepare(j *Job) {
	j.shape = shapeOf(&j.Demand)
	j.account = c.account(accountKey{j.Demand.Queue, j.Name.Project, j.Owner, ownerLevel})
	c.makeStandIns(j)
}

// Remove removes a job with no tasks.
func (c *Cluster) Remove(j *Job) {
	j.Pending = 0
	c.departures++
	c.Update(j)
	c.review.jobs.Delete(j)
	delete(c.jobs, j.Number)
}

// Update tells the cluster that a job's fields or tasks have changed.
func (c *Cluster) Update(j *Job) {
	if j.inPool() {
		most := j.poolSlots()
		// Two gangs that each kept a part could wait for each other for ever.
		if j.gated() || c.queueRefuses(j) || j.granted < j.minSlots() {
			most = 0
		}
		c.grant(j, max(j.live, min(j.granted, most)))
	}
	c.review.jobs.Set(j)
	c.review.due = true
	c.classify(j)
	j.syncStandIns()
	for _, s := range j.standIns {
		c.classify(s)
	}
}

// classify puts a job into its class if it wants slots, and takes it out of any other.
func (c *Cluster) classify(j *Job) {
	key := j.classKey()
	waits := j.wants() > 0
	if j.class != nil {
		if waits && j.class.classKey == key {
			return
		}
		j.class.remove(j)
		if j.class.jobs.Len() == 0 {
			delete(c.classes, j.class.classKey)
		}
		j.class = nil
	}
	if waits {
		if c.classes[key] == nil {
			c.classes[key] = &class{classKey: key, jobs: newSet(isOlder)}
		}
		j.class = c.classes[key]
		j.class.add(j)
	}
}

// Waiting reports whether any job wants to start a task.
func (c *Cluster) Waiting() bool { return len(c.classes) > 0 }

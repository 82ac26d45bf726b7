package sched

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// Diagnosis is all that can be said of a job's wait.
type Diagnosis struct {
	Blockers []Blocker
	Estimate Estimate
	Remedies []Remedy
	// Queue is set for a job with several. It is the one that the blockers are about, where the job is nearest to a start.
	Queue string
}

// Explain says why a job's pending tasks do not start. For a job that was never
// added it says what would happen if it were.
func (c *Cluster) Explain(j *Job, now time.Time) Diagnosis {
	if j.Pending == 0 {
		return Diagnosis{}
	}
	t := c.trial(j, now)
	gates := t.job.gates()
	e := t.examine()
	if len(gates)+len(e.blockers) == 0 {
		return Diagnosis{}
	}
	remedies := t.remedies(slices.Concat(gates, e.blockers))
	estimate := t.lookAhead(e)
	d := Diagnosis{Blockers: append(gates, e.blockers...), Estimate: estimate, Remedies: remedies}
	if t.job.hasChoice() && len(e.blockers) > 0 {
		d.Queue = e.job.Demand.Queue
	}
	return d
}

// releaseFixes is shared, because each held job keeps its gates.
var releaseFixes = []Fix{{Kind: Release}}

// gates finds the blockers that depend on the job alone.
func (j *Job) gates() (found []Blocker) {
	if j.Forbidden != nil {
		found = append(found, Blocker{Code: model.NotPermitted, Detail: j.Forbidden})
	}
	if j.Held {
		found = append(found, Blocker{Code: model.Held, Fixes: releaseFixes})
	}
	if j.Early {
		found = append(found, Blocker{Code: model.BeginTime, WaitingHelps: true, Detail: NotBefore{j.Demand.BeginTime}})
	}
	for _, a := range j.Awaits {
		b := Blocker{Code: model.DependencyPending, WaitingHelps: true, Detail: a}
		if a.Result != "" {
			b.Code = model.DependencyNeverSatisfied
			b.WaitingHelps = false
			b.Fixes = []Fix{{Kind: DropDependency, Name: a.Job}}
		}
		found = append(found, b)
	}
	switch {
	case j.Pending == 0 || j.live == 0:
	case j.regrouping():
		found = append(found, Blocker{Code: model.GangUnschedulable, WaitingHelps: true, Detail: Regrouping{j.live}})
	case j.spareParallelism() <= 0:
		found = append(found, Blocker{
			Code: model.ParallelismLimit, Resource: resourceTasks, WaitingHelps: true,
			Needed: int64(max(j.live, j.Demand.Parallelism) + j.Pending), Available: int64(j.Demand.Parallelism),
		})
	}
	return found
}

// exam checks one job against the room that a pass has left.
type exam struct {
	*pass
	job      *Job
	full     bool // also find the holders, which takes a look at every task
	blockers []Blocker
}

func (p *pass) examine(j *Job, full bool) *exam {
	if len(j.standIns) > 0 {
		return p.examineVariants(j, full)
	}
	return p.examineAlone(j, full)
}

// examineAlone leaves out the job's other queues.
func (p *pass) examineAlone(j *Job, full bool) *exam {
	e := &exam{pass: p, job: j, full: full}
	if !p.serves(j) {
		r := p.cluster.request(j, p.now)
		e.checkRoom(r)
		e.checkPriority(r)
	}
	return e
}

// checkRoom finds what would refuse a request even if no other job waited.
func (e *exam) checkRoom(r *request) {
	e.checkQueue()
	if r.job.inPool() {
		e.checkLimits(r, nil)
		return
	}
	if e.room.fits(r) {
		return
	}
	ofQueue := len(e.blockers)
	s, onNodes := e.checkMakeup(r)
	e.checkLimits(r, s)
	e.blockers = append(e.blockers, onNodes...)
	e.checkChance(r, s, e.blockers[ofQueue:])
	if r.isIntricate() {
		e.checkCombination(r, s, e.blockers[ofQueue:])
	}
	if r.isTied() && e.couldMoveOn(r) {
		for i := ofQueue; i < len(e.blockers); i++ {
			e.blockers[i].WaitingHelps = true
		}
	}
}

// couldMoveOn reports whether a request would fit in some domain once its own tasks no longer tie it to theirs.
func (e *exam) couldMoveOn(r *request) bool {
	untied := r.clone()
	untied.pinned = anyDomain
	untied.choices = r.makeup.choices
	return e.couldEverFit(untied)
}

// serves reports whether the pass gives a job a slot, or the job wants none.
func (p *pass) serves(j *Job) bool {
	if j.hasChoice() {
		return j.wants() == 0 || slices.ContainsFunc(j.principal().variants(), p.givesSlotTo)
	}
	return j.wants() == 0 || p.givesSlotTo(j)
}

func (p *pass) givesSlotTo(j *Job) bool {
	return p.plan.Grants[j] > 0 || slices.ContainsFunc(p.plan.Starts, func(t *Task) bool { return t.Job == j })
}

func (e *exam) checkQueue() {
	q, d := e.cluster.config.queue(e.job), &e.job.Demand
	if q.isDown() {
		e.blockers = append(e.blockers, Blocker{
			Code: model.QueueClosed, Detail: QueueRule{Queue: d.Queue, Removed: q == removedQueue}, Fixes: []Fix{{Kind: OpenQueue, Name: d.Queue}},
		})
	}
	if q.isTooShortFor(e.job) {
		seconds := func(d model.Duration) int64 { return int64(time.Duration(d) / time.Second) }
		e.blockers = append(e.blockers, Blocker{
			Code: model.QueueLimit, Resource: "maxRunDuration", Needed: seconds(d.MaxRunDuration), Available: seconds(q.MaxRunDuration),
			Detail: QueueRule{Queue: d.Queue, Limit: q.MaxRunDuration, Asked: d.MaxRunDuration},
			Fixes:  []Fix{{Kind: ShortenRun, To: int64(q.MaxRunDuration)}},
		})
	}
}

func waitingHelps(blockers []Blocker) bool {
	return !slices.ContainsFunc(blockers, func(b Blocker) bool { return !b.WaitingHelps && !b.Optional })
}

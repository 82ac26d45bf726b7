package state

import (
	"cmp"
	"slices"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

// maxDiagnosed bounds the other jobs that one explanation diagnoses in full. Jobs that need somebody to act are found without that.
const maxDiagnosed = 2

// inquiry follows the dependencies of one job to the jobs that keep it waiting. It visits each job once.
type inquiry struct {
	machine   *Machine
	seesAll   bool // The caller may see the jobs of every project.
	screening *sched.Screening
	diagnosed int
	// stuck has the result of findStuck for each job that it has visited.
	stuck map[visit]obstacle
}

// visit is a job, or one of its parts if the part is not -1.
type visit struct {
	job  *job
	part int
}

// obstacle is why a job cannot succeed unless somebody acts. It has no Root if there is no such reason.
type obstacle struct {
	explain.Upstream
	// ending is set if the job will not wait for ever, but fail or be cancelled. That may be just what another job waits for.
	ending model.JobState
}

func (m *Machine) inquire(seesAll bool) *inquiry {
	return &inquiry{machine: m, seesAll: seesAll, screening: m.cluster.Screen(m.now), stuck: map[visit]obstacle{}}
}

// follow says why the job of a pending dependency does not end.
func (q *inquiry) follow(await sched.Await) explain.Upstream {
	other := q.machine.jobs[await.Number]
	if other == nil {
		return explain.Upstream{}
	}
	if up := q.foresee(await); up.WrongResult != "" {
		return up
	}
	if found := q.obstacleTo(await); found.Root != nil {
		return found.Upstream
	}
	if q.diagnosed == maxDiagnosed || await.Or != nil || isUnderWay(other, await) {
		return explain.Upstream{}
	}
	q.diagnosed++
	root := q.firstInLine(other)
	// A root that is stuck is one whose failure will let the others go on.
	if root.Tasks.Live() > 0 || q.findStuck(root).Root != nil {
		return explain.Upstream{}
	}
	return q.upstream(root, q.machine.cluster.Explain(&root.sched, q.machine.now).Blockers)
}

// foresee tells whether the job of a pending dependency is bound to end in the wrong way.
func (q *inquiry) foresee(await sched.Await) explain.Upstream {
	var result model.JobState
	switch other := q.machine.jobs[await.Number]; {
	case other == nil || await.Result != "" || slices.ContainsFunc(await.Or, q.mayEndWell):
	case await.Part != nil: // How the job's other tasks end says nothing of these.
	case !other.State.Active():
		result = model.JobCancelled
	case other.Tasks.Failures() > 0:
		result = model.JobFailed
	case other.Tasks.Cancelled+len(other.Dropped) > 0 && await.State == string(model.JobSucceeded):
		result = model.JobCancelled
	}
	if await.MetBy(result) {
		return explain.Upstream{}
	}
	return explain.Upstream{WrongResult: result}
}

func (q *inquiry) mayEndWell(await sched.Await) bool { return await.Result == "" && !q.isInVain(await) }

// isUnderWay reports whether a dependency needs no further task of the other job to be placed.
func isUnderWay(other *job, await sched.Await) bool {
	return !await.Due.IsZero() || await.Part != nil && other.live[await.Part.Task] != nil
}

// obstacleTo is what keeps a pending dependency from being met, beyond the other job's own result.
func (q *inquiry) obstacleTo(await sched.Await) obstacle {
	if await.Or != nil {
		return q.obstacleToAll(await.Or)
	}
	other := q.machine.jobs[await.Number]
	if other == nil || await.Result != "" || isUnderWay(other, await) {
		return obstacle{}
	}
	found := q.findStuckPart(other, await.Part)
	if found.ending != "" && await.MetBy(found.ending) {
		return obstacle{}
	}
	if found.ending != "" {
		found.ending = endingInVain(await)
	}
	return found
}

// obstacleToAll is the obstacle to the first of some alternatives, unless one of them has none.
func (q *inquiry) obstacleToAll(alternatives []sched.Await) (first obstacle) {
	for _, await := range alternatives {
		if !q.mayEndWell(await) {
			continue
		}
		found := q.obstacleTo(await)
		if found.Root == nil {
			return obstacle{}
		}
		if first.Root == nil {
			first = found
		}
		if found.ending == "" {
			first.ending = ""
		}
	}
	return first
}

// endingInVain is how a job ends once a dependency is out of reach. It is empty if the job waits on.
func endingInVain(await sched.Await) model.JobState {
	switch {
	case await.Fatal:
		return model.JobFailed
	case await.CancelIfNever:
		return model.JobCancelled
	}
	return ""
}

// findStuck looks for a job that somebody must act on, among this one and all that it depends on.
func (q *inquiry) findStuck(j *job) obstacle { return q.findStuckPart(j, nil) }

// findStuckPart is findStuck for one part of a job, which may have a counterpart of its own.
func (q *inquiry) findStuckPart(j *job, part *model.Part) obstacle {
	visited := visit{job: j, part: -1}
	if part != nil && j.parts() != nil {
		visited.part = part.Task / j.demand().PartSize()
	}
	found, isVisited := q.stuck[visited]
	if isVisited {
		return found
	}
	gated := &j.sched
	if visited.part >= 0 {
		gated = j.asPart(visited.part, q.machine.now)
	}
	found.Upstream = q.ownObstacles(j, gated)
	for _, await := range gated.Awaits {
		further := q.obstacleTo(await)
		if found.Root == nil {
			found.Upstream = further.Upstream
		}
		if q.isInVain(await) {
			further.ending = endingInVain(await)
		}
		found.ending = cmp.Or(found.ending, further.ending)
	}
	givesUpInTime := !q.machine.queueDeadline(j).IsZero() || !j.demand().Deadline.IsZero()
	if found.Root != nil && givesUpInTime {
		found.ending = cmp.Or(found.ending, model.JobFailed)
	}
	q.stuck[visited] = found
	return found
}

func (q *inquiry) isInVain(await sched.Await) bool { return q.foresee(await).WrongResult != "" }

// ownObstacles has the job as its root if it is stuck, whatever becomes of the jobs that it waits for.
func (q *inquiry) ownObstacles(j *job, gated *sched.Job) explain.Upstream {
	hopeless := q.screening.Hopeless(gated)
	if at := slices.IndexFunc(gated.Awaits, q.isInVain); at >= 0 {
		hopeless = append(hopeless, sched.Blocker{Code: model.DependencyPending, Detail: gated.Awaits[at]})
	}
	if len(hopeless) == 0 && explain.WaitingHelps(j.poolBlockers()) {
		return explain.Upstream{}
	}
	return q.upstream(j, hopeless)
}

// firstInLine follows the first dependency of each job to one that has none.
func (q *inquiry) firstInLine(j *job) *job {
	for len(j.sched.Awaits) > 0 {
		first := j.sched.Awaits[0]
		other := q.machine.jobs[first.Number]
		if other == nil || first.Or != nil || !first.Due.IsZero() {
			break
		}
		j = other
	}
	return j
}

func (q *inquiry) upstream(root *job, blockers []sched.Blocker) explain.Upstream {
	subject := q.machine.subject(root, q.seesAll)
	subject.IsUpstream = true
	wait := subject.Wait(sched.Diagnosis{Blockers: blockers}, root.poolBlockers(), q.foresee)
	return explain.Upstream{Root: &root.sched, Blockers: wait.Blockers}
}

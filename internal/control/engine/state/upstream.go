package state

import (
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
	stuck map[*job]obstacle
}

// obstacle is why a job cannot succeed unless somebody acts. It has no Root if there is no such reason.
type obstacle struct {
	explain.Upstream
	// fails says that the job will not wait for ever, but fail. That may be just what another job waits for.
	fails bool
}

func (m *Machine) inquire(seesAll bool) *inquiry {
	return &inquiry{machine: m, seesAll: seesAll, screening: m.cluster.Screen(m.now), stuck: map[*job]obstacle{}}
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
	if q.diagnosed == maxDiagnosed {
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
	case other == nil || await.Result != "":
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

// obstacleTo is what keeps a pending dependency from being met, beyond the other job's own result.
func (q *inquiry) obstacleTo(await sched.Await) obstacle {
	other := q.machine.jobs[await.Number]
	if other == nil || await.Result != "" {
		return obstacle{}
	}
	found := q.findStuck(other)
	if found.fails && await.MetBy(model.JobFailed) {
		return obstacle{}
	}
	found.fails = found.fails && await.Fatal
	return found
}

// findStuck looks for a job that somebody must act on, among this one and all that it depends on.
func (q *inquiry) findStuck(j *job) obstacle {
	found, isVisited := q.stuck[j]
	if isVisited {
		return found
	}
	found.Upstream = q.ownObstacles(j)
	for _, await := range j.sched.Awaits {
		further := q.obstacleTo(await)
		if found.Root == nil {
			found.Upstream = further.Upstream
		}
		found.fails = found.fails || further.fails || await.Fatal && q.isInVain(await)
	}
	if found.Root != nil && !q.machine.queueDeadline(j).IsZero() {
		found.fails = true
	}
	q.stuck[j] = found
	return found
}

func (q *inquiry) isInVain(await sched.Await) bool { return q.foresee(await).WrongResult != "" }

// ownObstacles has the job as its root if it is stuck, whatever becomes of the jobs that it waits for.
func (q *inquiry) ownObstacles(j *job) explain.Upstream {
	hopeless := q.screening.Hopeless(&j.sched)
	if at := slices.IndexFunc(j.sched.Awaits, q.isInVain); at >= 0 {
		hopeless = append(hopeless, sched.Blocker{Code: model.DependencyPending, Detail: j.sched.Awaits[at]})
	}
	if len(hopeless) == 0 && explain.WaitingHelps(j.poolBlockers()) {
		return explain.Upstream{}
	}
	return q.upstream(j, hopeless)
}

// firstInLine follows the first dependency of each job to one that has none.
func (q *inquiry) firstInLine(j *job) *job {
	for len(j.sched.Awaits) > 0 && q.machine.jobs[j.sched.Awaits[0].Number] != nil {
		j = q.machine.jobs[j.sched.Awaits[0].Number]
	}
	return j
}

func (q *inquiry) upstream(root *job, blockers []sched.Blocker) explain.Upstream {
	subject := q.machine.subject(root, q.seesAll)
	subject.IsUpstream = true
	wait := subject.Wait(sched.Diagnosis{Blockers: blockers}, root.poolBlockers(), q.foresee)
	return explain.Upstream{Root: &root.sched, Blockers: wait.Blockers}
}

package engine

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// Between two short tasks, a place would idle for a commit and the way there and back.
// So a job of many such tasks gets further ones assigned ahead, which take over its places
// as they come free. That goes on only while the scheduler would do the same, and the node
// gives back what it has not started after a moment, so no other job waits longer than that.
const (
	aheadPerLane, maxAhead = 8, 32
	// A job shows that its tasks are short by so many successes. Its last tasks are left
	// to the scheduler, which knows where they would start first.
	minTimed, minPending = 16, 16
)

// pace is how long a job's tasks take.
type pace struct {
	timed int
	mean  time.Duration
	// config is the one under which the scheduler last gave the job a place.
	config *model.ClusterConfig
}

func (p *pace) note(a *attempt) {
	if took := a.EndTime.Sub(a.StartTime); a.State != model.TaskSucceeded || a.StartTime.IsZero() {
		p.timed = 0
	} else {
		p.timed++
		p.mean += (took - p.mean) / time.Duration(min(p.timed, 8))
	}
}

// assignAhead tops up the nodes on which tasks have ended in this turn.
func (t *term) assignAhead() {
	for _, ended := range t.attemptsMade {
		j, n, d := ended.job, ended.node, &ended.job.place.Demand
		if ended.Outcome == nil || j.pace.timed < minTimed || j.pace.config != t.config || j.Held || !j.goesOn() || j.Tasks.Pending <= minPending ||
			d.Gang > 0 || d.Parallelism == 1 || len(d.PerTask.Devices) > 0 || j.inPool() || n.State != model.NodeReady || !t.cluster.Unopposed(&j.place) {
			continue
		}
		lanes, ahead := n.lanes(j)
		wanted := min(maxAhead, lanes*min(aheadPerLane, int(agentproto.MaxAhead/4/max(j.pace.mean, time.Millisecond))))
		for ; ahead < wanted && j.Tasks.Pending > minPending; ahead++ {
			a := t.start(j, n, nil)
			a.Ahead, n.ahead = true, append(n.ahead, a)
			t.assign(a)
		}
		j.place.Pending = j.Tasks.Pending
		t.cluster.Update(&j.place)
	}
}

// lanes counts a job's attempts on the node that have a place, and those that have none.
func (n *node) lanes(j *job) (placed, ahead int) {
	for _, a := range n.attempts {
		if a.job == j && a.Ahead {
			ahead++
		} else if a.job == j {
			placed++
		}
	}
	return placed, ahead
}

// vacate frees an attempt's place, or hands it to the next that waits for one.
func (t *term) vacate(a *attempt) {
	n := a.node
	if a.Ahead {
		n.ahead = slices.DeleteFunc(n.ahead, func(other *attempt) bool { return other == a })
		return
	}
	t.cluster.End(a.place, t.now)
	if at := slices.IndexFunc(n.ahead, func(other *attempt) bool { return other.job == a.job }); at >= 0 {
		next := n.ahead[at]
		n.ahead, next.Ahead = slices.Delete(n.ahead, at, at+1), false
		t.place(next, t.now)
		t.touchAttempt(next)
	}
}

// place counts an attempt that the scheduler has not placed in this term.
func (t *term) place(a *attempt, since time.Time) {
	if a.place = t.cluster.Restore(&a.job.place, &a.node.place, since, t.now); a.Stopping != "" {
		t.cluster.Stopping(a.place)
	}
}

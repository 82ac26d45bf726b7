package state

import (
	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

// A single is a job of one task. Workflow engines submit thousands of them in place of an array.
// While all waiting jobs are of one kind, the scheduler would give each free slot to the oldest.
// So once that kind has proved short on a node, the oldest are prefetched like an array's tasks.

func (j *job) isSingle() bool {
	d := j.demand()
	return d.TaskCount == 1 && hasPlainSlots(d) && !d.Exclusive
}

// wasOnlyTakenBack reports whether a job's one task has been on nodes, but waits again without ever having begun.
func (j *job) wasOnlyTakenBack() bool {
	return j.demand().TaskCount == 1 && len(j.reruns) == 1 && j.reruns[0].unstarted == j.reruns[0].number
}

// streak is the kind of single that the scheduler has last placed on a node, and its pace there.
type streak struct {
	kind sched.Kind
	pace pace
}

// follow is for a single that the scheduler has placed.
func (s *streak) follow(j *job, config *model.ClusterConfig) {
	if kind := j.sched.Kind(); kind != s.kind {
		*s = streak{kind: kind}
	}
	s.pace.config = config
}

func (s *streak) add(ended *attempt) {
	if ended.job.sched.Kind() == s.kind {
		s.pace.add(ended)
	}
}

func (m *Machine) topUpSingles(n *node) {
	if !n.streak.pace.isKnownUnder(m.config) || !n.Info.Has(model.FeatureSharedSlots) {
		return
	}
	j := m.nextSingle(n)
	if j == nil {
		return
	}
	for room := m.prefetchRoom(n, j, &n.streak.pace); room > 0 && j != nil; room-- {
		m.prefetchAttempt(j, n)
		j = m.nextSingle(n)
	}
}

// nextSingle is the job that is next in line, if that may be prefetched to a node.
func (m *Machine) nextSingle(n *node) *job {
	first, waiting := m.cluster.OnlyLine()
	if waiting <= lastTasks || first.Kind() != n.streak.kind {
		return nil
	}
	j := m.jobs[first.Number]
	// The loss of the node would fail a job that refuses a requeue, though it had only waited there.
	if !j.isSingle() || j.demand().NoRequeue || !m.acceptsPrefetch(n, j) {
		return nil
	}
	return j
}

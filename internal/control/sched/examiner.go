package sched

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// In a cluster within these bounds, a review diagnoses each job as Explain does. In a larger one
// it does not look into the future, and a few jobs stand for their class.
const (
	maxDiagnosedJobs  = 24   // those with pending tasks
	maxDiagnosedItems = 1000 // nodes, jobs and tasks together
	// reviewReplayShare is by how much a review's replays are shorter than those of Explain.
	reviewReplayShare = 10
)

// examiner makes the diagnoses of one review.
type examiner struct {
	cluster *Cluster
	now     time.Time
	shared  *pass // the pass of the cluster as it is
	exams   int
}

// examineClass adds what it finds to the class's findings. The head, whose blockers differ from
// those of the rest, and the newcomers, who know no earlier finding, are told one by one.
func (e *examiner) examineClass(cl *class) {
	r := &e.cluster.review
	apart := slices.Concat(cl.newcomers, []*Job{cl.head})
	spans, ofHead := e.findSpans(cl)
	apart = append(apart, cl.head)
	var told []*timeline
	for _, j := range slices.DeleteFunc(apart, func(j *Job) bool { return j == nil }) {
		if t, isFollowed := r.timelines.Get(j.Number); isFollowed && t.class == cl {
			t.detach()
			told = append(told, t)
		}
	}
	cl.addFinding(spans)
	for _, t := range told {
		if t.job == cl.head {
			t.setFound(ofHead, cl.staleSince)
		} else {
			t.setFound(cl.latest.blockersOf(t.job), cl.staleSince)
			t.seen = cl.latest
		}
		r.news.Set(t.job.Number, t.job)
	}
	cl.newcomers = nil
	cl.staleSince = time.Time{}
}

// findSpans also chooses the class's head, if it is to have one.
func (e *examiner) findSpans(cl *class) (spans []span, ofHead []Blocker) {
	c := e.cluster
	cl.head = nil
	switch {
	case c.review.timelines.Len() <= maxDiagnosedJobs && len(c.nodes)+len(c.jobs)+c.tasks.Len() <= maxDiagnosedItems:
		for _, j := range cl.jobs.Items() {
			if j.standsFor == nil { // A job is diagnosed in all its queues at once, with its own class.
				spans = append(spans, span{from: j.Number, blockers: e.diagnose(j)})
			}
		}
		return spans, nil
	case cl.gatedKey != nil:
		return e.gatedSpans(cl), nil
	}
	e.exams++
	cl.head = cl.oldest
	ofHead = e.sharedPass().examine(cl.head, false).blockers
	return []span{{blockers: behindHead(ofHead)}}, ofHead
}

// diagnose finds the blockers that Explain gives, apart from the gates.
func (e *examiner) diagnose(j *Job) []Blocker {
	e.exams++
	t := e.cluster.trial(j, e.now)
	t.cluster.replayWork /= reviewReplayShare
	found := t.examine()
	t.lookAhead(found)
	return found.blockers
}

func (e *examiner) sharedPass() *pass {
	if e.shared == nil {
		e.shared = e.cluster.run(e.now, nil)
	}
	return e.shared
}

// examineOpened finds what would refuse a job if its gates were open. If they open only later,
// it leaves out what may have passed by then.
func (e *examiner) examineOpened(j *Job) []Blocker {
	e.exams++
	open := j.withOpenGates()
	if open.wants() <= 0 {
		later := &exam{pass: e.sharedPass(), job: open}
		later.lookPastOwnTasks()
		return later.blockers
	}
	blockers := e.cluster.run(e.now, open).examine(open, false).blockers
	if j.opensLater() {
		return slices.DeleteFunc(blockers, func(b Blocker) bool { return b.WaitingHelps })
	}
	return blockers
}

// gatedSpans splits a gated class by its jobs' blockers. A younger job can only have more jobs
// ahead of it, so two jobs that have the same blockers stand for all those between them.
func (e *examiner) gatedSpans(cl *class) []span {
	jobAt := func(i int) *Job {
		j, _ := cl.jobs.GetAt(i)
		return j
	}
	spans := []span{{blockers: e.examineOpened(jobAt(0))}}
	var split func(first, last int, ofLast []Blocker)
	split = func(first, last int, ofLast []Blocker) {
		switch middle := (first + last) / 2; {
		case areSameKinds(spans[len(spans)-1].blockers, ofLast):
		case middle == first:
			spans = append(spans, span{from: jobAt(last).Number, blockers: ofLast})
		default:
			split(first, middle, e.examineOpened(jobAt(middle)))
			split(middle, last, ofLast)
		}
	}
	if last := cl.jobs.Len() - 1; last > 0 {
		split(0, last, e.examineOpened(jobAt(last)))
	}
	return spans
}

// behindHead turns the blockers of a class's oldest job into those of the others.
func behindHead(blockers []Blocker) []Blocker {
	if !waitingHelps(blockers) {
		return blockers
	}
	own := slices.DeleteFunc(slices.Clone(blockers), func(b Blocker) bool { return b.Code == model.Priority })
	return append(own, Blocker{Code: model.Priority, WaitingHelps: true, Detail: Behind{Jobs: 1, AtLeast: true}})
}

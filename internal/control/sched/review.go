package sched

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/candor-batch/candor/internal/model"
)

// review finds when the blockers of waiting jobs begin and end. It costs a few diagnoses for
// each class of jobs, and none for each job. A review may come late, so it dates what it finds
// to the change that called for it.
type review struct {
	jobs *btree.BTreeG[*Job] // the jobs that have been updated since the last call of Updated
	due  bool                // the cluster has changed since then

	timelines btree.Map[int64, *timeline] // those of the jobs with pending tasks, by number
	news      btree.Map[int64, *Job]      // the jobs whose timelines Review has yet to announce
	// gated has classes for the jobs that would want slots if their gates were open.
	gated map[classKey]*class

	changedAt  time.Time // when the cluster first changed after the last review, if it has
	reviewedAt time.Time
	unfinished bool // some class has yet to be examined, or its jobs have yet to be told
	urgent     bool // some class has not been examined since the cluster file changed
}

// classReview is what the reviews know of a class.
type classReview struct {
	isGated    bool
	staleSince time.Time // when the cluster first changed after the class's last exam, if it has
	head       *Job      // the oldest job at that exam, unless the class is gated
	latest     *finding  // that of all the other jobs
	newcomers  []*Job    // the jobs that have joined since
	untold     bool      // latest is news to the jobs
	quietUntil time.Time // they are not told before this time
}

// JobBlockers is a job's blockers, without the details that cost most to find.
type JobBlockers struct {
	Job      *Job
	Blockers []Blocker
}

const (
	// maxExams bounds the work of one review.
	maxExams = 32
	// driftInterval is how often a quiet cluster is reviewed, since shares and holds move with time.
	driftInterval = time.Second
)

// ReviewDue reports whether Review may have news.
func (c *Cluster) ReviewDue() bool {
	r := &c.review
	hasChanged := r.due || !r.changedAt.IsZero()
	return hasChanged && len(c.classes)+len(r.gated) > 0 || r.unfinished || r.jobs.Len()+r.news.Len() > 0
}

// ReviewOverdue reports whether a change has waited so long that a review should not wait for the passes to end.
func (c *Cluster) ReviewOverdue(now time.Time) bool {
	return !c.review.changedAt.IsZero() && now.Sub(c.review.changedAt) >= driftInterval
}

// ReviewUrgent reports whether some class has yet to be examined after ReviewAll.
func (c *Cluster) ReviewUrgent() bool { return c.review.urgent }

// ReviewAll dates what the next exam of each class finds to now. It is for a change of the cluster file.
func (c *Cluster) ReviewAll(now time.Time) {
	for _, cl := range c.reviewedClasses() {
		cl.staleSince = now
		c.review.urgent = true
	}
}

func (c *Cluster) reviewedClasses() []*class {
	return slices.AppendSeq(slices.Collect(maps.Values(c.classes)), maps.Values(c.review.gated))
}

// Updated lists the jobs that have been updated since its last call, and adds their gates to
// their timelines. It takes no diagnosis, and should be called whenever time is about to move on.
func (c *Cluster) Updated(now time.Time) (updated []*Job) {
	r := &c.review
	for r.jobs.Len() > 0 {
		j, _ := r.jobs.PopMin()
		c.follow(j, now)
		updated = append(updated, j)
	}
	classes := len(c.classes) + len(r.gated)
	mayHaveDrifted := c.Waiting() && classes > 1 && now.Sub(r.reviewedAt) >= driftInterval
	switch {
	case classes == 0:
		r.changedAt = time.Time{}
	case r.changedAt.IsZero() && (r.due || mayHaveDrifted):
		r.changedAt = now
	}
	r.due = false
	return updated
}

// Review lists the jobs whose timelines may have grown: those of Updated, and up to limit
// others. Call it when a pass would start nothing.
func (c *Cluster) Review(now time.Time, limit int) (reviewed []JobBlockers) {
	jobs := c.Updated(now)
	c.examineClasses(now)
	for range min(limit, c.review.news.Len()) {
		_, j, _ := c.review.news.PopMin()
		jobs = append(jobs, j)
	}
	for _, j := range jobs {
		v := JobBlockers{Job: j}
		if t, isFollowed := c.review.timelines.Get(j.Number); isFollowed {
			t.catchUp()
			v.Blockers = t.current
		}
		reviewed = append(reviewed, v)
	}
	return reviewed
}

// examineClasses examines the classes that have been stale for longest.
func (c *Cluster) examineClasses(now time.Time) {
	r := &c.review
	all := c.reviewedClasses()
	var stale []*class
	for _, cl := range all {
		if cl.staleSince.IsZero() {
			cl.staleSince = r.changedAt
		}
		if !cl.staleSince.IsZero() {
			stale = append(stale, cl)
		}
	}
	slices.SortFunc(stale, func(a, b *class) int {
		return cmp.Or(a.staleSince.Compare(b.staleSince), cmp.Compare(a.oldest().Number, b.oldest().Number))
	})
	r.changedAt = time.Time{}
	e := examiner{cluster: c, now: now}
	for len(stale) > 0 && e.exams < maxExams {
		e.examineClass(stale[0])
		stale = stale[1:]
		r.reviewedAt = now
	}
	r.unfinished = len(stale) > 0
	r.urgent = r.urgent && r.unfinished
	for _, cl := range all {
		r.tell(cl, now)
	}
}

// tell announces a class's latest finding to all its jobs. A large class whose blockers flicker
// would cost a write for each job each time, so it is told seldom. The findings keep their dates.
func (r *review) tell(cl *class, now time.Time) {
	switch {
	case !cl.untold:
	case now.Before(cl.quietUntil):
		r.unfinished = true
	default:
		cl.untold = false
		cl.quietUntil = now.Add(time.Duration(cl.jobs.Len()/100) * time.Second)
		cl.jobs.Scan(func(j *Job) bool {
			r.news.Set(j.Number, j)
			return true
		})
	}
}

// examiner makes the diagnoses of one review.
type examiner struct {
	cluster *Cluster
	now     time.Time
	shared  *pass // It serves all the classes that are not gated.
	exams   int
}

// examineClass adds what it finds to the class's findings. The head, whose blockers differ from
// those of the rest, and the newcomers, who know no earlier finding, are told one by one.
func (e *examiner) examineClass(cl *class) {
	r := &e.cluster.review
	apart := append(cl.newcomers, cl.head)
	var ofHead []Blocker
	var spans []span
	if cl.isGated {
		spans = e.gatedSpans(cl)
	} else {
		cl.head = cl.oldest()
		ofHead = e.examine(cl.head)
		spans = []span{{blockers: behindHead(ofHead)}}
		apart = append(apart, cl.head)
	}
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

func (e *examiner) examine(j *Job) []Blocker {
	e.exams++
	if e.shared == nil {
		e.shared = e.cluster.run(e.now, nil)
	}
	return e.shared.examine(j, false).blockers
}

// examineOpened finds what would refuse a job if its gates were open.
func (e *examiner) examineOpened(j *Job) []Blocker {
	e.exams++
	open := j.withOpenGates()
	return e.cluster.run(e.now, open).examine(open, false).blockers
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

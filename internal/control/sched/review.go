package sched

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/btree"
)

// review finds when the blockers of waiting jobs begin and end. Where many wait, it costs a few
// exams for each class of jobs, and none for each job. A review may come late, so it dates what it
// finds to the change that called for it.
type review struct {
	jobs *btree.BTreeG[*Job] // the jobs that have been updated since the last call of Updated
	due  bool                // the cluster has changed since then

	timelines btree.Map[int64, *timeline] // those of the jobs with pending tasks, by number
	news      btree.Map[int64, *Job]      // the jobs whose timelines Review has yet to announce
	// gated has classes for the jobs that have a gate, such as a hold or their parallelism.
	gated map[gatedKey]*class

	changedAt  time.Time // when the cluster first changed after the last review, if it has
	reviewedAt time.Time
	unfinished bool      // some class has yet to be examined, or its jobs have yet to be told
	urgent     bool      // some class has not been examined since the cluster file changed
	urgentAt   time.Time // when it did
}

// classReview is what the reviews know of a class.
type classReview struct {
	gatedKey   *gatedKey // nil unless the class is gated
	staleSince time.Time // when the cluster first changed after the class's last exam, if it has
	head       *Job      // the oldest job at that exam, if its blockers are kept apart
	latest     *finding  // that of all the other jobs
	newcomers  []*Job    // the jobs that have joined since
	untold     bool      // latest is news to the jobs
	quietUntil time.Time // they are not told before this time
}

// gatedKey is equal for jobs with gates that one exam can stand for.
type gatedKey struct {
	classKey
	opensLater, awaitsOwnTasks, regrouping bool
}

// JobBlockers is a job's blockers, without the details that cost most to find.
type JobBlockers struct {
	Job      *Job
	Blockers []Blocker
}

const (
	// maxExams bounds the work of one review.
	maxExams = 32
	// maxUpdated keeps a new leader, to which all jobs are new, from writing all their records before it starts a task.
	maxUpdated = 2000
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
		c.review.urgentAt = now
	}
}

func (c *Cluster) reviewedClasses() []*class {
	return slices.AppendSeq(slices.Collect(maps.Values(c.classes)), maps.Values(c.review.gated))
}

// Updated lists the jobs that have been updated since its last call, and adds their gates to
// their timelines. It takes no diagnosis, and should be called whenever time is about to move on.
// Beyond maxUpdated, it leaves the jobs for Review to list.
func (c *Cluster) Updated(now time.Time) (updated []*Job) {
	r := &c.review
	for r.jobs.Len() > 0 {
		j, _ := r.jobs.PopMin()
		c.follow(j, now)
		if len(updated) < maxUpdated {
			updated = append(updated, j)
		} else if j.Pending > 0 {
			r.news.Set(j.Number, j)
		}
	}
	mayHaveDrifted := c.Waiting() && r.timelines.Len() > 1 && now.Sub(r.reviewedAt) >= driftInterval
	switch {
	case len(c.classes)+len(r.gated) == 0:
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
		return cmp.Or(a.staleSince.Compare(b.staleSince), cmp.Compare(a.oldest.Number, b.oldest.Number))
	})
	r.changedAt = time.Time{}
	e := examiner{cluster: c, now: now}
	for len(stale) > 0 && e.exams < maxExams {
		e.examineClass(stale[0])
		stale = stale[1:]
		r.reviewedAt = now
	}
	r.unfinished = len(stale) > 0
	r.urgent = r.urgent && r.unfinished && !stale[0].staleSince.After(r.urgentAt)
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
			r.news.Set(j.Number, j.principal())
			return true
		})
	}
}

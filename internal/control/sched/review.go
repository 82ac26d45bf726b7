package sched

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/candor-batch/candor/internal/model"
)

// review keeps the recorded blockers up to date. It costs one diagnosis for each class of
// jobs, and none for each job.
type review struct {
	jobs  *btree.BTreeG[*Job] // the jobs whose blockers may differ from those last given
	due   bool                // the cluster has changed
	round int
	stale bool // some class has not been examined in this round
}

// classReview is the latest diagnosis of a class.
type classReview struct {
	head       *Job      // the oldest job, which was examined
	blockers   []Blocker // those of head
	round      int
	quietUntil time.Time // no change is passed on to the whole class before this time
}

// JobBlockers is a job's blockers, without the details that cost most to find.
type JobBlockers struct {
	Job      *Job
	Blockers []Blocker
}

// maxExams bounds the work of one review.
const maxExams = 32

// ReviewDue reports whether Review may have news.
func (c *Cluster) ReviewDue() bool {
	return c.review.due && len(c.classes) > 0 || c.review.stale || c.review.jobs.Len() > 0
}

// Review gives the blockers of up to limit jobs for which they may have changed.
// Call it when a pass would start nothing.
func (c *Cluster) Review(now time.Time, limit int) (reviewed []JobBlockers) {
	c.examineClasses(now)
	c.review.jobs.Scan(func(j *Job) bool {
		switch {
		case j.Pending == 0:
			reviewed = append(reviewed, JobBlockers{Job: j})
		case j.class == nil:
			reviewed = append(reviewed, JobBlockers{j, j.gates()})
		case j.class.round > 0:
			reviewed = append(reviewed, JobBlockers{j, j.class.blockersOf(j)})
		}
		return len(reviewed) < limit
	})
	for _, v := range reviewed {
		c.review.jobs.Delete(v.Job)
	}
	return reviewed
}

func (c *Cluster) examineClasses(now time.Time) {
	if c.review.due {
		c.review.round++
	}
	var stale []*class
	for _, cl := range c.classes {
		if cl.round < c.review.round {
			stale = append(stale, cl)
		}
	}
	c.review.due = false
	c.review.stale = len(stale) > maxExams
	if len(stale) == 0 {
		return
	}
	slices.SortFunc(stale, func(a, b *class) int {
		return cmp.Or(cmp.Compare(a.round, b.round), cmp.Compare(a.oldest().Number, b.oldest().Number))
	})
	p := c.run(now, nil)
	for _, cl := range stale[:min(len(stale), maxExams)] {
		head := cl.oldest()
		blockers := p.examine(head, false).blockers
		changed := !slices.EqualFunc(behindHead(blockers), behindHead(cl.blockers), isSameKind)
		if changed && cl.round > 0 {
			// A large class whose reason flickers would otherwise cost a write for each job, each time.
			if now.Before(cl.quietUntil) {
				c.review.stale = true
				cl.round = max(1, c.review.round-1)
				continue
			}
			cl.quietUntil = now.Add(time.Duration(cl.jobs.Len()/100) * time.Second)
			cl.jobs.Scan(func(j *Job) bool {
				c.review.jobs.Set(j)
				return true
			})
		}
		cl.head = head
		cl.blockers = blockers
		cl.round = c.review.round
		c.review.jobs.Set(head)
	}
}

func isSameKind(a, b Blocker) bool { return a.Code == b.Code && a.Resource == b.Resource }

func (cl *class) blockersOf(j *Job) []Blocker {
	if j == cl.head {
		return cl.blockers
	}
	return behindHead(cl.blockers)
}

// behindHead turns the blockers of a class's oldest job into those of the others.
func behindHead(blockers []Blocker) []Blocker {
	if !waitingHelps(blockers) {
		return blockers
	}
	own := slices.DeleteFunc(slices.Clone(blockers), func(b Blocker) bool { return b.Code == model.Priority })
	return append(own, Blocker{Code: model.Priority, WaitingHelps: true, Detail: Behind{Jobs: 1, AtLeast: true}})
}

package sched

// This file tells the engine when it can know the next start without a pass, so that it may prefetch.

// Unopposed reports whether no other job wants to start a task.
func (c *Cluster) Unopposed(j *Job) bool {
	first, waiting := c.OnlyLine()
	return !c.Waiting() || waiting == 1 && first == j
}

// OnlyLine returns the oldest waiting job and how many wait, if they differ only in age. Otherwise it returns nil and 0.
func (c *Cluster) OnlyLine() (first *Job, waiting int) {
	if len(c.classes) == 1 {
		for _, cl := range c.classes {
			return cl.oldest, cl.jobs.Len()
		}
	}
	return nil, 0
}

// Kind is equal for jobs that the scheduler treats alike while none of their tasks runs.
type Kind struct{ key classKey }

// Kind returns the job's kind, which an update may change.
func (j *Job) Kind() Kind {
	key := j.classKey()
	key.only = nil
	return Kind{key}
}

// CountsAs reports whether a task of the job takes as much as one of another, of the same shares and limits.
// It is for jobs without devices. No update changes the answer while both have a task on a node.
func (j *Job) CountsAs(other *Job) bool {
	a, b := &j.Demand, &other.Demand
	hasSameSize := a.PerTask.CPUMilli == b.PerTask.CPUMilli && a.PerTask.MemoryMiB == b.PerTask.MemoryMiB
	hasSameLimits := j.scope() == other.scope() && a.Reservation == b.Reservation && a.SkipQuota == b.SkipQuota
	return j.account == other.account && hasSameSize && hasSameLimits
}

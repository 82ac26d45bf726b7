package sched

import "slices"

// moment is what stood in the way of a replay's subject in one pass.
type moment struct {
	lastTask int64  // the order of the last task that had started by then
	blamed   []*Job // the jobs but for which the subject would have started
	// since is the order of the latest start among those jobs' tasks. From then on, they were
	// enough to keep the subject waiting. It is 0 if they have started none.
	since int64
}

// ahead lists the jobs that delayed the subject, the earliest first. It goes back from the last
// pass, and so leaves out a job that came and went while others kept the subject waiting anyway.
func (y *replay) ahead() []*Job {
	var counted []moment
	before := int64(never)
	for _, m := range slices.Backward(y.moments) {
		if m.lastTask >= before {
			continue
		}
		counted = append(counted, m)
		if m.since > 0 {
			before = m.since
		}
	}
	var o outlook
	for _, m := range slices.Backward(counted) {
		for _, j := range m.blamed {
			o.blame(y.originals[j.principal()])
		}
	}
	return o.ahead
}

func (y *replay) momentOf(p *pass) moment {
	m := moment{lastTask: y.cluster.lastTask + int64(len(p.plan.Starts))}
	if y.subject.wants() == 0 {
		return m
	}
	for _, j := range y.subject.variants() {
		if !y.cluster.queueRefuses(j) {
			blamed, since := y.blameFor(j, p)
			m.blamed = append(m.blamed, blamed...)
			m.since = max(m.since, since)
		}
	}
	return m
}

// blameFor finds what a moment records, for one of the subject's variants.
func (y *replay) blameFor(j *Job, p *pass) (blamed []*Job, since int64) {
	if h := p.heldBack[j]; h != nil {
		return []*Job{h.job}, 0
	}
	r := p.request(j)
	started := y.live
	blamed = inTheWay(p.room, r, started)
	if priority := j.Demand.Priority; blamed == nil && priority > 0 && y.cluster.config.queue(j).Preemption {
		started = slices.DeleteFunc(slices.Clone(started), func(t *Task) bool { return y.cluster.mayStop(t, priority) || p.leavesSoon(t) })
		blamed = inTheWay(p.clearedBelow(priority), r, started)
		if blamed == nil {
			return p.holdingBack(p.clearedBelow(priority), r), 0
		}
	}
	for _, t := range started {
		if slices.Contains(blamed, t.Job) {
			since = t.order
		}
	}
	return blamed, since
}

// holdingBack finds the job whose hold keeps a request out of the room that it could clear.
func (p *pass) holdingBack(cleared *room, r *request) []*Job {
	if !cleared.fits(r) {
		return nil
	}
	for i, h := range p.holds {
		if h.job.isVariantOf(r.job) {
			break
		}
		if cleared.find(r, p.holds[:i+1]) == nil {
			return []*Job{h.job}
		}
	}
	return nil
}

// inTheWay finds the jobs whose tasks, of those given, keep a request from fitting.
func inTheWay(m *room, r *request, tasks []*Task) (blamed []*Job) {
	var jobs []*Job
	tasksOf := map[*Job][]*Task{}
	for _, t := range tasks {
		if tasksOf[t.Job] == nil {
			jobs = append(jobs, t.Job)
		}
		tasksOf[t.Job] = append(tasksOf[t.Job], t)
	}
	counted := m.clone().tally(r, nil)
	give := func(j *Job, sign int64) {
		for _, t := range tasksOf[j] {
			counted.give(t, sign)
		}
	}
	for _, j := range jobs {
		give(j, +1)
	}
	if !counted.fits() {
		return nil
	}
	// Put back each job that leaves room for the request. Any of the others would take the last of it.
	var last []*Job
	for _, j := range jobs {
		give(j, -1)
		if !counted.fits() {
			give(j, +1)
			last = append(last, j)
		}
	}
	if len(last) == 0 {
		return nil
	}
	// A job that was put back is to blame too, if there would be room for one of those in its place.
	give(last[0], -1)
	return slices.DeleteFunc(jobs, func(j *Job) bool {
		if slices.Contains(last, j) {
			return false
		}
		give(j, +1)
		defer give(j, -1)
		return !counted.fits()
	})
}

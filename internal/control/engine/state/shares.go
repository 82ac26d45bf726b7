package state

import "maps"

// A job whose tasks reserve a share of its machine type is fitted to the own nodes whenever none of
// its tasks is on one. So the tasks that run together always have one size.

func (j *job) isFittedToNodes() bool { return j.demand().Share != nil && !j.inPool() }

// markUnsized has the next pass look at the size of a job's tasks.
func (m *Machine) markUnsized(j *job) {
	if j.isFittedToNodes() {
		m.shareJobs[j.Number] = j
		m.unsized[j.Number] = j
	}
}

// resizeJobs fits the jobs that have changed, or all of them if the nodes or the rules have.
func (m *Machine) resizeJobs() {
	if len(m.shareJobs) > 0 && m.cluster.SizesMayDiffer() {
		maps.Copy(m.unsized, m.shareJobs)
	}
	if len(m.unsized) == 0 {
		return
	}
	for _, j := range valuesByKey(m.unsized) {
		if j.State.Active() && len(j.live) == 0 {
			m.resize(j)
		}
	}
	m.unsized = map[int64]*job{}
}

func (m *Machine) resize(j *job) {
	d := *j.demand()
	size := m.cluster.SizeFor(&j.sched, m.now)
	if size.Differs(&d) {
		size.ApplyTo(&d)
		m.changeDemand(j, d, m.subject(j, false).Resized(size))
	}
}

// previewSize sizes a job that has not been admitted, and returns the event that it would get, if any.
func (m *Machine) previewSize(j *job) string {
	if !j.isFittedToNodes() {
		return ""
	}
	size := m.cluster.SizeFor(&j.sched, m.now)
	if !size.Differs(j.demand()) {
		return ""
	}
	size.ApplyTo(j.demand())
	return m.subject(j, false).Resized(size)
}

package sched

import (
	"slices"
	"time"
)

// Screening finds among many jobs those that cannot start until somebody acts. It costs one
// pass, and one quick diagnosis for each kind of job. The cluster must not change meanwhile.
type Screening struct {
	cluster *Cluster
	now     time.Time
	pass    *pass
	byClass map[classKey][]Blocker
}

// Screen begins a Screening.
func (c *Cluster) Screen(now time.Time) *Screening {
	return &Screening{cluster: c, now: now, byClass: map[classKey][]Blocker{}}
}

// Hopeless returns the blockers of a job that waiting does not clear. They name no holders.
func (s *Screening) Hopeless(j *Job) []Blocker {
	if j.Pending == 0 {
		return nil
	}
	blockers := append(j.gates(), s.behindGates(j)...)
	return slices.DeleteFunc(blockers, func(b Blocker) bool { return b.WaitingHelps })
}

func (s *Screening) behindGates(j *Job) []Blocker {
	open := j.withOpenGates()
	open.Ceiling = nil
	if open.wants() == 0 {
		return nil
	}
	key := open.classKey()
	blockers, isKnown := s.byClass[key]
	if !isKnown {
		if s.pass == nil {
			s.pass = s.cluster.run(s.now, nil)
		}
		blockers = s.pass.examine(open, false).blockers
		s.byClass[key] = blockers
	}
	return blockers
}

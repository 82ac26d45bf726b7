package sched

import (
	"sort"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// A job with a share of a machine type has named no amounts, so it must not wait for ever because of
// them. Its tasks get the share, or as much of it as the job's nodes and limits could ever give.

// Size is what each task of such a job should reserve.
type Size struct {
	CPUMilli, MemoryMiB int64
	// Limit is set if that limit, and not the size of the nodes, keeps an amount below the share.
	Limit *Limit
}

// Differs reports whether the tasks of a demand have another size.
func (s Size) Differs(d *model.Demand) bool {
	return s.CPUMilli != d.PerTask.CPUMilli || s.MemoryMiB != d.PerTask.MemoryMiB
}

// ApplyTo gives a demand's tasks the size.
func (s Size) ApplyTo(d *model.Demand) {
	d.PerTask.CPUMilli = s.CPUMilli
	d.PerTask.MemoryMiB = s.MemoryMiB
}

// sizeKey is equal for jobs that get the same size.
type sizeKey struct {
	shape                   shape
	share                   model.MachineShare
	scope                   scope
	reservation             string
	timeLimit               model.Duration
	gang, gangSize, perNode int
	skipQuota               bool
}

// SizesMayDiffer reports whether nodes or rules have changed since its last call.
func (c *Cluster) SizesMayDiffer() bool {
	l := c.layout()
	isNew := !l.isSized
	l.isSized = true
	return isNew
}

// SizeFor sizes the tasks of a job on own nodes whose demand has a share. The job need not have been added.
func (c *Cluster) SizeFor(j *Job, now time.Time) Size {
	d := &j.Demand
	key := sizeKey{j.shape, *d.Share, j.scope(), d.Reservation, d.MaxRunDuration, d.Gang, d.GangSize, d.TasksPerNode, d.SkipQuota}
	if key.shape == (shape{}) {
		key.shape = shapeOf(d)
	}
	l := c.layout()
	if size, isCached := l.sizes[key]; isCached {
		return size
	}
	if len(l.sizes) == maxCachedFits {
		clear(l.sizes)
	}
	l.sizes[key] = c.findSize(c.request(&Job{Name: j.Name, Demand: *d, shape: key.shape}, now))
	return l.sizes[key]
}

func (c *Cluster) findSize(r *request) Size {
	d := &r.job.Demand
	s := sizer{request: r, tasks: max(1, d.Gang), wanted: d.PerTask.Clone()}
	for _, resource := range d.Share.Resources() {
		s.wanted.Set(resource, d.Share.Of(resource))
	}
	limits := s.keepWithin(c.config)
	found := s.largest()
	size := Size{CPUMilli: found.CPUMilli, MemoryMiB: found.MemoryMiB}
	for _, resource := range d.Share.Resources() {
		if limits[resource] != nil && found.Get(resource) == s.wanted.Get(resource) {
			size.Limit = limits[resource]
		}
	}
	return size
}

// sizer searches for the largest size at which the tasks that start together fit on idle nodes.
type sizer struct {
	*request
	tasks  int
	wanted model.Resources
	usable []int // the nodes that count
}

// keepWithin lowers the wanted amounts to what the job's limits allow, and returns those that did so, by resource.
func (s *sizer) keepWithin(cfg *config) map[string]*Limit {
	limits := map[string]*Limit{}
	for _, ch := range s.charges {
		limit := &cfg.limits[ch.limit]
		most := limit.Max / int64(s.tasks)
		isExempt := ch.skipped || ch.isQuota && s.job.namesReservation()
		isShared := s.job.Demand.Share.Of(limit.Resource) > 0
		if isShared && !isExempt && most > 0 && most < s.wanted.Get(limit.Resource) {
			s.wanted.Set(limit.Resource, most)
			limits[limit.Resource] = limit
		}
	}
	return limits
}

// largest prefers the nodes that the job could start on. Without any, it sizes the job for
// those that are nearest to that, so that its explanation names what really stands in the way.
func (s *sizer) largest() model.Resources {
	shared := s.job.Demand.Share.Resources()
	least := s.wanted.Clone()
	var bare model.Resources
	for _, resource := range shared {
		least.Set(resource, 1)
		bare.Set(resource, 1)
	}
	for _, ignore := range []flaws{paused, outOfUse | closed, allFlaws} {
		s.chooseNodes(ignore)
		if s.fits(least) {
			return s.grow(least)
		}
	}
	s.tasks = 1
	if !s.fits(bare) {
		return s.wanted
	}
	grown := s.grow(bare)
	size := s.wanted.Clone()
	for _, resource := range shared {
		size.Set(resource, grown.Get(resource))
	}
	return size
}

func (s *sizer) chooseNodes(ignore flaws) {
	s.usable = nil
	for i, n := range s.layout.nodes {
		f := s.flawsOf(i) &^ ignore
		if n.State == model.NodeNotResponding && !n.Drained { // It will soon be either back or lost.
			f &^= unavailable
		}
		if f == 0 {
			s.usable = append(s.usable, i)
		}
	}
}

func (s *sizer) fits(size model.Resources) bool {
	need := s.layout.need(size)
	slots := make([]int, len(s.domains))
	for _, node := range s.usable {
		domain := s.domainOf(node)
		slots[domain] += min(need.slots(s.layout.usable.row(node)), max(1, s.mostOnOneNode()))
		if slots[domain] >= s.tasks {
			return true
		}
	}
	return false
}

// grow raises a size that fits towards the wanted one, first in CPUs and then in memory.
func (s *sizer) grow(size model.Resources) model.Resources {
	for _, resource := range s.job.Demand.Share.Resources() {
		most := sort.Search(int(s.wanted.Get(resource)), func(below int) bool {
			size.Set(resource, int64(below)+1)
			return !s.fits(size)
		})
		size.Set(resource, int64(most))
	}
	if size.MemoryMiB < s.wanted.MemoryMiB && s.job.Demand.Share.MemoryMiB > 0 {
		size.MemoryMiB = s.memoryOfPeers(size)
	}
	return size
}

// memoryOfPeers is the least memory among the nodes that almost have a size. Machines of one
// model differ by a few MiB, which must not keep all jobs to the one that has the most.
func (s *sizer) memoryOfPeers(size model.Resources) int64 {
	const peerPercent = 95
	least := size.MemoryMiB
	size.MemoryMiB = size.MemoryMiB * peerPercent / 100
	need := s.layout.need(size)
	for _, node := range s.usable {
		if row := s.layout.usable.row(node); need.slots(row) > 0 {
			least = min(least, row[memoryColumn])
		}
	}
	return max(1, least)
}

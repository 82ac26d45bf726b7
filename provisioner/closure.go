package provisioner

import (
	"time"

	"github.com/candor-batch/candor/internal/control/quota"
)

// spot is what a refusal applies to.
type spot struct {
	machine  quota.Machine
	place    string // a zone, or for a quota its region
	reserved bool
	gang     int // a cloud that refuses eight at once may still give one
}

// closure keeps orders away from a spot that has been refused. Once it is over,
// one order tries the spot for all the jobs that wait.
type closure struct {
	refusal *Refusal
	until   time.Time
	pause   time.Duration
	probing bool
}

func (s spot) regional() spot {
	s.place = quota.RegionOf(s.place)
	return s
}

// closureAt finds the refusal that rules a spot out for longest, if any does.
func (l *loop) closureAt(c *cloud, j *job, s spot) (found *closure) {
	for _, candidate := range []*closure{j.refused[s], c.refused[s], c.refused[s.regional()]} {
		switch {
		case candidate == nil:
		case candidate.refusal.Kind == Invalid, candidate.probing:
			return candidate
		case l.now.Sub(candidate.until) > 10*l.slow: // too old to say anything
		case found == nil || candidate.until.After(found.until):
			found = candidate
		}
	}
	return found
}

func (l *loop) mayProbe(c *closure) bool {
	return c.refusal.Kind != Invalid && !c.probing && l.due(c.until)
}

func (l *loop) closeSpot(c *cloud, j *job, s spot, refusal *Refusal) {
	closures := c.refused
	switch refusal.Kind {
	case OutOfStock:
	case OverQuota:
		s = s.regional()
	default:
		if j.refused == nil {
			j.refused = map[spot]*closure{}
		}
		closures = j.refused
	}
	if closures[s] == nil {
		closures[s] = &closure{}
	}
	closed := closures[s]
	if !closed.until.After(l.now) { // orders that were sent together count once
		closed.pause = l.backOff(closed.pause)
	}
	closed.refusal, closed.until = refusal, l.now.Add(closed.pause)
}

func reopen(c *cloud, j *job, s spot) {
	delete(j.refused, s)
	delete(c.refused, s)
	delete(c.refused, s.regional())
}

// quotaFreed ends the back-off after refusals for quota.
func (c *cloud) quotaFreed(now time.Time) {
	for _, closed := range c.refused {
		if closed.refusal.Kind == OverQuota && closed.until.After(now) {
			closed.until = now
		}
	}
}

package sched

import "time"

// Promises says, for each job that a pass holds room for on own nodes, by when
// it is to start.
func (c *Cluster) Promises(now time.Time) map[*Job]time.Time {
	promises := map[*Job]time.Time{}
	for _, h := range c.run(now, nil).holds {
		if h.start != never && h.start > now.UnixNano() && promises[h.job].IsZero() {
			promises[h.job] = time.Unix(0, h.start)
		}
	}
	return promises
}

// ForgoReplays makes a small cluster estimate starts as a large one does.
func (c *Cluster) ForgoReplays() { c.replayWork = 0 }

package limits

import "time"

const (
	// nearlyFullTime is how soon the fastest tasks could use up a node that counts as nearly full.
	nearlyFullTime = 2 * quietInterval
	// yieldTime is how long the tasks yield after they last grew. It is short, because a victim needs CPU time to die.
	yieldTime = 250 * time.Millisecond
)

// growthWatch is what a Guard remembers of the pool's size.
type growthWatch struct {
	lastHeld   int64
	yieldUntil time.Time
	isYielding bool
}

// yieldWhileFilling puts the Guard before the tasks for CPU time while they grow on a node that is nearly full.
func (g *Guard) yieldWhileFilling(now time.Time, held, spare int64) {
	isNearlyFull := spare < nearlyFullTime.Milliseconds()*fillRate
	if isNearlyFull && held >= g.lastHeld+mib {
		g.yieldUntil = now.Add(yieldTime)
	}
	g.lastHeld = held
	g.setYielding(now.Before(g.yieldUntil))
}

func (g *Guard) setYielding(shouldYield bool) {
	if shouldYield != g.isYielding {
		g.isYielding = shouldYield
		g.pool.YieldCPU(shouldYield)
	}
}

package sched

import (
	"github.com/candor-batch/candor/internal/control/quota"
	"github.com/candor-batch/candor/internal/model"
)

// ledger is what counts against limits. A pool's job is charged for the slots
// that it was granted, because its machines are paid for before its tasks start.
// It gives back those for which its pool can get no machines.
type ledger struct {
	queues  amounts[string] // by queue
	outside amounts[scope]  // in use outside reservations, by project and location
	inside  amounts[string] // in use within reservations, by reservation
}

func newLedger() ledger {
	return ledger{amounts[string]{}, amounts[scope]{}, amounts[string]{}}
}

type amounts[K comparable] map[K]model.Resources

func (a amounts[K]) add(key K, r model.Resources, times int) {
	sum := a[key]
	sum.Add(r, times)
	a[key] = sum
	if sum.CPUMilli == 0 && sum.MemoryMiB == 0 && len(sum.Devices) == 0 {
		delete(a, key)
	}
}

func (a amounts[K]) get(key K, resource string) int64 {
	sum := a[key]
	return sum.Get(resource)
}

func (c *Cluster) charge(t *Task, sign int) {
	j := t.Job
	if j.inPool() {
		return
	}
	c.use.queues.add(j.Demand.Queue, t.holds, sign)
	if r := c.config.reservationUsedBy(t); r != nil {
		c.use.inside.add(r.Name, t.holds, sign)
	} else {
		c.use.outside.add(j.scope(), t.holds, sign)
	}
	if c.config.queue(j).Preemption {
		c.preemptible[j.Demand.Priority] += sign
	}
}

// reservationUsedBy finds the reservation that a task runs in. A task that was on its node
// before the node was reserved for others runs in none.
func (c *config) reservationUsedBy(t *Task) *reservation {
	if r := c.reservationOf[t.Node.Name]; r != nil && r.miss(t.Job) == "" {
		return r
	}
	return nil
}

func (c *Cluster) grant(j *Job, slots int) {
	c.use.grant(j, slots-j.granted)
	j.granted = slots
}

func (l ledger) grant(j *Job, slots int) {
	l.queues.add(j.Demand.Queue, j.Demand.PerTask, slots)
	l.outside.add(j.scope(), j.Demand.PerTask, slots)
}

// usageOf is how much of a limit is taken.
func (c *Cluster) usageOf(l *Limit) quota.Account {
	account := quota.Account{Limit: l.Max}
	if l.Quota == nil {
		account.Outside = c.use.queues.get(l.Queue, l.Resource)
		return account
	}
	owner := scope{l.Quota.Project, l.Quota.Location}
	account.Outside = c.use.outside.get(owner, l.Resource)
	for _, r := range c.config.reservations {
		if (scope{r.Project, r.Location}) == owner && r.isChargedAt(c.config.at) {
			account.Reserve(c.layout().reserved.get(r.Name, l.Resource), c.use.inside.get(r.Name, l.Resource))
		}
	}
	return account
}

// charge is what one of a job's tasks takes of one limit.
type charge struct {
	limit   int
	amount  int64
	isQuota bool // a task within a reservation is not charged for it
	skipped bool // the job skips this quota, which is charged but never refuses
}

func (c *config) charges(j *Job, into []charge) []charge {
	return c.chargesFor(j, &j.Demand.PerTask, into)
}

// chargesFor lists the charges of one of a job's tasks that has a given size.
func (c *config) chargesFor(j *Job, size *model.Resources, into []charge) []charge {
	add := func(limits []int) {
		for _, i := range limits {
			l := &c.limits[i]
			if amount := size.Get(l.Resource); amount > 0 {
				into = append(into, charge{i, amount, l.Quota != nil, l.Quota != nil && !l.Quota.Hard && j.Demand.SkipQuota})
			}
		}
	}
	if len(c.limits) > 0 {
		add(c.queue(j).limits)
		add(c.quotasOf[j.scope()])
	}
	return into
}

func (c *config) hasLimitsFor(j *Job) bool {
	return len(c.queue(j).limits)+len(c.quotasOf[j.scope()]) > 0
}

package sched

import (
	"cmp"
	"math"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// scale is what shares are measured by.
type scale struct {
	total    model.Resources
	halfLife time.Duration // how fast past use stops counting
}

func (c *Cluster) scale() scale {
	return scale{c.layout().total, time.Duration(cmp.Or(c.config.FairShareHalfLife, model.DefaultFairShareHalfLife))}
}

// The cluster is shared among queues, a queue's part among projects, and a
// project's part among its users.
const (
	queueLevel = iota
	projectLevel
	ownerLevel
)

type accountKey struct {
	queue, project, owner string
	level                 int
}

// account is what a queue, project or user holds of own nodes.
type account struct {
	accountKey
	parent *account
	used   model.Resources
	recent float64   // the moving average of its dominant share
	at     time.Time // when recent was computed
}

func (c *Cluster) account(key accountKey) *account {
	a := c.accounts[key]
	if a != nil {
		return a
	}
	a = &account{accountKey: key}
	switch key.level {
	case ownerLevel:
		a.parent = c.account(accountKey{queue: key.queue, project: key.project, level: projectLevel})
	case projectLevel:
		a.parent = c.account(accountKey{queue: key.queue, level: queueLevel})
	}
	c.accounts[key] = a
	return a
}

func (a *account) add(r model.Resources, sign int, by scale, now time.Time) {
	for ; a != nil; a = a.parent {
		a.settle(by, now)
		a.used.Add(r, sign)
	}
}

// settle brings the moving average up to date, before something changes that it depends on.
func (a *account) settle(by scale, now time.Time) {
	a.recent = a.recentAt(now, by)
	a.at = now
}

func (a *account) recentAt(now time.Time, by scale) float64 {
	current := dominant(a.used, by.total)
	return current + (a.recent-current)*math.Exp2(-max(now.Sub(a.at), 0).Seconds()/by.halfLife.Seconds())
}

// dominant is the largest fraction that is used of any one resource.
func dominant(used, total model.Resources) float64 {
	fraction := func(part, whole int64) float64 { return float64(part) / float64(max(whole, part, 1)) }
	share := max(fraction(used.CPUMilli, total.CPUMilli), fraction(used.MemoryMiB, total.MemoryMiB))
	for resource, count := range used.Devices {
		share = max(share, fraction(count, total.Devices[resource]))
	}
	return share
}

func (c *Cluster) weight(a *account) float64 {
	if a.level != queueLevel {
		return 1
	}
	return c.config.queueNamed(a.queue).Weight
}

// RecentUse is the part of a share that a restart cannot work out again.
type RecentUse struct {
	Queue   string    `json:"queue"`
	Project string    `json:"project,omitempty"`
	Owner   string    `json:"owner,omitempty"`
	Level   int       `json:"level"`
	Share   float64   `json:"share"`
	Time    time.Time `json:"time"`
}

// RecentUse lists the accounts whose past still counts.
func (c *Cluster) RecentUse(now time.Time) []RecentUse {
	const negligible = 1e-12 // A few seconds of one CPU in a large cluster are more than this.
	var all []RecentUse
	for _, a := range c.accounts {
		if share := a.recentAt(now, c.scale()); share > negligible {
			all = append(all, RecentUse{a.queue, a.project, a.owner, a.level, share, now})
		}
	}
	return all
}

// UseChangedAfter reports whether a task has started or ended on an own node after some time.
func (c *Cluster) UseChangedAfter(t time.Time) bool { return c.useChanged.After(t) }

// RestoreRecentUse is the inverse of RecentUse, for a cluster with no tasks yet.
func (c *Cluster) RestoreRecentUse(all []RecentUse) {
	for _, u := range all {
		a := c.account(accountKey{u.Queue, u.Project, u.Owner, u.Level})
		a.recent = u.Share
		a.at = u.Time
	}
}

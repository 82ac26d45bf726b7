package provisioner

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/control/quota"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// cloud is what the loop knows of one account. All of its jobs share one survey,
// so the calls do not grow with their number.
type cloud struct {
	pool      model.Pool // any that reaches it
	named     bool       // by a pool that still exists
	locations []string   // that its pools have served
	planning  bool
	refused   map[spot]*closure

	survey   *Survey // the last good one
	scope    Scope   // what that covers
	began    time.Time
	trouble  *Refusal // why the latest failed
	failures int

	wanted    Scope // by the jobs that are short of machines
	surveying bool
	ended     time.Time     // the latest survey, good or not
	pause     time.Duration // until the next
	active    time.Time     // when it last had a machine or a job
	untidy    bool          // it may have groups
}

func (l *loop) cloudOf(pool model.Pool) *cloud {
	key := accountOf(pool)
	if l.clouds[key] == nil {
		l.clouds[key] = &cloud{pool: pool, locations: slices.Clone(pool.Locations), refused: map[spot]*closure{}, active: l.now, untidy: true}
	}
	return l.clouds[key]
}

// hurry brings the next surveys forward, as something is about to change.
func (l *loop) hurry(c *cloud) {
	if c.trouble == nil {
		c.pause = min(c.pause, l.quick)
	}
}

func (l *loop) startSurveys() {
	for _, m := range l.machines {
		m.cloud.active = l.now
	}
	for key, c := range l.clouds {
		if len(c.wanted.Regions) > 0 {
			c.active = l.now
		}
		if !c.scope.covers(c.wanted) {
			l.hurry(c)
		}
		pause, idle := c.pause, l.now.Sub(c.active) > l.watchful
		if idle {
			pause = l.slow
		}
		switch {
		case c.surveying:
		case idle && !c.named:
			delete(l.clouds, key)
		case l.due(c.ended.Add(pause)):
			l.startSurvey(c)
		}
	}
}

func (l *loop) startSurvey(c *cloud) {
	scope, began, untidy, locations := c.wanted, time.Now(), c.untidy, slices.Clone(c.locations)
	keep := l.groups()
	c.surveying, c.untidy = true, untidy && len(keep) > 0
	if c.trouble == nil {
		c.pause = min(max(2*c.pause, l.quick), l.poll)
	}
	var tidyErr error
	call(l, c.pool, func(backend Backend) (Survey, error) {
		survey, err := backend.Survey(l.ctx, scope)
		if err == nil && untidy {
			tidyErr = backend.Tidy(l.ctx, locations, keep)
		}
		return survey, err
	}, func(survey Survey, err error) {
		c.surveying, c.ended, c.trouble = false, l.now, refusalOf(err)
		c.untidy = c.untidy || untidy && (err != nil || tidyErr != nil)
		if err == nil {
			c.survey, c.scope, c.began, c.failures, c.pause = &survey, scope, began, 0, min(c.pause, l.poll)
			return
		}
		if c.failures++; c.failures == 1 {
			l.options.Logger.Warn("cannot read the cloud", "pool", c.pool.Name, "error", err)
		}
		c.pause = l.backOff(c.pause)
	})
}

// groups are those that a machine is in, or may soon be.
func (l *loop) groups() (groups []string) {
	for _, j := range l.jobs {
		if j.need != nil && j.plan != nil && j.plan.Group != "" {
			groups = append(groups, j.plan.Group)
		} else if len(j.machines) > 0 && j.machines[0].Group != "" {
			groups = append(groups, j.machines[0].Group)
		}
	}
	return groups
}

// ledger is a survey, with the jobs of its VMs and with the machines that it does not show yet.
func (s *Survey) ledger(machines map[string]*store.Machine) *quota.Ledger {
	named := s.Survey
	named.VMs = slices.Clone(s.VMs)
	for i, vm := range named.VMs {
		if m := machines[vm.Holder.Name]; m != nil && m.JobName != "" {
			named.VMs[i].Holder = quota.Holder{Kind: quota.HeldByJob, Name: m.JobName}
		}
	}
	ledger := quota.NewLedger(named)
	for _, m := range machines {
		if _, shown := s.Instances[Address{m.Zone, m.Name}]; !shown && m.JobName != "" {
			ledger.Take(quota.Holder{Kind: quota.HeldByJob, Name: m.JobName}, m.Shape, m.Zone)
		}
	}
	return ledger
}

package provisioner

import (
	"fmt"
	"slices"

	"github.com/candor-batch/candor/internal/control/poolapi"
	"github.com/candor-batch/candor/internal/control/quota"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// maxOrders is how many orders one cloud may have without an answer.
const maxOrders = 32

// books is a cloud's ledger during one pass.
type books struct {
	*cloud
	ledger   *quota.Ledger
	orders   int
	changing bool // machines are on their way out
	// verdicts are shared by jobs that ask alike, until the ledger changes.
	verdicts map[question]*verdict
}

type question struct {
	shape                        string
	places, atOnce, maxVMs, gang int
	skipQuota                    bool
}

type verdict struct {
	quota.Decision
	refusals []*Refusal // of Closed
	blockers []model.Blocker
}

// provide orders what the jobs lack, in their order, and tells each what it waits for.
func (l *loop) provide() error {
	all := map[*cloud]*books{}
	for _, need := range l.view.Needs {
		j := l.jobs[need.Job]
		switch {
		case j.need == nil: // it has just failed
		case l.held(j) >= need.Tasks:
			if starting := l.starting(j); !j.isRetrying(starting) {
				l.block(j, starting)
			}
		case j.pool == nil:
			l.block(j, []model.Blocker{stuck(model.NodeUnavailable, fmt.Sprintf("The job's pool, %s, has been removed.", need.Demand.Pool),
				model.ByAdmin, "apply the pool again, or submit the job again")})
		case j.plan == nil:
			if j.unplanned != nil {
				l.block(j, []model.Blocker{j.unplanned.blocker()})
			}
		default:
			c := l.cloudOf(*j.pool)
			c.wanted.add(j.plan.scope)
			// One failed survey is not worth a change of every job's blockers.
			if c.trouble != nil && (c.failures > 1 || len(j.blockers) == 0) {
				l.block(j, []model.Blocker{c.trouble.blocker()})
			}
			if c.trouble != nil || !c.scope.covers(j.plan.scope) {
				continue
			}
			if all[c] == nil {
				all[c] = l.openBooks(c)
			}
			if err := l.provideFor(j, all[c]); err != nil {
				return err
			}
		}
	}
	return nil
}

// isRetrying reports whether the job's order only repeats one whose refusal it shows. Until the cloud
// answers, all that was said beside that refusal still holds.
func (j *job) isRetrying(starting []model.Blocker) bool {
	return len(starting) == 1 && starting[0].Code != model.MachineStarting &&
		slices.ContainsFunc(j.blockers, func(b model.Blocker) bool { return b.Message == starting[0].Message })
}

func (l *loop) openBooks(c *cloud) *books {
	b, rows := &books{cloud: c, verdicts: map[question]*verdict{}}, map[string]*store.Machine{}
	for name, m := range l.machines {
		if m.cloud == c {
			rows[name], b.changing = &m.Machine, b.changing || m.Deleting
		}
	}
	for _, o := range l.orders {
		if o.cloud == c {
			b.orders++
		}
	}
	b.ledger = c.survey.ledger(rows)
	return b
}

func (l *loop) provideFor(j *job, b *books) error {
	ask := l.ask(j)
	if ask.MaxVMs <= 0 {
		l.block(j, append(l.starting(j), waiting(model.ParallelismLimit, fmt.Sprintf("The job may have %s at a time.", countVMs(j.plan.MaxMachines, "")))))
		return nil
	}
	v := l.decide(j, b, ask)
	if len(v.Grants) > 0 {
		if b.orders >= maxOrders {
			l.block(j, []model.Blocker{waiting(model.MachineStarting, fmt.Sprintf("The job's VMs are ordered once one of %d earlier orders is answered.", maxOrders))})
			return nil
		}
		if err := l.order(j, b, v); err != nil {
			return err
		}
	}
	held := l.held(j)
	if held == 0 && v.isFinal() {
		l.failRefused(j, v.Closed[0].Zone, v.refusals[0])
		return nil
	}
	// Half a gang costs money, and two halves can wait for each other for ever.
	if held > 0 && held < j.need.AtOnce && !b.changing && !slices.ContainsFunc(j.machines, (*machine).ordering) {
		j.giveBack = true
		l.due(l.now.Add(minRest))
	}
	for _, s := range v.Shortfalls {
		if !j.told[s.Metric] {
			l.tellAbout(j, s.Metric, quotaEvent(j.need.UID, s))
		}
	}
	for _, refusal := range v.refusals {
		l.tell(j, refusal.Event)
	}
	if starting := l.starting(j); len(v.Grants) == 0 || !j.isRetrying(starting) {
		l.block(j, append(starting, v.blockers...))
	}
	return nil
}

func (p *plan) ask(need *poolapi.Need) quota.Ask {
	return quota.Ask{Options: p.options, Places: need.Tasks, AtOnce: need.AtOnce, MaxVMs: p.MaxMachines, OneZone: p.OneZone, SkipQuota: need.Demand.SkipQuota}
}

// ask is what a job lacks.
func (l *loop) ask(j *job) quota.Ask {
	ask, held, zone := j.plan.ask(j.need), l.held(j), ""
	ask.Places, ask.AtOnce = ask.Places-held, max(0, ask.AtOnce-held)
	for _, m := range j.machines {
		if !m.Deleting {
			ask.MaxVMs, zone = ask.MaxVMs-1, m.Zone
		}
	}
	if ask.OneZone && zone != "" {
		ask.Options = slices.Clone(ask.Options)
		for i := range ask.Options {
			ask.Options[i].Zones = []string{zone}
		}
	}
	return ask
}

func (j *job) spot(s quota.Spot) spot {
	return spot{j.plan.options[s.Option].Machine, s.Zone, s.Reserved, max(1, j.need.AtOnce)}
}

func (l *loop) decide(j *job, b *books, ask quota.Ask) *verdict {
	q := question{j.plan.shape, ask.Places, ask.AtOnce, ask.MaxVMs, j.need.AtOnce, ask.SkipQuota}
	shared := len(j.refused)+len(j.machines) == 0
	if v := b.verdicts[q]; v != nil && shared {
		return v
	}
	// What has not been refused goes first. Otherwise two zones that are slow to
	// say no would take turns, and a third never be asked.
	ask.Closed = func(s quota.Spot) bool { return l.closureAt(b.cloud, j, j.spot(s)) != nil }
	v := &verdict{Decision: b.ledger.Decide(ask)}
	if len(v.Grants) == 0 && len(v.Closed) > 0 {
		ask.Closed = func(s quota.Spot) bool {
			closed := l.closureAt(b.cloud, j, j.spot(s))
			return closed != nil && !l.mayProbe(closed)
		}
		v.Decision = b.ledger.Decide(ask)
	}
	for _, s := range v.Closed {
		v.refusals = append(v.refusals, l.closureAt(b.cloud, j, j.spot(s)).refusal)
	}
	v.blockers = append(explain(v.Decision, ask, b.survey.Project, l.held(j) > 0), refusalBlockers(v.refusals)...)
	if ask.SkipQuota && slices.ContainsFunc(v.refusals, func(r *Refusal) bool { return r.Kind == OverQuota }) {
		// The cloud's answer does not say whether it will ever be another.
		ask.SkipQuota, ask.Closed = false, nil
		v.blockers = append(v.blockers, slices.DeleteFunc(explain(b.ledger.Decide(ask), ask, b.survey.Project, l.held(j) > 0), func(b model.Blocker) bool { return b.WaitingHelps })...)
	}
	if shared {
		b.verdicts[q] = v
	}
	return v
}

// isFinal reports whether the cloud has ruled out every way to get a machine for good.
func (v *verdict) isFinal() bool {
	return len(v.refusals) > 0 && len(v.Shortfalls) == 0 &&
		!slices.ContainsFunc(v.refusals, func(r *Refusal) bool { return r.Kind != Invalid })
}

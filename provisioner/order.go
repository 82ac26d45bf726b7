package provisioner

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"github.com/candor-batch/candor/internal/control/quota"
	"github.com/candor-batch/candor/store"
)

// order is machines whose rows are committed, and that the cloud has not answered for.
type order struct {
	job      *job
	cloud    *cloud
	machines []*machine
	gang     int      // as in a spot
	probes   *closure // if it tries a spot that was refused

	sending bool
	refusal *Refusal // the last that it, or its spot, has met
	sendAt  time.Time
	pause   time.Duration
}

// order writes the rows for a verdict's grants.
func (l *loop) order(j *job, b *books, v *verdict) error {
	program, err := l.program()
	if err != nil {
		return err
	}
	for _, grant := range v.Grants {
		offer := j.plan.Offers[grant.Option]
		row := store.Machine{
			Request: uuid.NewString(), Job: j.number, Zone: grant.Zone, Pool: *j.pool, JobName: j.need.Name.String(), Offer: offer.Name,
			Shape: offer.Machine, Places: offer.Places, Image: offer.Image, Group: j.plan.Group, Program: program, Least: 1, Reserved: grant.Reserved,
		}
		if lacking := j.need.AtOnce - l.held(j); lacking > 1 {
			row.Least = min(grant.Count, (lacking+offer.Places-1)/offer.Places)
		}
		for i := range grant.Count {
			row.Name = machineName(j.need.Name.ID, row.Request, i)
			l.save(l.track(row))
			b.ledger.Take(quota.Holder{Kind: quota.HeldByJob, Name: row.JobName}, row.Shape, row.Zone)
		}
		o, s := l.orders[row.Request], j.spot(grant.Spot)
		if o.gang, o.probes = s.gang, l.closureAt(b.cloud, j, s); o.probes != nil {
			o.probes.probing, o.refusal = true, o.probes.refusal
		}
		b.orders++
	}
	clear(b.verdicts)
	b.untidy = b.untidy || j.plan.Group != ""
	for _, key := range v.Unchecked {
		if why := b.survey.whyUnread(key); why != "" {
			l.tellAbout(j, why, fmt.Sprintf("The limit of quota %s is unknown, so the VMs are ordered and the cloud decides. %s", key.Metric, why))
		}
	}
	return nil
}

// machineName leaves room for a disk's suffix within the 63 characters of a name.
func machineName(jobID, request string, index int) string {
	return fmt.Sprintf("%s-%s-%d", strings.TrimRight(jobID[:min(len(jobID), 40)], "-"), request[len(request)-10:], index)
}

func (l *loop) sendOrders() {
	for request, o := range l.orders {
		if o.sending {
			continue
		}
		if o.machines = slices.DeleteFunc(o.machines, func(m *machine) bool { return m.Deleting }); len(o.machines) == 0 {
			l.endOrder(request)
		} else if o.job.need != nil && l.due(o.sendAt) {
			l.send(o)
		}
	}
}

func (l *loop) endOrder(request string) {
	if probed := l.orders[request].probes; probed != nil {
		probed.probing = false
	}
	delete(l.orders, request)
}

func (l *loop) send(o *order) {
	first := o.machines[0]
	sent := Order{
		Job: Job{Need: *o.job.need, Pool: first.Pool}, Request: first.Request, Offer: first.Offer, Zone: first.Zone, Least: min(first.Least, len(o.machines)),
		Agent: Agent{Server: l.options.AdvertiseURL, Token: l.options.Token(first.Request), CACert: l.options.CACert, SHA256: first.Program},
	}
	for _, m := range o.machines {
		sent.Names = append(sent.Names, m.Name)
	}
	o.sending = true
	call(l, first.Pool, func(backend Backend) (made map[string]string, err error) {
		if sent.Spec, err = l.spec(l.ctx, sent.Job.Job); err != nil {
			return nil, err
		}
		return backend.Create(l.ctx, sent)
	}, func(made map[string]string, err error) { l.answered(o, made, refusalOf(err)) })
}

func (l *loop) answered(o *order, made map[string]string, refusal *Refusal) {
	j, first := o.job, o.machines[0]
	o.sending = false
	for _, m := range o.machines {
		m.settled, m.progress = l.now, l.now
	}
	if refusal != nil && refusal.Kind == Unanswered {
		o.refusal, o.pause = refusal, l.backOff(o.pause)
		o.sendAt = l.now.Add(o.pause)
		l.tell(j, refusal.Event)
		return
	}
	l.endOrder(first.Request)
	if len(made) > 0 || o.probes == nil {
		l.hurry(o.cloud)
	}
	for _, m := range o.machines {
		switch m.InstanceID = made[m.Name]; {
		case l.machines[m.Name] != m:
		case m.InstanceID != "":
			l.save(m)
		default:
			// A survey may have seen it before the cloud took it back.
			if o.cloud.survey != nil && m.mayExist() {
				l.condemn(m, requeued)
			} else {
				l.forget(m)
			}
		}
	}
	if len(made) > 0 {
		l.recordKind(j, first.Offer)
	}

	s := spot{first.Shape, first.Zone, first.Reserved, max(1, o.gang)}
	switch {
	case refusal == nil:
		reopen(o.cloud, j, s)
	case refusal.Kind == Forbidden && !slices.ContainsFunc(j.machines, func(m *machine) bool { return !m.Deleting }):
		l.failRefused(j, first.Zone, refusal)
	default:
		l.tell(j, refusal.Event)
		l.closeSpot(o.cloud, j, s, refusal)
	}
}

// recordKind adds a kind of machine to the job's status.
func (l *loop) recordKind(j *job, name string) {
	if j.plan == nil {
		j.kinds = append(j.kinds, name)
		return
	}
	for _, offer := range j.plan.Offers {
		if offer.Name == name {
			status, _ := proto.Marshal(offer.Status) // its strings came from a message that was read
			l.writes = append(l.writes, func(c *store.Changes) { c.AddJobInstance(j.number, name, status) })
		}
	}
}

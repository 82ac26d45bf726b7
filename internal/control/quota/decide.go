package quota

import (
	"cmp"
	"slices"

	"github.com/candor-batch/candor/internal/model"
)

// Option is one kind of VM that would serve a job.
type Option struct {
	Machine Machine
	Slots   int      // how many of the job's tasks one VM holds
	Zones   []string // in order of preference
}

// Ask is a job's request for more VMs.
type Ask struct {
	Options []Option // in order of preference
	Slots   int      // for how many more tasks it could use room
	AtOnce  int      // if there is room for fewer tasks than this, it wants none
	MaxVMs  int
	OneZone bool
	// SkipQuota leaves quotas to the cloud. Reservations still count.
	SkipQuota bool
	// Excluded, if set, rules out targets, such as those that the cloud has lately refused.
	Excluded func(Target) bool
}

// Target is one way to get VMs: one of an Ask's options, in one zone.
type Target struct {
	Option   int // an index of Ask.Options
	Zone     string
	Reserved bool // the VMs go into reservations, and so are in stock
}

// Grant is some VMs that fit. It is Reserved only if all of them are.
type Grant struct {
	Target
	Count int
}

// Decision is the answer to an Ask. If the grants fall short of it, the other fields say why.
type Decision struct {
	Grants     []Grant
	Shortfalls []Shortfall
	Denials    []Denial
	Excluded   []Target
	// Unchecked are the quotas that granted VMs are charged to, but whose limits are unknown.
	Unchecked []Key
}

// Decide says which VMs the cloud would create now. It changes nothing: call
// Take for each one that is ordered.
func (l *Ledger) Decide(ask Ask) Decision {
	var zones []string
	for _, o := range ask.Options {
		for _, zone := range o.Zones {
			if !slices.Contains(zones, zone) {
				zones = append(zones, zone)
			}
		}
	}
	var best *trial
	if ask.OneZone || ask.AtOnce > 1 {
		// A gang's tasks talk to each other, so one zone is tried before several.
		for _, zone := range zones {
			if t := l.try(ask, zone); best == nil || t.compare(best) > 0 {
				best = t
			}
		}
	}
	if best == nil || !ask.OneZone && !best.complete() {
		best = l.try(ask, zones...)
	}
	return best.decision()
}

// trial is a decision in the making. It keeps what it takes apart from the ledger.
type trial struct {
	*Ledger
	Ask
	Decision
	zones []string // those that it may use

	// What it has granted so far.
	slots, vms, reservedVMs int
	outside                 map[Key]int64        // of each quota, outside reservations
	taken                   map[*Reservation]int // VMs in each reservation

	refusedBy map[Key]refusedCharge // the first charge that each quota refused
	refused   []Key                 // the keys of refusedBy, in the order of the checks
}

type refusedCharge struct {
	charge
	option int
}

func (l *Ledger) try(ask Ask, zones ...string) *trial {
	t := &trial{
		Ledger: l, Ask: ask, zones: zones,
		outside: map[Key]int64{}, taken: map[*Reservation]int{}, refusedBy: map[Key]refusedCharge{},
	}
	// Reservations are paid for already, so they come before any of the job's preferences.
	for _, reserved := range []bool{true, false} {
		for i, o := range ask.Options {
			for _, zone := range o.Zones {
				if slices.Contains(zones, zone) && !t.complete() {
					t.fill(Target{i, zone, reserved})
				}
			}
		}
	}
	return t
}

func (t *trial) complete() bool { return t.slots >= t.Slots || t.vms >= t.MaxVMs }

// compare ranks trials by how much of the ask they meet, and then by their use of reservations.
func (t *trial) compare(other *trial) int {
	return cmp.Or(cmp.Compare(min(t.slots, t.Slots), min(other.slots, t.Slots)), cmp.Compare(t.reservedVMs, other.reservedVMs))
}

func (t *trial) fill(target Target) {
	m := t.Options[target.Option].Machine
	if !target.Reserved {
		// A VM that names a reservation runs nowhere else. If that cannot be read, the cloud decides.
		if !isSpecific(m) || !t.seesReservationsFor(m) {
			t.grant(target, nil, t.MaxVMs)
		}
		return
	}
	for _, r := range t.reservations {
		if free := r.Free() - t.taken[r]; free > 0 && !t.complete() && t.matches(r, m, target.Zone) {
			t.grant(target, r, free)
		}
	}
}

// mayBePrepaid reports whether a reservation of this project that could not be read may have
// paid for a machine. A quota that seems to be lacking must then not hold the machine back.
func (l *Ledger) mayBePrepaid(m Machine) bool {
	mayUseOurs := m.Reservation != model.NoReservation && !m.Preemptible && ReservationOwner(m.Reservation) == ""
	return mayUseOurs && !l.seesReservationsFor(m)
}

// grant adds as many VMs as are wanted and fit, up to a number. They go into r, unless that is nil.
func (t *trial) grant(target Target, r *Reservation, most int) {
	o := t.Options[target.Option]
	wanted := min(most, t.MaxVMs-t.vms, ceilDiv(t.Slots-t.slots, o.Slots))
	mayBePrepaid := t.mayBePrepaid(o.Machine)
	charges := slices.DeleteFunc(t.charges(o.Machine, RegionOf(target.Zone)), func(c charge) bool {
		return t.SkipQuota || t.covers(r, c) || mayBePrepaid && c.reservable
	})
	count := wanted
	for _, c := range charges {
		account := t.accounts[c.Key]
		if account == nil {
			continue
		}
		if fit := int(max(0, account.Free()-t.outside[c.Key]) / c.amount); fit < wanted {
			count = min(count, fit)
			if _, seen := t.refusedBy[c.Key]; !seen {
				t.refusedBy[c.Key] = refusedCharge{c, target.Option}
				t.refused = append(t.refused, c.Key)
			}
		}
	}
	if count == 0 {
		return
	}
	if t.Ask.Excluded != nil && t.Ask.Excluded(target) {
		t.Decision.Excluded = append(t.Decision.Excluded, target)
		return
	}

	for _, c := range charges {
		t.outside[c.Key] += int64(count) * c.amount
		if t.accounts[c.Key] == nil && !slices.Contains(t.Unchecked, c.Key) {
			t.Unchecked = append(t.Unchecked, c.Key)
		}
	}
	if r != nil {
		t.taken[r] += count
		t.reservedVMs += count
	}
	t.vms += count
	t.slots += count * o.Slots
	if i := slices.IndexFunc(t.Grants, func(g Grant) bool { return g.Option == target.Option && g.Zone == target.Zone }); i >= 0 {
		t.Grants[i].Count += count
		t.Grants[i].Reserved = target.Reserved
	} else {
		t.Grants = append(t.Grants, Grant{target, count})
	}
}

func (t *trial) decision() Decision {
	if t.complete() {
		return Decision{Grants: t.Grants, Unchecked: t.Unchecked}
	}
	d := t.Decision
	if t.slots < t.AtOnce {
		d.Grants = nil
		d.Unchecked = nil
	}
	for _, key := range t.refused {
		if s, isShort := t.shortfall(t.refusedBy[key], d.Grants != nil); isShort {
			d.Shortfalls = append(d.Shortfalls, s)
		}
	}
	for i, o := range t.Options {
		if isSpecific(o.Machine) && t.seesReservationsFor(o.Machine) {
			if denial, denied := t.denial(i, d.Grants != nil); denied {
				d.Denials = append(d.Denials, denial)
			}
		}
	}
	return d
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

package quota

import (
	"cmp"
	"slices"

	"github.com/candor-batch/candor/internal/model"
)

// Option is one kind of VM that would serve a job.
type Option struct {
	Machine Machine
	Places  int      // tasks on one VM
	Zones   []string // in order of preference
}

// Ask is a job's wish for more VMs.
type Ask struct {
	Options []Option // in order of preference
	Places  int      // that it could use
	AtOnce  int      // places below which it wants none
	MaxVMs  int
	OneZone bool
	// SkipQuota leaves quotas to the cloud. Reservations still count.
	SkipQuota bool
	// Closed, if set, rules out what the cloud has lately refused.
	Closed func(Spot) bool
}

// Spot is a way to get VMs.
type Spot struct {
	Option   int
	Zone     string
	Reserved bool // in free slots of reservations, and so in stock
}

// Grant is some VMs that fit. It is Reserved only if all of them are.
type Grant struct {
	Spot
	Count int
}

// Decision is the answer to an Ask. Where the grants fall short of it, the other
// fields have what the checks refused.
type Decision struct {
	Grants     []Grant
	Shortfalls []Shortfall
	Denials    []Denial
	Closed     []Spot
	// Unchecked are the quotas that granted VMs draw on, but whose limits are unknown.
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

// trial is a decision in the making, laid over the ledger.
type trial struct {
	*Ledger
	Ask
	Decision
	zones                 []string
	places, vms, reserved int
	outside               map[Key]int64
	slots                 map[*Reservation]int
	refusedBy             map[Key]refusedDraw
	refused               []Key // in the order of the checks
}

type refusedDraw struct {
	draw
	option int
}

func (l *Ledger) try(ask Ask, zones ...string) *trial {
	t := &trial{Ledger: l, Ask: ask, zones: zones,
		outside: map[Key]int64{}, slots: map[*Reservation]int{}, refusedBy: map[Key]refusedDraw{}}
	// Reserved slots are paid for already, so they come before any preference.
	for _, reserved := range []bool{true, false} {
		for i, o := range ask.Options {
			for _, zone := range o.Zones {
				if slices.Contains(zones, zone) && !t.complete() {
					t.fill(Spot{i, zone, reserved})
				}
			}
		}
	}
	return t
}

func (t *trial) complete() bool { return t.places >= t.Places || t.vms >= t.MaxVMs }

func (t *trial) compare(other *trial) int {
	return cmp.Or(cmp.Compare(min(t.places, t.Places), min(other.places, t.Places)), cmp.Compare(t.reserved, other.reserved))
}

func (t *trial) fill(spot Spot) {
	m := t.Options[spot.Option].Machine
	if !spot.Reserved {
		if !isSpecific(m) || !t.seesReservationsFor(m) {
			t.grant(spot, nil, t.MaxVMs)
		}
		return
	}
	for _, r := range t.reservations {
		if free := r.Free() - t.slots[r]; free > 0 && !t.complete() && t.matches(r, m, spot.Zone) {
			t.grant(spot, r, free)
		}
	}
}

// grant adds as many VMs as are wanted and fit, up to a number.
func (t *trial) grant(spot Spot, r *Reservation, most int) {
	o := t.Options[spot.Option]
	wanted := min(most, t.MaxVMs-t.vms, ceilDiv(t.Places-t.places, o.Places))
	// A reservation that could not be read may have paid for what seems to be lacking.
	mayBeReserved := !t.seesReservationsFor(o.Machine) && o.Machine.Reservation != model.NoReservation && !o.Machine.Preemptible
	draws := slices.DeleteFunc(t.draws(o.Machine, RegionOf(spot.Zone)), func(d draw) bool {
		return t.SkipQuota || t.covers(r, d) || mayBeReserved && d.reservable && ReservationOwner(o.Machine.Reservation) == ""
	})
	count := wanted
	for _, d := range draws {
		account := t.accounts[d.Key]
		if account == nil {
			continue
		}
		if fit := int(max(0, account.Free()-t.outside[d.Key]) / d.amount); fit < wanted {
			count = min(count, fit)
			if _, seen := t.refusedBy[d.Key]; !seen {
				t.refusedBy[d.Key], t.refused = refusedDraw{d, spot.Option}, append(t.refused, d.Key)
			}
		}
	}
	if count == 0 {
		return
	}
	if t.Ask.Closed != nil && t.Ask.Closed(spot) {
		t.Decision.Closed = append(t.Decision.Closed, spot)
		return
	}

	for _, d := range draws {
		t.outside[d.Key] += int64(count) * d.amount
		if t.accounts[d.Key] == nil && !slices.Contains(t.Unchecked, d.Key) {
			t.Unchecked = append(t.Unchecked, d.Key)
		}
	}
	if r != nil {
		t.slots[r] += count
		t.reserved += count
	}
	t.vms += count
	t.places += count * o.Places
	if i := slices.IndexFunc(t.Grants, func(g Grant) bool { return g.Option == spot.Option && g.Zone == spot.Zone }); i >= 0 {
		t.Grants[i].Count += count
		t.Grants[i].Reserved = spot.Reserved
	} else {
		t.Grants = append(t.Grants, Grant{spot, count})
	}
}

func (t *trial) decision() Decision {
	if t.complete() {
		return Decision{Grants: t.Grants, Unchecked: t.Unchecked}
	}
	d := t.Decision
	if t.places < t.AtOnce {
		d.Grants, d.Unchecked = nil, nil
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

package quota

import (
	"cmp"
	"slices"
)

// Shortfall is a quota that refused VMs. Its numbers are as they stand once the
// decision's grants are taken.
type Shortfall struct {
	Key
	Account
	Option int
	PerVM  int64
	VMs    int // that still need this quota
	// Least is how many of them must fit for the job to start.
	Least int
	// Hopeless says that they would not fit even if every VM were deleted.
	Hopeless bool
	Granted  int64     // what the decision's own grants take
	Holdings []Holding // the rest of the charge, the largest first
	// Near are the reservations that have room and would have spared the quota,
	// but for their misses.
	Near []NearMiss
}

// Holding is one holder's part of a quota.
type Holding struct {
	Holder
	Amount int64
	Idle   int64 // of a reservation's amount
}

// NearMiss is a reservation with what keeps a machine out of it.
type NearMiss struct {
	Reservation
	Misses []Miss
}

// Denial is a job's named reservation refusing VMs.
type Denial struct {
	Option     int
	VMs, Least int // as in a Shortfall
	// Matching are the reservations of that name that the machine matches. They
	// have Free slots left of Size, and the Tenants are in the others.
	Matching   []Reservation
	Size, Free int
	Tenants    []Holder
	Near       []NearMiss // those of that name that it does not match
}

// lacking is how many VMs of an option the job is short of, and must have to start.
func (t *trial) lacking(option int, granted bool) (vms, least int) {
	o := t.Options[option]
	if granted {
		return min(t.MaxVMs-t.vms, ceilDiv(t.Places-t.places, o.Places)), 1
	}
	return min(t.MaxVMs, ceilDiv(t.Places, o.Places)), max(1, ceilDiv(t.AtOnce, o.Places))
}

func (t *trial) shortfall(d refusedDraw, granted bool) (s Shortfall, isShort bool) {
	o := t.Options[d.option]
	s = Shortfall{Key: d.Key, Account: *t.accounts[d.Key], Option: d.option, PerVM: d.amount}
	s.VMs, s.Least = t.lacking(d.option, granted)
	everFit := int(max(0, s.Limit-s.Inside-s.Idle) / d.amount)
	least := s.Least
	for _, r := range t.reservations {
		amount := t.reservedOf(r, d.Key)
		if amount == 0 {
			continue
		}
		s.Holdings = append(s.Holdings, Holding{Holder{HeldByReservation, r.Name}, int64(max(r.Count, r.InUse)) * amount, int64(r.Free()-t.slots[r]) * amount})
		if misses := r.Misses(t.project, o.Machine, o.Zones...); len(misses) == 0 {
			everFit += r.Count
			if !granted {
				s.VMs, s.Least = s.VMs-t.slots[r], s.Least-t.slots[r]
			}
		} else if r.Free() > 0 {
			s.Near = append(s.Near, NearMiss{*r, misses})
		}
	}
	s.Hopeless = everFit < least
	if granted {
		s.Granted = t.outside[d.Key]
		s.Outside += s.Granted
	}
	for holder, amount := range t.holdings[d.Key] {
		s.Holdings = append(s.Holdings, Holding{Holder: holder, Amount: amount})
	}
	slices.SortFunc(s.Holdings, func(a, b Holding) int {
		return cmp.Or(cmp.Compare(b.Amount, a.Amount), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	slices.SortStableFunc(s.Near, func(a, b NearMiss) int { return cmp.Compare(len(a.Misses), len(b.Misses)) })
	// Another kind of VM may have made up for a part of what this quota refused.
	return s, int64(s.VMs)*s.PerVM > s.Free()
}

// reservedOf is what one slot of a reservation holds of a quota.
func (l *Ledger) reservedOf(r *Reservation, key Key) int64 {
	for _, d := range l.draws(r.Machine, RegionOf(r.Zone)) {
		if d.Key == key && l.covers(r, d) {
			return d.amount
		}
	}
	return 0
}

func (t *trial) denial(option int, granted bool) (d Denial, denied bool) {
	o := t.Options[option]
	d.Option = option
	d.VMs, d.Least = t.lacking(option, granted)
	zones := o.Zones
	if t.OneZone {
		zones = t.zones
	}
	for _, r := range t.reservations {
		if !r.IsNamed(o.Machine.Reservation) {
			continue
		}
		if misses := r.Misses(t.project, o.Machine, zones...); len(misses) > 0 {
			d.Near = append(d.Near, NearMiss{*r, misses})
			continue
		}
		d.Matching, d.Tenants = append(d.Matching, *r), append(d.Tenants, t.tenants[r]...)
		d.Size += r.Count
		d.Free += r.Free()
		if granted {
			d.Free -= t.slots[r]
		}
	}
	return d, d.Free < d.VMs
}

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
	VMs    int // how many more VMs need this quota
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
	// Matching are the reservations of that name that the machine matches. Together they hold
	// Size VMs and have room for Free more. The Tenants hold the rest.
	Matching   []Reservation
	Size, Free int
	Tenants    []Holder
	Near       []NearMiss // the reservations of that name that the machine does not match
}

// lacking is how many VMs of an option the job is short of, and must have to start.
func (t *trial) lacking(option int, granted bool) (vms, least int) {
	o := t.Options[option]
	if granted {
		return min(t.MaxVMs-t.vms, ceilDiv(t.Slots-t.slots, o.Slots)), 1
	}
	return min(t.MaxVMs, ceilDiv(t.Slots, o.Slots)), max(1, ceilDiv(t.AtOnce, o.Slots))
}

// shortfall describes a quota that refused a charge. Granted says whether the trial's grants stand.
func (t *trial) shortfall(c refusedCharge, granted bool) (s Shortfall, isShort bool) {
	o := t.Options[c.option]
	s = Shortfall{Key: c.Key, Account: *t.accounts[c.Key], Option: c.option, PerVM: c.amount}
	s.VMs, s.Least = t.lacking(c.option, granted)
	everFit := int(max(0, s.Limit-s.Inside-s.Idle) / c.amount)
	least := s.Least
	for _, r := range t.reservations {
		amount := t.reservedOf(r, c.Key)
		if amount == 0 {
			continue
		}
		s.Holdings = append(s.Holdings, Holding{
			Holder: Holder{HeldByReservation, r.Name},
			Amount: int64(max(r.Count, r.InUse)) * amount,
			Idle:   int64(r.Free()-t.taken[r]) * amount,
		})
		if misses := r.Misses(t.project, o.Machine, o.Zones...); len(misses) == 0 {
			everFit += r.Count
			if !granted {
				s.VMs -= t.taken[r]
				s.Least -= t.taken[r]
			}
		} else if r.Free() > 0 {
			s.Near = append(s.Near, NearMiss{*r, misses})
		}
	}
	s.Hopeless = everFit < least
	if granted {
		s.Granted = t.outside[c.Key]
		s.Outside += s.Granted
	}
	for holder, amount := range t.holdings[c.Key] {
		s.Holdings = append(s.Holdings, Holding{Holder: holder, Amount: amount})
	}
	slices.SortFunc(s.Holdings, func(a, b Holding) int {
		return cmp.Or(cmp.Compare(b.Amount, a.Amount), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	slices.SortStableFunc(s.Near, func(a, b NearMiss) int { return cmp.Compare(len(a.Misses), len(b.Misses)) })
	// Another kind of VM may have made up for a part of what this quota refused.
	return s, int64(s.VMs)*s.PerVM > s.Free()
}

// reservedOf is what a reservation holds of a quota for each of its VMs.
func (l *Ledger) reservedOf(r *Reservation, key Key) int64 {
	for _, c := range l.charges(r.Machine, RegionOf(r.Zone)) {
		if c.Key == key && l.covers(r, c) {
			return c.amount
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
		d.Matching = append(d.Matching, *r)
		d.Tenants = append(d.Tenants, t.tenants[r]...)
		d.Size += r.Count
		d.Free += r.Free()
		if granted {
			d.Free -= t.taken[r]
		}
	}
	return d, d.Free < d.VMs
}

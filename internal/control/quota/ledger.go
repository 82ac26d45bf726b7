package quota

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/candor-batch/candor/internal/model"
)

// Survey is what a cloud project said of itself.
type Survey struct {
	Project string
	// Readings lacks the quotas whose limits could not be read.
	Readings map[Key]Reading
	// Reservations are those of the projects in Listed, which could be read.
	Reservations []Reservation
	Listed       []string
	VMs          []VM // those that hold CPUs: not the stopped ones
}

// Reading is a quota as the cloud reports it. Usage includes reservations, and
// is absent for a family.
type Reading struct{ Limit, Usage int64 }

// VM is a machine that exists.
type VM struct {
	Holder  Holder
	Zone    string
	Machine Machine
	Within  string // the Path of its reservation, if the cloud says
}

// Holder is who has a part of a quota.
type Holder struct {
	Kind HolderKind
	Name string
}

// HolderKind is what sort of thing a Holder is.
type HolderKind string

// The kinds of holder.
const (
	HeldByJob         HolderKind = "job"
	HeldByVM          HolderKind = "VM" // one that Candor did not make
	HeldByReservation HolderKind = "reservation"
)

// Ledger is a cloud project's quotas and reservations, with what has been taken
// since its survey.
type Ledger struct {
	project      string
	listed       []string
	accounts     map[Key]*Account
	holdings     map[Key]map[Holder]int64 // of what is outside reservations
	reservations []*Reservation
	tenants      map[*Reservation][]Holder // one for each VM
}

// NewLedger splits each quota's usage into its parts.
func NewLedger(s Survey) *Ledger {
	l := &Ledger{
		project: s.Project, listed: s.Listed, accounts: map[Key]*Account{},
		holdings: map[Key]map[Holder]int64{}, tenants: map[*Reservation][]Holder{},
	}
	for key, reading := range s.Readings {
		l.accounts[key] = &Account{Limit: reading.Limit}
	}
	for _, r := range s.Reservations {
		l.reservations = append(l.reservations, &r)
		for _, d := range l.draws(r.Machine, RegionOf(r.Zone)) {
			if account := l.accounts[d.Key]; account != nil && l.covers(&r, d) {
				account.Reserve(int64(r.Count)*d.amount, int64(r.InUse)*d.amount)
			}
		}
	}
	// The VMs that the cloud has placed go first, so that no guess takes their slots.
	vms := slices.Clone(s.VMs)
	slices.SortStableFunc(vms, func(a, b VM) int { return cmp.Compare(b.Within, a.Within) })
	for _, vm := range vms {
		r := l.homeOf(vm)
		if r != nil {
			l.tenants[r] = append(l.tenants[r], vm.Holder)
		}
		for _, d := range l.draws(vm.Machine, RegionOf(vm.Zone)) {
			if !l.covers(r, d) {
				l.chargeOutside(vm.Holder, d)
			}
		}
	}
	for key, account := range l.accounts {
		if !key.IsFamily() {
			account.Outside = s.Readings[key].Usage - account.Inside - account.Idle
		}
	}
	return l
}

// homeOf finds the reservation that a VM is in. Where the cloud does not say, a
// matching one that has a tenant unaccounted for is the answer.
func (l *Ledger) homeOf(vm VM) *Reservation {
	for _, r := range l.reservations {
		if vm.Within == r.Path() || vm.Within == "" && len(l.tenants[r]) < r.InUse && l.matches(r, vm.Machine, vm.Zone) {
			return r
		}
	}
	return nil
}

func (l *Ledger) matches(r *Reservation, m Machine, zones ...string) bool {
	return r.Machine.Type == m.Type && len(r.Misses(l.project, m, zones...)) == 0
}

// covers reports whether a reservation has paid for a draw. One that another
// project shares with this one is charged there, and its VMs here.
func (l *Ledger) covers(r *Reservation, d draw) bool {
	return r != nil && d.reservable && r.Project == l.project
}

func (l *Ledger) chargeOutside(holder Holder, d draw) {
	if account := l.accounts[d.Key]; account != nil {
		account.Outside += d.amount
	}
	if l.holdings[d.Key] == nil {
		l.holdings[d.Key] = map[Holder]int64{}
	}
	l.holdings[d.Key][holder] += d.amount
}

// Take charges one VM that the survey does not show yet.
func (l *Ledger) Take(holder Holder, m Machine, zone string) {
	var home *Reservation
	if i := slices.IndexFunc(l.reservations, func(r *Reservation) bool { return r.Free() > 0 && l.matches(r, m, zone) }); i >= 0 {
		home = l.reservations[i]
		home.InUse++
		l.tenants[home] = append(l.tenants[home], holder)
	}
	for _, d := range l.draws(m, RegionOf(zone)) {
		if !l.covers(home, d) {
			l.chargeOutside(holder, d)
		} else if account := l.accounts[d.Key]; account != nil {
			account.Idle -= d.amount
			account.Inside += d.amount
		}
	}
}

// Accounts yields the quotas whose limits are known, by region and metric.
func (l *Ledger) Accounts() iter.Seq2[Key, Account] {
	return func(yield func(Key, Account) bool) {
		for _, key := range slices.SortedFunc(maps.Keys(l.accounts), CompareKeys) {
			if !yield(key, *l.accounts[key]) {
				return
			}
		}
	}
}

// CompareKeys orders quotas by region, then metric.
func CompareKeys(a, b Key) int {
	return cmp.Or(cmp.Compare(a.Region, b.Region), cmp.Compare(a.Metric, b.Metric))
}

// Unread is the use of the families that VMs or reservations hold, and whose
// limits are not known.
func (l *Ledger) Unread() map[Key]Account {
	unread := map[Key]Account{}
	for key, holders := range l.holdings {
		if key.IsFamily() && l.accounts[key] == nil {
			account := unread[key]
			for _, amount := range holders {
				account.Outside += amount
			}
			unread[key] = account
		}
	}
	for _, r := range l.reservations {
		for _, d := range l.draws(r.Machine, RegionOf(r.Zone)) {
			if d.IsFamily() && l.accounts[d.Key] == nil && l.covers(r, d) {
				account := unread[d.Key]
				account.Reserve(int64(r.Count)*d.amount, int64(r.InUse)*d.amount)
				unread[d.Key] = account
			}
		}
	}
	return unread
}

// Reservations yields each reservation with the holders of its known VMs.
func (l *Ledger) Reservations() iter.Seq2[Reservation, []Holder] {
	return func(yield func(Reservation, []Holder) bool) {
		for _, r := range l.reservations {
			if !yield(*r, l.tenants[r]) {
				return
			}
		}
	}
}

// isSpecific reports whether a machine must go into the reservation that it names.
func isSpecific(m Machine) bool {
	return m.Reservation != "" && m.Reservation != model.NoReservation
}

// seesReservationsFor reports whether the reservations that a machine could go
// into have been read.
func (l *Ledger) seesReservationsFor(m Machine) bool {
	return slices.Contains(l.listed, cmp.Or(ReservationOwner(m.Reservation), l.project))
}

// Package quota is the arithmetic of quotas and reservations, for own nodes and
// for the cloud alike. It is pure, and internal to Candor.
package quota

// Account is the limit and the use of one metric, in one project and location.
type Account struct {
	Limit   int64
	Outside int64 // in use outside reservations
	Inside  int64 // in use within reservations
	Idle    int64 // reserved, but not in use
}

// Reserve counts a reservation. It is charged in full, used or not.
func (a *Account) Reserve(reserved, used int64) {
	a.Inside += used
	a.Idle += max(reserved-used, 0)
}

// InUse is what machines or tasks hold.
func (a *Account) InUse() int64 { return a.Outside + a.Inside }

// Charged is what counts against the limit.
func (a *Account) Charged() int64 { return a.InUse() + a.Idle }

// Free is what may still be taken outside reservations; it is negative once a
// limit has been lowered or skipped. Taking a reservation's idle part moves an
// amount from Idle to Inside, and so needs none of it.
func (a *Account) Free() int64 { return a.Limit - a.Charged() }

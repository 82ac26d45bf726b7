package lease

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestTheClockStandsFromALapseUntilTheNextGrant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := New()
		start := time.Now()
		l.Grant(start.Add(time.Second))
		if !l.Extend(start.Add(3 * time.Second)) {
			t.Error("a lease that holds was not extended")
		}
		time.AfterFunc(time.Minute, func() {
			if l.Extend(start.Add(time.Hour)) || l.Now() != 3*time.Second {
				t.Errorf("after the lapse the clock reads %v, with %v left", l.Now(), l.Left())
			}
			l.Grant(start.Add(time.Hour))
		})
		if err := l.SleepUntil(t.Context(), 5*time.Second); err != nil || time.Since(start) != time.Minute+2*time.Second {
			t.Errorf("woke after %v (%v)", time.Since(start), err)
		}
	})
}

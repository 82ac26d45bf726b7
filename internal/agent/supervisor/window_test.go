package supervisor

import (
	"testing"
	"time"
)

func TestTheWindowFollowsTheDelayOfAcknowledgements(t *testing.T) {
	var w window
	roundTrips := func(delay time.Duration) {
		for range 20 {
			bytes := w.Room()
			w.Sent(bytes)
			if w.Room() != 0 {
				t.Fatalf("a full window has room for %d bytes", w.Room())
			}
			w.Acked(bytes, delay)
		}
	}
	roundTrips(100 * time.Millisecond)
	if w.Room() != maxWindow {
		t.Errorf("a distant but idle link has room for %d bytes", w.Room())
	}
	for range maxBulkFrames {
		w.Sent(1)
	}
	if w.Room() != 0 {
		t.Error("bulk output may take the frames that are left for heartbeats")
	}
	for range maxBulkFrames {
		w.Acked(1, 100*time.Millisecond)
	}
	roundTrips(time.Second)
	if w.Room() != minWindow {
		t.Errorf("a congested link has room for %d bytes", w.Room())
	}
}

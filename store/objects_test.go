package store

import "testing"

func TestBusyBucketsLeaveTheRestItsConnections(t *testing.T) {
	h := newHistory(t)
	for i := range BucketConnections {
		lock, err := h.LockBucket(t.Context(), string(rune('a'+i)))
		if err != nil {
			t.Fatal(err)
		}
		defer lock.Release(t.Context())
	}
	if err := h.pool.Ping(t.Context()); err != nil {
		t.Error(err)
	}
}

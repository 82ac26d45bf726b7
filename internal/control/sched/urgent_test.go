package sched_test

import (
	"fmt"
	"testing"
	"time"
)

func TestReviewsAreUrgentOnlyUntilEachClassHasSeenTheNewClusterFile(t *testing.T) {
	w := newWorld(t, config{}, node("x", 1))
	w.start(job("filler", 1))
	for i := range 200 {
		w.submit(job(fmt.Sprint("j", i), 1, memory(int64(1+i))))
	}
	w.ReviewAll(w.now)
	equal(t, "urgent at first", w.ReviewUrgent(), true)
	for i := range 30 {
		w.now = w.now.Add(time.Millisecond)
		w.submit(job(fmt.Sprint("later", i), 1)) // This keeps all classes stale.
		w.Review(w.now, 0)
	}
	equal(t, "urgent in the end", w.ReviewUrgent(), false)
}

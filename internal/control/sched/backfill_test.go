package sched_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/sched"
)

// staggered has three nodes of 8 CPUs, which have 3 free now and are empty after one, two and three hours.
func staggered(t *testing.T) *world {
	w := newWorld(t, config{}, node("x", 8), node("y", 8), node("z", 8))
	w.start(job("r1", 5, lasts(time.Hour)), job("r2", 5, lasts(2*time.Hour)), job("r3", 5, lasts(3*time.Hour)))
	return w
}

func TestBackfillDelaysNoneOfTheFirstJobsInLine(t *testing.T) {
	halfHour, day := lasts(30*time.Minute), lasts(24*time.Hour)
	for name, c := range map[string]struct {
		waiting jobs
		want    string
		last    time.Duration // when the last of the waiting jobs starts its next task
	}{
		"a gang is second":      {jobs{job("first", 8, halfHour), job("big", 8, gang(3), halfHour)}, "short@x", 3 * time.Hour},
		"all three are alike":   {jobs{job("a", 8, day), job("b", 8, day), job("c", 8, day)}, "short@x", 3 * time.Hour},
		"they are an array":     {jobs{job("array", 8, tasks(3), day)}, "short@x", time.Hour},
		"they need only a node": {jobs{job("a", 8, halfHour), job("b", 8, halfHour)}, "late@y short@x", 90 * time.Minute},
	} {
		w := staggered(t)
		w.start(c.waiting...)
		equal(t, name, w.start(job("late", 3, lasts(48*time.Hour)), job("short", 3, lasts(time.Minute))), c.want)
		equal(t, name+", the last start", w.startOf(c.waiting[len(c.waiting)-1]).Sub(epoch), c.last)
	}
}

func TestAJobThatIsHeldBackIsToldByWhenItWouldHaveToEnd(t *testing.T) {
	w := staggered(t)
	late := job("late", 3, lasts(48*time.Hour), onlyOn("x"))
	w.start(job("big", 8, gang(3), lasts(time.Hour)), job("second", 8, lasts(time.Hour)), late)
	behind := find(w.Explain(late, w.now).Blockers, isPriority).Detail.(sched.Behind)
	equal(t, "the times", []time.Duration{behind.Until.Sub(epoch), behind.GapEnd.Sub(epoch)}, []time.Duration{3 * time.Hour, time.Hour})
}

func TestATaskThatFilledAGapOverrunsItWithALongerLimit(t *testing.T) {
	w := newWorld(t, config{}, node("x", 4))
	first, big, short := job("first", 2, lasts(time.Hour)), job("big", 4), job("short", 1, lasts(time.Minute))
	w.start(first, big, short)
	delaysBig := func(j *sched.Job, limit time.Duration) bool { return w.Overruns(j, limit).Waiting == big }
	equal(t, "delays", []bool{delaysBig(short, time.Hour), delaysBig(short, 2*time.Hour), delaysBig(first, 2*time.Hour)}, []bool{false, true, false})
}

func TestYoungerJobsDoNotDelayAnOlderOne(t *testing.T) {
	const count = 12
	const endingTogether = 103 // In this cluster it matters that a gang frees several nodes at once.
	var waits int
	for seed := endingTogether; seed < endingTogether+*scenes; seed++ {
		amongAll := startsOfOldest(t, seed, count)
		for i := range count {
			alone := startsOfOldest(t, seed, i+1)[i]
			if alone.After(epoch) {
				waits++
			}
			if amongAll[i].After(alone) {
				t.Errorf("seed %d: job %d starts %v later", seed, i, amongAll[i].Sub(alone))
			}
		}
	}
	if waits == 0 {
		t.Error("no job has had to wait")
	}
}

// startsOfOldest submits the first of a seed's jobs, which only age orders, and says when each starts.
func startsOfOldest(t *testing.T, seed, count int) (starts []time.Time) {
	s := newSimulation(t, seed, nil)
	s.configure(func(c *config) { *c = limited(nil) })
	for i := range count {
		size := pick(s.dice, 1, 1, 2, 3)
		s.start(job(fmt.Sprint("j", i), pick[int64](s.dice, 1, 2, 4, 8), gang(size), lasts(time.Duration(600+s.IntN(7000))*time.Second)))
	}
	all := slices.Clone(s.jobs)
	began := map[*sched.Job]time.Time{}
	for ; len(s.running) > 0; s.passTime(s.nextEvent()) {
		for _, r := range s.running {
			began[r.Job] = r.began
		}
	}
	for _, j := range all {
		starts = append(starts, began[j])
	}
	return starts
}

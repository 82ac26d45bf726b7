package sched_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

// window is a reservation of project q between two times after the epoch. An end of 0 is none.
func window(name, nodes string, start, end time.Duration) model.Reservation {
	r := model.Reservation{Name: name, Project: "q", Location: "local", Nodes: nodes, StartTime: epoch.Add(start)}
	if end != 0 {
		r.EndTime = epoch.Add(end)
	}
	return r
}

func maintenance(nodes string, start, end time.Duration) model.Reservation {
	r := window("patching", nodes, start, end)
	r.Maintenance = true
	return r
}

func TestWindows(t *testing.T) {
	const hour = time.Hour
	patching, theirs := maintenance("x", hour, 2*hour), window("r", "x", hour, 2*hour)
	type windows = []model.Reservation
	for name, c := range map[string]struct {
		windows windows
		job     *sched.Job
		want    string // It is empty if the job starts at once.
	}{
		"it ends in time":             {windows{patching}, job("j", 1, lasts(59*time.Minute)), ""},
		"its grace period counts":     {windows{patching}, job("j", 1, lasts(59*time.Minute), grace(2*time.Minute)), "MAINTENANCE; in 2h0m0s"},
		"so does the default one":     {windows{patching}, job("j", 1, lasts(hour)), "MAINTENANCE; in 2h0m0s"},
		"it has no time limit":        {windows{patching}, job("j", 1), "MAINTENANCE; in 2h0m0s"},
		"maintenance has no end":      {windows{maintenance("x", -hour, 0)}, job("j", 1, lasts(hour)), "MAINTENANCE!"},
		"the window is over":          {windows{maintenance("x", -2*hour, -hour)}, job("j", 1), ""},
		"another project's is ahead":  {windows{theirs}, job("j", 1), "RESERVATION_UNAVAILABLE; in 2h0m0s"},
		"its own project's is ahead":  {windows{theirs}, job("j", 1, project("q")), ""},
		"it names one that is ahead":  {windows{theirs}, job("j", 1, project("q"), reserves("r")), "RESERVATION_UNAVAILABLE; in 1h0m0s"},
		"it names one that has ended": {windows{window("r", "x", -2*hour, -hour)}, job("j", 1, project("q"), reserves("r")), "RESERVATION_UNAVAILABLE!"},
		"maintenance within its reservation": {
			windows{window("r", "x", -hour, 0), patching}, job("j", 1, project("q"), reserves("r")), "MAINTENANCE; in 2h0m0s",
		},
		"maintenance for all of its reservation": {
			windows{theirs, patching}, job("j", 1, project("q"), reserves("r")), "RESERVATION_UNAVAILABLE!, MAINTENANCE!",
		},
		"it fits between two": {windows{maintenance("x", -hour, hour), window("r", "x", 3*hour, 4*hour)}, job("j", 1, lasts(hour)), "MAINTENANCE; in 1h0m0s"},
	} {
		w := newWorld(t, config{Reservations: c.windows}, node("x", 4))
		w.start(c.job)
		equal(t, name, outlook(w.Explain(c.job, w.now)), c.want)
		w.ForgoReplays()
		equal(t, name+", projected", outlook(w.Explain(c.job, w.now)), c.want)
	}
}

func TestATimedReservationIsChargedOnlyWhileItHolds(t *testing.T) {
	r := window("r", "x", time.Hour, 2*time.Hour)
	r.Project = "p"
	w := newWorld(t, config{Quotas: cpuQuota(8), Reservations: []model.Reservation{r}}, node("x", 4))
	var idle []float64
	for range 3 {
		idle = append(idle, w.Quotas()[0].ReservedIdle)
		w.passTime(w.now.Add(time.Hour))
	}
	equal(t, "reserved but idle", idle, []float64{0, 4, 0})
}

func TestALongerLimitOverrunsAWindow(t *testing.T) {
	w := newWorld(t, config{Reservations: []model.Reservation{maintenance("x", time.Hour, 2*time.Hour)}}, node("x", 4))
	j := job("j", 1, lasts(time.Minute))
	w.start(j)
	equal(t, "overruns", []string{w.Overruns(j, 30*time.Minute).Reservation, w.Overruns(j, time.Hour).Reservation}, []string{"", "patching"})
}

// withWindows gives a cluster's reservation a start and an end, and adds maintenance that may overlap it.
func (d dice) withWindows(c config, nodes int) config {
	minutes := func(most int) time.Duration { return time.Duration(1+d.IntN(most)) * time.Minute }
	for i := range c.Reservations {
		c.Reservations[i].StartTime = epoch.Add(minutes(60) - 20*time.Minute)
		c.Reservations[i].EndTime = c.Reservations[i].StartTime.Add(minutes(180))
	}
	start := minutes(90)
	c.Reservations = append(c.Reservations, maintenance(fmt.Sprintf("n%d,n%d", d.IntN(nodes), d.IntN(nodes)), start, start+minutes(60)))
	return c
}

func holdsAt(r model.Reservation, at time.Time) bool {
	return !r.StartTime.After(at) && (r.EndTime.IsZero() || r.EndTime.After(at))
}

// runsIntoAWindow reports whether a task that starts now would be on a node while that is kept from its job.
func (b oracle) runsIntoAWindow(j *sched.Job, n *sched.Node) bool {
	limit := b.TimeLimit(j)
	end := b.now.Add(limit + model.GracePeriod(j.Demand.GracePeriod, ""))
	return slices.ContainsFunc(b.config.Reservations, func(r model.Reservation) bool {
		overlaps := holdsAt(r, b.now) || r.StartTime.After(b.now) && (limit == 0 || r.StartTime.Before(end))
		return overlaps && listed(r.Nodes, n.Name) && (r.Maintenance || !admits(&r, j))
	})
}

// nextEdge is the next time at which a reservation begins or ends, or zero.
func (w *world) nextEdge() (next time.Time) {
	for _, r := range w.config.Reservations {
		for _, edge := range []time.Time{r.StartTime, r.EndTime} {
			if edge.After(w.now) && (next.IsZero() || edge.Before(next)) {
				next = edge
			}
		}
	}
	return next
}

// couldRunAloneSomeTime is couldRunAlone, now or at any edge to come.
func (s *simulation) couldRunAloneSomeTime(j *sched.Job) bool {
	defer func(now time.Time) { s.now = now }(s.now)
	for ; !s.now.IsZero(); s.now = s.nextEdge() {
		if s.couldRunAlone(j) {
			return true
		}
	}
	return false
}

func TestSimulationWithWindows(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.hasWindows = true
		s.configure(func(c *config) { *c = s.withWindows(*c, len(s.nodes)) })
		for range 30 {
			s.happen()
			s.schedule()
			s.checkExplanations()
			if s.chance(15) {
				s.followARemedy()
			}
		}
		s.drain()
	}, "a window", "a remedy")
}

func TestTheEstimateIsMetWithWindows(t *testing.T) {
	checkEstimates(t, extras{hasWindows: true})
}

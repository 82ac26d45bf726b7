package sched_test

import (
	"slices"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

func twoQueues(t *testing.T) *world {
	return newWorld(t, queues(model.Queue{Name: "a", Nodes: "x", Preemption: true}, model.Queue{Name: "b", Nodes: "y"}), node("x", 1), node("y", 1))
}

func TestAJobStartsInTheQueueThatHasRoomFirstAndStaysThere(t *testing.T) {
	w := twoQueues(t)
	j := job("j", 1, tasks(2), queue("a"), orIn("b"))
	w.start(job("inA", 1, queue("a"), lasts(time.Hour)), job("inB", 1, queue("b"), lasts(time.Minute)), j)
	found := w.Explain(j, w.now)
	equal(t, "the wait", found.Queue+": "+outlook(found), "b: INSUFFICIENT_RESOURCES cpuMilli 0/1000; in 1m0s")
	equal(t, "its first task", w.finish("inB"), "j@y")
	equal(t, "its queues", append(j.Demand.OtherQueues, j.Demand.Queue), []string{"b"})
	equal(t, "once the other queue has room", w.finish("inA"), "")
}

func TestAJobTakesItsTurnInEachOfItsQueues(t *testing.T) {
	w := twoQueues(t)
	w.start(job("inA", 1, queue("a")), job("inB", 1, queue("b")), job("older", 1, queue("b")), job("j", 1, queue("a"), orIn("b")))
	equal(t, "the starts", []string{w.finish("inB"), w.finish("older")}, []string{"older@y", "j@y"})
}

func TestAJobPreemptsNothingIfAnotherQueueHasRoom(t *testing.T) {
	w := twoQueues(t)
	w.configure(func(c *config) { c.Queues[0].Weight = 1000 })
	equal(t, "the starts", w.start(job("low", 1, queue("a")), job("j", 1, queue("a"), orIn("b"), priority(9))), "low@x j@y")
}

// inAnyQueue reports whether a test holds for a job in one of its queues.
func inAnyQueue(j *sched.Job, holds func(*sched.Job) bool) bool {
	return slices.ContainsFunc(append([]string{j.Demand.Queue}, j.Demand.OtherQueues...), func(queue string) bool {
		variant := *j
		variant.Demand.Queue = queue
		return holds(&variant)
	})
}

func TestSimulationWithOtherQueues(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.hasChoices = true
		for range 30 {
			s.happen()
			s.scheduleChoices()
			s.review()
			for _, j := range s.jobs {
				if len(j.Demand.OtherQueues) > 0 && s.oracle().asks(j) > 0 {
					s.checkWaitInAllQueues(j)
				}
			}
		}
	}, "a move", "a wait")
}

// scheduleChoices holds each start to the rules of the queue that its job has ended up in.
func (s *simulation) scheduleChoices() {
	for again := true; again; {
		b := s.oracle()
		plan := s.Decide(s.now)
		s.apply(plan)
		s.seen["a move"] += len(plan.Moves)
		for _, t := range plan.Starts {
			if t.Job.Demand.Pool != "" {
				continue
			}
			if len(t.Job.Demand.OtherQueues) > 0 || !b.accepts(t.Job, t.Node) && !skipsAQuota(plan) {
				s.fail(t.Job, "may not start on %s", t.Node.Name)
			}
			b = b.with(t.Job, t.Node)
		}
		again = plan.Again
	}
}

func (s *simulation) checkWaitInAllQueues(j *sched.Job) {
	s.seen["a wait"]++
	found := s.Explain(j, s.now).Blockers
	fits := inAnyQueue(j, func(variant *sched.Job) bool { return s.oracle().fits(variant, s.oracle().asks(variant)) })
	switch {
	case len(found) == 0, len(s.recorded[j]) == 0, fits && find(found, isPriority) == nil:
		s.fail(j, "waits with the blockers %q", outline(found))
	case waitingHelps(found) != inAnyQueue(j, s.couldRunAlone):
		s.fail(j, "is told wrongly whether waiting helps, by %s", outline(found))
	}
}

func TestTheEstimateIsMetWithOtherQueues(t *testing.T) {
	checkEstimates(t, extras{hasChoices: true})
}

package state_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/store/record"
)

// Each case brings a node's tasks into some state. Its agent then goes away for a while, and comes
// back with all of them, under the same Hello.Process or another.
func TestAnAgentComesBackWithItsTasks(t *testing.T) {
	type steps struct{ whileAway, onceBack func() }
	for name, begin := range map[string]func(*testing.T, *world, *agent) steps{
		"a running task goes on": func(t *testing.T, w *world, _ *agent) steps {
			job := w.submit(model.Demand{JobToken: true})
			w.start(job, 0)
			assigned := w.db.history(job, 0)[0].AssignTime
			return steps{onceBack: func() {
				// A job's token holds while its attempt is under way and has this time.
				equal(t, "the attempts", w.attempts(job, 0), []string{"0 RUNNING"})
				equal(t, "the time of the assignment", w.db.history(job, 0)[0].AssignTime, assigned)
				w.run(job, 0, exit(3))
				equal(t, "the attempts at the end", w.attempts(job, 0), []string{"0 FAILED EXIT_CODE"})
			}}
		},
		"a task whose start was not reported is not run twice": func(t *testing.T, w *world, _ *agent) steps {
			job := w.submit(model.Demand{})
			return steps{onceBack: func() {
				w.run(job, 0, exit(0))
				equal(t, "the attempts", w.attempts(job, 0), []string{"0 SUCCEEDED"})
			}}
		},
		"a cancellation reaches the task": func(t *testing.T, w *world, a *agent) steps {
			job := w.submit(model.Demand{})
			w.start(job, 0)
			return steps{
				whileAway: func() { w.operate(record.VerbCancel, job) },
				onceBack: func() {
					w.obeyStops(a)
					equal(t, "the job", w.job(job).State, model.JobCancelled)
				},
			}
		},
		"a barrier that has opened lets the task through": func(t *testing.T, w *world, a *agent) steps {
			w.node("n2", 2)
			job := w.submit(model.Demand{TaskCount: 2, Gang: 2, Barriers: true, TasksPerNode: 1})
			waiting := a.attempts()[0]
			w.report(a, agentproto.Report{Attempt: waiting, Barrier: new(1)})
			other, last := w.holder(job, 1-waiting.Task)
			return steps{
				whileAway: func() { w.report(other, agentproto.Report{Attempt: last, Barrier: new(1)}) },
				onceBack: func() {
					equal(t, "the releases", a.releases, []agentproto.Release{{Attempt: waiting, Through: 1}})
					equal(t, "the stops of the rest of the gang", len(other.stops), 0)
				},
			}
		},
		"prefetched tasks run once each": func(t *testing.T, w *world, a *agent) steps {
			const tasks = 60
			job := w.submit(model.Demand{TaskCount: tasks})
			for task := range 16 {
				w.run(job, task, exit(0))
			}
			isPrefetched := func(a record.Attempt) bool { return a.Prefetched }
			equal(t, "whether tasks are prefetched", slices.ContainsFunc(w.db.latest(job, model.TaskAssigned), isPrefetched), true)
			return steps{onceBack: func() {
				for task := 16; task < tasks; task++ {
					w.run(job, task, exit(0))
					equal(t, "the attempts", w.attempts(job, task), []string{"0 SUCCEEDED"})
				}
				equal(t, "the attempts that are left", a.attempts(), nil)
			}}
		},
	} {
		for newProcesses := range 2 {
			t.Run(fmt.Sprint(name, ", process +", newProcesses), func(t *testing.T) {
				w := newWorld(t)
				a := w.node("n1", 2)
				then := begin(t, w, a)
				w.disconnect(a)
				w.wait(lease - 2*time.Second)
				if then.whileAway != nil {
					then.whileAway()
				}
				a.process += newProcesses
				w.connect(a)
				equal(t, "the node", w.nodeState("n1"), model.NodeReady)
				then.onceBack()
				equal(t, "the notices of lost output", len(w.db.logs), 0)
			})
		}
	}
}

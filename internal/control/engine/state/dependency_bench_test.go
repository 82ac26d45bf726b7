package state_test

import (
	"testing"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// BenchmarkTheEndOfATask runs an array of 100,000 tasks, with or without a held one that waits for it task by task.
func BenchmarkTheEndOfATask(b *testing.B) {
	const tasks = 100_000
	for name, pairing := range map[string]*model.Pairing{"whole": nil, "eachTask": {Own: "0-99999", Other: "0-99999", Size: 1}} {
		b.Run(name, func(b *testing.B) {
			w := newWorld(&testing.T{})
			a := w.node("n1", 1)
			w.submit(model.Demand{TaskCount: tasks, Parallelism: 1})
			d := afterOne(model.Dependency{State: "SUCCEEDED", Pairing: pairing})
			d.TaskCount = tasks
			d.Hold = true
			w.submit(d)
			for task := 0; b.Loop(); task++ {
				ended := agentproto.Report{Attempt: model.AttemptID{Job: 1, Task: task}, Ended: &model.Outcome{}}
				_ = w.machine.Apply(w.now, state.Report{Node: a.name, Session: a.session, Frame: &agentproto.FromAgent{Reports: []agentproto.Report{ended}}})
				w.machine.Schedule(w.now)
				w.machine.EndTurn()
			}
		})
	}
}

package state_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
	"github.com/candor-batch/candor/store/record"
)

// BenchmarkReviews makes one change among 10,000 jobs of 20 shapes that wait for 200 nodes, and
// reviews until nothing is left to do. The change is to one job, or closes or opens the queue.
func BenchmarkReviews(b *testing.B) {
	for _, c := range []struct {
		change    string
		heldOneIn int
	}{{"job", 10_000}, {"job", 2}, {"queue", 10_000}, {"queue", 2}} {
		b.Run(fmt.Sprintf("%s/held=%d", c.change, 10_000/c.heldOneIn), func(b *testing.B) {
			now := epoch
			config := newDatabase().config
			snapshot := state.Snapshot{Config: config}
			for i := range 200 {
				node := record.Node{Name: fmt.Sprint("n", i), State: model.NodeReady, Info: model.NodeInfo{CPUMilli: 32_000, MemoryMiB: 1 << 20}}
				snapshot.Nodes = append(snapshot.Nodes, node)
			}
			m := state.New(now, 1000*time.Hour, snapshot)
			for i := range int64(10_200) {
				demand := model.Demand{TaskCount: 1, Parallelism: 1, Queue: model.DefaultQueue, PerTask: model.Resources{CPUMilli: 32_000, MemoryMiB: 1 + i/2%20}}
				submission := store.Submission{Number: i + 1, Name: model.JobName{ID: fmt.Sprint("job", i)}, CreateTime: now, Demand: demand}
				job := submission.Job()
				job.Held = i >= 200 && i%int64(c.heldOneIn) == 0
				_ = m.Apply(now, state.Admit{Job: job})
			}
			var writes int
			settle := func() {
				for m.NeedsPass() || m.ReviewDue() {
					m.Schedule(now)
					m.Review(now)
					writes += len(m.EndTurn().Changes.Jobs)
				}
				now = now.Add(time.Minute)
			}
			settle()
			writes = 0
			for i := 0; b.Loop(); i++ {
				var change state.Input = state.Hold{Job: 5002, Held: i%2 == 0}
				if c.change == "queue" {
					config.Queues = []model.Queue{{Name: model.DefaultQueue, Weight: 1, State: []model.QueueState{model.QueueDown, model.QueueUp}[i%2]}}
					change = state.Configure{Config: config}
				}
				if err := m.Apply(now, change); err != nil {
					b.Fatal(err)
				}
				settle()
			}
			b.ReportMetric(float64(writes)/float64(b.N), "writes/op")
		})
	}
}

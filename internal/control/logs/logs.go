// Package logs stores what tasks print and measure, outside the engine's transaction.
package logs

import (
	"context"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/store"
)

// Options are what a Service works with.
type Options struct {
	Store *store.Store
	// Notify wakes those who follow a job's log.
	Notify func(job int64)
}

// Service takes in the output of all nodes.
type Service struct {
	Options
}

// Take stores the output in a node's frame, and leaves only the reports that the engine needs.
func (s *Service) Take(ctx context.Context, node string, frame *agentproto.FromAgent) error {
	var changes store.Changes
	logged := map[int64]bool{}
	var rest []agentproto.Report
	for _, r := range frame.Reports {
		switch {
		case r.Log != nil:
			changes.AddLog(node, r.Attempt, r.Seq, r.Log)
			logged[r.Attempt.Job] = true
		case r.Event != nil:
			changes.AddTaskEvent(node, store.TaskEvent{Attempt: r.Attempt, Seq: r.Seq, Event: *r.Event})
		case r.Step != nil:
			changes.SaveStep(node, r.Attempt, r.Seq, r.Step)
		case r.Samples != nil:
			changes.SaveSamples(node, r.Attempt, r.Seq, r.Samples)
		default:
			rest = append(rest, r)
		}
	}
	if frame.Hello != nil {
		// Each notice takes the place of the last chunk that the agent has seen acknowledged.
		// It is stored only if that chunk is missing, as after a restore.
		for _, mark := range frame.Hello.Logged {
			changes.AddLog(node, mark.Attempt, mark.Seq, model.NewNotice("output is missing here: the database was restored to a moment before it was written"))
			logged[mark.Attempt.Job] = true
		}
	}
	frame.Reports = rest
	if changes.Empty() {
		return nil
	}
	if err := s.Store.Write(ctx, &changes); err != nil {
		return err
	}
	for job := range logged {
		s.Notify(job)
	}
	return nil
}

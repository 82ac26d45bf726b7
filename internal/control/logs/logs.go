// Package logs stores what tasks print and measure, outside the engine's transaction and
// within the limits on its size. It is internal to Candor.
//
// An agent's connection hands each frame to Take before the engine sees it, so a log is
// complete when its task's end shows. It acknowledges the frame only once TryConfirm has succeeded.
package logs

import (
	"context"
	"log/slog"
	"slices"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/store"
)

// Options are what a Service works with.
type Options struct {
	Store *store.Store
	// Config gives the cluster file, which has the projects' budgets.
	Config func() *model.ClusterConfig
	// Disk is the one that holds the database. It is nil if this server cannot see that.
	Disk *Disk
	// Notify wakes those who follow a job's log.
	Notify func(job int64)
	Logger *slog.Logger
}

// Service takes in the output of all nodes. It is safe for concurrent use.
type Service struct {
	Options
	// Small and large requests wait apart, so that a small one is behind one batch of large ones at most.
	small, large chan *request
	diskErrors   diskErrors
}

// New returns a service whose calls wait until it is run.
func New(opts Options) *Service {
	return &Service{Options: opts, small: make(chan *request), large: make(chan *request)}
}

// Receipt stands for the output of one frame. The zero Receipt stands for output that is durable.
type Receipt struct {
	writer *store.OutputWriter
	end    store.LSN
	jobs   []int64 // whose followers are still to be woken
}

// isDurable reports whether the output is known to be on the disk.
func (r Receipt) isDurable() bool { return r.end == 0 || r.writer.HasFlushed(r.end) }

// Take stores the output in a node's frame, and leaves only the reports that the engine needs.
//
// If any are left, the engine is about to commit, which also flushes this output to the disk.
// Take then does not wait for the disk itself, so a short task costs only one flush.
func (s *Service) Take(ctx context.Context, node string, frame *agentproto.FromAgent) (Receipt, error) {
	r := &request{node: node}
	var forEngine []agentproto.Report
	for _, report := range frame.Reports {
		if !report.IsOutput() {
			forEngine = append(forEngine, report)
			continue
		}
		report.Pack() // An older agent has not.
		r.reports = append(r.reports, report)
		r.bytes += sizeOf(&report)
	}
	if frame.Hello != nil {
		r.marks = frame.Hello.Logged
	}
	frame.Reports = forEngine
	if len(r.reports) == 0 && len(r.marks) == 0 {
		return Receipt{}, nil
	}

	// A Hello has no acknowledgement, and so would not be confirmed.
	r.engineWillCommit = len(forEngine) > 0 && frame.Hello == nil
	if err := s.submit(ctx, r); err != nil {
		return Receipt{}, err
	}
	receipt := r.receipt
	receipt.jobs = r.jobs()
	if s.TryConfirm(receipt) {
		return Receipt{}, nil
	}
	return receipt, nil
}

// TryConfirm reports whether a frame's output is known to be durable, and if so wakes
// those who follow it. It does not wait. Each later write brings news of the disk.
func (s *Service) TryConfirm(receipt Receipt) bool {
	if !receipt.isDurable() {
		return false
	}
	for _, job := range receipt.jobs {
		s.Notify(job)
	}
	return true
}

// Flush makes a frame's output durable, so that TryConfirm succeeds. After a commit of the engine's,
// it only has to ask. If it fails, the output may be lost, and the agent has to send it again.
func (s *Service) Flush(ctx context.Context, receipt Receipt) error {
	if receipt.isDurable() {
		return nil
	}
	return s.submit(ctx, &request{toFlush: &receipt})
}

// IsDiskFull reports whether Postgres has just refused output for lack of room.
func (s *Service) IsDiskFull() bool { return s.diskErrors.areRecent() }

// request is a frame's output for the writer to store, or a receipt for it to flush.
type request struct {
	node             string
	reports          []agentproto.Report
	marks            []agentproto.LogMark
	bytes            int64
	engineWillCommit bool

	toFlush *Receipt

	receipt Receipt // set before done receives
	done    chan error
}

func (r *request) jobs() []int64 {
	var jobs []int64
	for i := range r.reports {
		jobs = append(jobs, r.reports[i].Attempt.Job)
	}
	for _, mark := range r.marks {
		jobs = append(jobs, mark.Attempt.Job)
	}
	slices.Sort(jobs)
	return slices.Compact(jobs)
}

// maxSmallBytes is the most output that a small request has.
const maxSmallBytes = 32 << 10

func (s *Service) submit(ctx context.Context, r *request) error {
	r.done = make(chan error, 1)
	queue := s.small
	if r.bytes > maxSmallBytes {
		queue = s.large
	}
	select {
	case queue <- r:
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-r.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// rowBytes is about what a row takes beside the text or the numbers in it.
const rowBytes = 150

// sizeOf estimates the bytes that a report of output takes in the database.
func sizeOf(r *agentproto.Report) int64 {
	size := rowBytes
	switch {
	case r.Log != nil:
		size += len(r.Log.Data)
	case r.Event != nil:
		size += len(r.Event.Type) + len(r.Event.Description)
	case r.Step != nil:
		size += len(r.Step.Name) + len(r.Step.Nodes)
	case r.Samples != nil:
		size += 8*len(r.Samples.Data) + len(r.Samples.Unavailable)
	}
	return int64(size)
}

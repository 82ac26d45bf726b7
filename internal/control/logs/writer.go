package logs

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/compress"
	"github.com/candor-batch/candor/store"
)

const (
	// maxBatchBytes ends a batch, and so bounds how long the engine and small frames wait for one.
	maxBatchBytes    = 512 << 10
	maxBatchRequests = 1000
	// writeTimeout gives up a connection on which Postgres has stopped answering.
	writeTimeout = time.Minute
)

// writer is the one goroutine that stores output. The frames that arrive
// while it writes share the next transaction, and its flush.
type writer struct {
	*Service
	conn   *store.OutputWriter // nil until it is needed
	limits limits
}

// Run stores output until ctx ends.
func (s *Service) Run(ctx context.Context) {
	w := &writer{Service: s, limits: limits{config: s.Config, disk: s.Disk}}
	defer func() {
		if w.conn != nil {
			w.conn.Close()
		}
	}()
	for {
		var small, large []*request
		select {
		case r := <-s.small:
			small = append(small, r)
		case r := <-s.large:
			large = append(large, r)
		case <-ctx.Done():
			return
		}
		w.serve(ctx, fillBatch(small, s.small))
		w.serve(ctx, fillBatch(large, s.large))
	}
}

func bytesOf(batch []*request) (bytes int64) {
	for _, r := range batch {
		bytes += r.bytes
	}
	return bytes
}

// fillBatch adds the requests that are waiting, until the batch is full.
func fillBatch(batch []*request, queue <-chan *request) []*request {
	bytes := bytesOf(batch)
	for bytes < maxBatchBytes && len(batch) < maxBatchRequests {
		select {
		case r := <-queue:
			batch = append(batch, r)
			bytes += r.bytes
		default:
			return batch
		}
	}
	return batch
}

func (w *writer) serve(ctx context.Context, batch []*request) {
	if len(batch) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	var writes []*request
	for _, r := range batch {
		if r.toFlush == nil {
			writes = append(writes, r)
		} else {
			r.done <- w.flush(ctx, *r.toFlush)
		}
	}
	if len(writes) > 0 {
		w.serveWrites(ctx, writes)
	}
}

// Only the connection that made a commit can vouch that Postgres has not crashed since.
var errUnconfirmed = errors.New("the connection to the database broke before the output was known to be durable")

func (w *writer) flush(ctx context.Context, receipt Receipt) error {
	if receipt.writer != w.conn {
		return errUnconfirmed
	}
	return w.conn.Flush(ctx, receipt.end)
}

func (w *writer) serveWrites(ctx context.Context, batch []*request) {
	wasConnected := w.isConnected()
	receipt, err := w.write(ctx, batch)
	if err != nil && wasConnected && !w.isConnected() {
		// The connection may have broken while it was idle. Output is safe to repeat.
		receipt, err = w.write(ctx, batch)
	}
	if err == nil {
		w.diskErrors.addStored(bytesOf(batch))
	}
	if store.IsDiskFull(err) && w.diskErrors.add(time.Now(), bytesOf(batch)) {
		receipt, err = w.writeWithoutRoom(ctx, batch)
	}
	if store.IsBadData(err) && len(batch) > 1 { // One node's frame must not fail the others.
		for _, r := range batch {
			w.serveWrites(ctx, []*request{r})
		}
		return
	}
	if err != nil && ctx.Err() == nil {
		w.Logger.Warn("output cannot be stored, and agents will send it again", "error", err)
	}
	for _, r := range batch {
		r.receipt = receipt
		r.done <- err
	}
}

func (w *writer) isConnected() bool { return w.conn != nil && !w.conn.IsClosed() }

func (w *writer) write(ctx context.Context, batch []*request) (Receipt, error) {
	if !w.isConnected() {
		conn, err := w.Store.NewOutputWriter(ctx)
		if err != nil {
			return Receipt{}, err
		}
		w.conn = conn
	}
	var jobs []int64
	for _, r := range batch {
		jobs = append(jobs, r.jobs()...)
	}
	if err := w.limits.refresh(ctx, w.conn, jobs); err != nil {
		return Receipt{}, err
	}
	output := w.assemble(batch, w.limits.admit)

	// A frame without a commit of the engine's to come must have its own flush. The others then share that.
	if slices.ContainsFunc(batch, func(r *request) bool { return !r.engineWillCommit }) {
		return Receipt{}, w.conn.Write(ctx, output)
	}
	end, err := w.conn.WriteDeferred(ctx, output)
	return Receipt{writer: w.conn, end: end}, err
}

// writeWithoutRoom gives a batch up, and stores only the notices, if even they fit.
// Otherwise the ends of tasks would wait behind their output for as long as the disk is full.
func (w *writer) writeWithoutRoom(ctx context.Context, batch []*request) (Receipt, error) {
	if !w.isConnected() {
		return Receipt{}, errUnconfirmed
	}
	err := w.conn.Write(ctx, w.assemble(batch, func(int64, int64) string { return diskNotice }))
	if store.IsDiskFull(err) {
		w.Logger.Error("output is dropped without a notice, because the database's disk is full")
		return Receipt{}, nil
	}
	return Receipt{}, err
}

// admitter decides whether some bytes of a job's output are stored. If not, it gives the notice for the log.
type admitter func(job, bytes int64) (refusal string)

const restoreNotice = "output is missing here: the database was restored to a moment before it was written"

func (w *writer) assemble(batch []*request, admit admitter) *store.Output {
	// The agent has seen each marked chunk acknowledged. So it is missing only after
	// a restore, or if a full disk had no room for it or for its notice.
	markNotice := restoreNotice
	if w.IsDiskFull() {
		markNotice = diskNotice
	}
	var output store.Output
	for _, r := range batch {
		addReports(&output, r, admit)
		for _, mark := range r.marks {
			output.AddGap(store.Origin{Node: r.node, Attempt: mark.Attempt, Seq: mark.Seq}, model.NewNotice(markNotice))
		}
	}
	return &output
}

func addReports(output *store.Output, r *request, admit admitter) {
	type gap struct {
		last   store.Origin
		notice string
	}
	gaps := map[model.AttemptID]gap{}
	for i := range r.reports {
		report := &r.reports[i]
		from := store.Origin{Node: r.node, Attempt: report.Attempt, Seq: report.Seq}
		refusal := admit(report.Attempt.Job, sizeOf(report))
		if refusal == "" {
			addReport(output, from, report)
			continue
		}
		if report.Usage != nil { // The log lacks nothing, and the attempt's end has its own figures.
			continue
		}
		// The notice stands for the last refused report, since earlier ones may be repeats of stored ones.
		gaps[report.Attempt] = gap{last: from, notice: refusal}
		if report.Step != nil { // A step whose start is stored would otherwise seem to run for ever.
			output.SaveStep(from, *report.Step, false)
		}
	}
	for _, g := range gaps {
		output.AddGap(g.last, model.NewNotice(g.notice))
	}
}

func addReport(output *store.Output, from store.Origin, report *agentproto.Report) {
	switch {
	case report.Log != nil && report.Packed:
		size, err := compress.Size(report.Log.Data)
		if err != nil {
			output.AddGap(from, model.NewNotice("output is missing here: the node sent it damaged"))
			return
		}
		output.AddLog(from, report.Log, size)
	case report.Log != nil:
		output.AddLog(from, report.Log, 0)
	case report.Event != nil:
		output.AddEvent(from, report.Event)
	case report.Step != nil:
		output.SaveStep(from, *report.Step, true)
	case report.Samples != nil:
		output.SaveSamples(from, report.Samples)
	case report.Usage != nil:
		output.SaveUsage(from, *report.Usage)
	}
}

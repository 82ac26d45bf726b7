package store

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/candor-batch/candor/internal/model"
)

// LogQuery selects a job's log chunks after a position.
type LogQuery struct {
	Job      int64
	Task     *int
	After    int64
	AgentLog bool // include the agent's routine record
}

// The size of a page of logs. It is exceeded by one chunk at most.
const (
	logPageChunks = 1000
	logPageBytes  = 1 << 20
)

// Logs reads one page of log, and the position at which it ends.
func (s *Store) Logs(ctx context.Context, q LogQuery) (entries []model.LogEntry, end int64, more bool, err error) {
	type row struct {
		model.LogEntry
		full bool
	}
	args := params{q.Job, q.After, q.AgentLog, logPageChunks, logPageBytes}
	ofTask := ""
	if q.Task != nil {
		ofTask = "AND (task = " + args.add(min(*q.Task, math.MaxInt32)) + " OR " + isExpiryNotice + ")"
	}
	// The length of a stored value is known without fetching it.
	rows, err := collect(ctx, s.pool, func(r *row) []any {
		return []any{&r.Position, &r.Task, &r.Attempt, &r.Runnable, (*string)(&r.Stream), &r.Time, &r.Data, &r.full}
	}, `
SELECT position, task, attempt, runnable, stream, time, data, total >= $5 FROM (
	SELECT *, sum(octet_length(data)) OVER (ORDER BY position) AS total FROM logs
	WHERE job = $1 AND position > $2 AND ($3 OR stream <> 'agent') `+ofTask+`
	ORDER BY position LIMIT $4
) page WHERE total - octet_length(data) < $5 ORDER BY position`, args...)
	if err != nil {
		return nil, 0, false, fmt.Errorf("read the logs of job %d: %w", q.Job, err)
	}
	entries, end = make([]model.LogEntry, len(rows)), q.After
	for i, r := range rows {
		r.Time = r.Time.UTC()
		if q.Task != nil {
			r.Task = *q.Task // The notice of expiry is every task's.
		}
		entries[i], end, more = r.LogEntry, r.Position, r.full
	}
	return entries, end, more || len(rows) == logPageChunks, nil
}

// endOfLog is the last few kilobytes that an attempt printed, up to the runnable
// that failed: what a clean-up step printed afterwards explains nothing.
func (s *Store) endOfLog(ctx context.Context, a *Attempt) (end []byte, partial bool, err error) {
	const chunks, size = 50, 8 << 10
	lastRunnable := math.MaxInt32
	if a.Outcome.Runnable != nil {
		lastRunnable = *a.Outcome.Runnable
	}
	newestFirst, err := collect(ctx, s.pool, whole[[]byte], `
SELECT substring(data FROM greatest(octet_length(data) - $5, 0) + 1) FROM logs
WHERE job = $1 AND task = $2 AND attempt = $3 AND runnable <= $4 AND stream IN ('stdout', 'stderr')
ORDER BY seq DESC LIMIT $6`, a.Job, a.Task, a.Number, lastRunnable, size, chunks)
	slices.Reverse(newestFirst)
	end = slices.Concat(newestFirst...)
	return end[max(len(end)-size, 0):], len(end) >= size, err
}

// ofNodesAttempt lets a row in only if the node that sent it was given the
// attempt, and only once. The attempt may have been given up since.
const (
	fromNodesAttempt = ` FROM attempts WHERE job = $1 AND task = $2 AND number = $3 AND node = $4`
	ofNodesAttempt   = fromNodesAttempt + ` ON CONFLICT DO NOTHING`
)

// AddLog appends a chunk to an attempt's log.
func (c *Changes) AddLog(node string, id model.AttemptID, seq int, chunk *model.LogChunk) {
	c.batch.Queue(`INSERT INTO logs (job, task, attempt, seq, runnable, stream, time, data) SELECT job, task, number, $5, $6, $7, $8, $9`+ofNodesAttempt,
		id.Job, id.Task, id.Number, node, seq, chunk.Runnable, string(chunk.Stream), chunk.Time, chunk.Data)
}

// AddTaskEvent appends an event to an attempt.
func (c *Changes) AddTaskEvent(node string, e TaskEvent) {
	c.batch.Queue(`INSERT INTO task_events (job, task, attempt, seq, time, type, description) SELECT job, task, number, $5, $6, $7, $8`+ofNodesAttempt,
		e.Attempt.Job, e.Attempt.Task, e.Attempt.Number, node, e.Seq, e.Time, e.Type, e.Description)
}

// Write commits changes that need no leader, in one transaction.
func (s *Store) Write(ctx context.Context, c *Changes) error {
	return s.pool.SendBatch(ctx, &c.batch).Close()
}

package store

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/compress"
)

// LogQuery selects a job's log chunks after a position.
type LogQuery struct {
	Job      int64
	Task     *int
	After    int64
	AgentLog bool // whether to include the agent's routine record
}

// The size of a page of logs, once it is unpacked. It is exceeded by one chunk at most.
const (
	logPageChunks = 1000
	logPageBytes  = 1 << 20
)

// Postgres knows both of these without fetching a chunk's data.
const (
	chunkIsPacked = `unpacked_size IS NOT NULL`
	chunkSize     = `coalesce(unpacked_size, octet_length(data))`
)

// unpackChunk gives the bytes that a task printed. The server stores what an agent has
// compressed without unpacking it, so this is where a damaged chunk shows.
func unpackChunk(stored []byte, isPacked bool) []byte {
	if !isPacked {
		return stored
	}
	data, err := compress.Unpack(stored)
	if err != nil {
		return model.NewNotice("output is missing here: its stored form is damaged").Data
	}
	return data
}

// Logs reads one page of log, and the position at which it ends.
func (s *Store) Logs(ctx context.Context, q LogQuery) (entries []model.LogEntry, end int64, more bool, err error) {
	type row struct {
		model.LogEntry
		isPacked, fillsPage bool
	}
	args := params{q.Job, q.After, q.AgentLog, logPageChunks, logPageBytes}
	ofTask := ""
	if q.Task != nil {
		ofTask = "AND (task = " + args.add(min(*q.Task, math.MaxInt32)) + " OR " + isExpiryNotice + ")"
	}
	rows, err := collect(ctx, s.pool, func(r *row) []any {
		return []any{&r.Position, &r.Task, &r.Attempt, &r.Runnable, (*string)(&r.Stream), &r.Time, &r.Data, &r.isPacked, &r.fillsPage}
	}, `
SELECT position, task, attempt, runnable, stream, time, data, `+chunkIsPacked+`, total >= $5 FROM (
	SELECT *, sum(`+chunkSize+`) OVER (ORDER BY position) AS total FROM logs
	WHERE job = $1 AND position > $2 AND ($3 OR stream <> 'agent') `+ofTask+`
	ORDER BY position LIMIT $4
) page WHERE total - `+chunkSize+` < $5 ORDER BY position`, args...)
	if err != nil {
		return nil, 0, false, fmt.Errorf("read the logs of job %d: %w", q.Job, err)
	}
	entries = make([]model.LogEntry, len(rows))
	if len(rows) == 0 {
		return entries, q.After, false, nil
	}
	for i, r := range rows {
		r.Time = r.Time.UTC()
		r.Data = unpackChunk(r.Data, r.isPacked)
		if q.Task != nil {
			r.Task = *q.Task // The notice of expiry is every task's.
		}
		entries[i] = r.LogEntry
	}
	last := rows[len(rows)-1]
	return entries, last.Position, last.fillsPage || len(rows) == logPageChunks, nil
}

// LogTail is the position after which about one page of a task's log is left, or 0 if that is all of it.
func (s *Store) LogTail(ctx context.Context, job int64, task int) (position int64, err error) {
	err = s.pool.QueryRow(ctx, `
SELECT coalesce(max(position), 0) FROM (
	SELECT position, row_number() OVER newest AS chunks, sum(`+chunkSize+`) OVER newest - `+chunkSize+` AS later FROM logs
	WHERE job = $1 AND task = $2 AND stream <> 'agent'
	WINDOW newest AS (ORDER BY position DESC) ORDER BY position DESC LIMIT $3 + 1
) tail WHERE chunks > $3 OR later >= $4`, job, task, logPageChunks, logPageBytes).Scan(&position)
	return position, err
}

// endOfLog is the last few kilobytes that an attempt printed, up to the runnable
// that failed. What a clean-up step printed afterwards would explain nothing.
func (s *Store) endOfLog(ctx context.Context, a *Attempt) (end []byte, partial bool, err error) {
	const maxChunks, size = 50, 8 << 10
	lastRunnable := math.MaxInt32
	if a.Outcome.Runnable != nil {
		lastRunnable = *a.Outcome.Runnable
	}
	rows, err := s.pool.Query(ctx, `
SELECT data, `+chunkIsPacked+` FROM (
	SELECT *, sum(`+chunkSize+`) OVER (ORDER BY seq DESC) - `+chunkSize+` AS later FROM logs
	WHERE job = $1 AND task = $2 AND attempt = $3 AND runnable <= $4 AND stream IN ('stdout', 'stderr')
	ORDER BY seq DESC LIMIT $6
) tail WHERE later < $5 ORDER BY seq`, a.Job, a.Task, a.Number, lastRunnable, size, maxChunks)
	if err != nil {
		return nil, false, err
	}
	var stored []byte
	var isPacked bool
	_, err = pgx.ForEachRow(rows, []any{&stored, &isPacked}, func() error {
		end = append(end, unpackChunk(stored, isPacked)...)
		return nil
	})
	return slices.Clone(end[max(len(end)-size, 0):]), len(end) >= size, err
}

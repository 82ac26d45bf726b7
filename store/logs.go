package store

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/compress"
)

// LogQuery selects a job's log chunks after a position.
type LogQuery struct {
	Job int64
	LogFilter
	After    int64
	AgentLog bool // whether to include the agent's routine record
}

// LogFilter keeps to one task, attempt or runnable. A nil field stands for all.
type LogFilter struct{ Task, Attempt, Runnable *int }

// saysOutputIsMissing picks the notices of gaps and of lost nodes, which belong to no one runnable.
const saysOutputIsMissing = `(is_gap OR seq = 0)`

func (f LogFilter) condition(args *params) string {
	terms := []string{"true"}
	if f.Task != nil {
		terms = append(terms, "task = "+args.add(min(*f.Task, math.MaxInt32)))
	}
	if f.Attempt != nil {
		terms = append(terms, "attempt = "+args.add(*f.Attempt))
	}
	if f.Runnable != nil {
		terms = append(terms, "(runnable = "+args.add(*f.Runnable)+" OR "+saysOutputIsMissing+")")
	}
	return "(" + strings.Join(terms, " AND ") + ")"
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
	isChosen := q.condition(&args)
	rows, err := collect(ctx, s.pool, func(r *row) []any {
		return []any{&r.Position, &r.Task, &r.Attempt, &r.Runnable, (*string)(&r.Stream), &r.Time, &r.Data, &r.isPacked, &r.fillsPage}
	}, `
SELECT position, task, attempt, runnable, stream, time, data, `+chunkIsPacked+`, total >= $5 FROM (
	SELECT *, sum(`+chunkSize+`) OVER (ORDER BY position) AS total FROM logs
	WHERE job = $1 AND position > $2 AND ($3 OR stream <> 'agent') AND (`+isChosen+` OR `+isExpiryNotice+`)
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

// LogTail is the position after which about one page of a log is left, or 0 if that is all of it.
func (s *Store) LogTail(ctx context.Context, job int64, f LogFilter) (position int64, err error) {
	args := params{job, logPageChunks, logPageBytes}
	isChosen := f.condition(&args)
	err = s.pool.QueryRow(ctx, `
SELECT coalesce(max(position), 0) FROM (
	SELECT position, row_number() OVER newest AS chunks, sum(`+chunkSize+`) OVER newest - `+chunkSize+` AS later FROM logs
	WHERE job = $1 AND `+isChosen+` AND stream <> 'agent'
	WINDOW newest AS (ORDER BY position DESC) ORDER BY position DESC LIMIT $2 + 1
) tail WHERE chunks > $2 OR later >= $3`, args...).Scan(&position)
	return position, err
}

// LastAttempt is the highest number among the attempts of one task or of all, or -1 if there is none.
func (s *Store) LastAttempt(ctx context.Context, job int64, task *int) (number int, err error) {
	args := params{job}
	ofTask := LogFilter{Task: task}.condition(&args)
	err = s.pool.QueryRow(ctx, `SELECT coalesce(max(number), -1) FROM attempts WHERE job = $1 AND `+ofTask, args...).Scan(&number)
	return number, err
}

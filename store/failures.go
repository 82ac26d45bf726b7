package store

import (
	"bytes"
	"context"
	"fmt"
	"math"

	"github.com/jackc/pgx/v5"
)

// FailureGroup stands for the attempts of a job that failed alike.
type FailureGroup struct {
	First        Attempt // the first that ended its task, or else the first of all
	Count        int
	Final        int   // how many of them ended their task
	Nodes        int   // on how many they ran
	LeastPeak    int64 // the lowest peak memory among them, in bytes
	EndOfLog     []byte
	LogIsPartial bool // EndOfLog may begin within a line
	// GoodElsewhere says that attempts of the job have succeeded on other nodes than First's.
	GoodElsewhere bool
	// Kinds is how many groups the job has, those beyond the limit included.
	Kinds int
}

// Failures groups the failed attempts of some of a job's tasks. The group that ended a task first
// leads. The others that ended tasks follow, and then those that were retried, each by how common it is.
//
// In a gang, one failure brings on others, so the earliest stands for its group. Otherwise the lowest task does.
func (s *Store) Failures(ctx context.Context, job *Job, firstTask, lastTask, limit int) ([]FailureGroup, error) {
	groups, err := collect(ctx, s.pool, func(g *FailureGroup) []any {
		return append(attemptFields(&g.First), &g.Count, &g.Final, &g.Nodes, &g.LeastPeak, &g.Kinds, &g.GoodElsewhere)
	}, `
WITH kinds AS (
	SELECT min(ARRAY[(state <> 'FAILED')::int, CASE WHEN $4 THEN (extract(epoch FROM end_time) * 1e6)::bigint ELSE 0 END, task, number]) AS first,
		count(*) AS count, count(*) FILTER (WHERE state = 'FAILED') AS final, count(DISTINCT node) AS nodes,
		min(coalesce((outcome->'usage'->>'peakMemoryBytes')::bigint, 0)) AS peak, count(*) OVER () AS kinds,
		min(end_time) FILTER (WHERE state = 'FAILED') AS first_final_end
	FROM attempts WHERE job = $1 AND task BETWEEN $2 AND $3 AND outcome ? 'cause'
	GROUP BY outcome->'cause', outcome->'exitCode', outcome->'runnable', outcome->'withinRequest'
), ranked AS (
	SELECT *, row_number() OVER (ORDER BY first_final_end = (SELECT min(first_final_end) FROM kinds) DESC NULLS LAST, count DESC, first) AS rank
	FROM kinds
)
SELECT `+attemptColumns+`, k.count, k.final, k.nodes, k.peak, k.kinds,
	EXISTS (SELECT FROM attempts good WHERE good.job = $1 AND good.state = 'SUCCEEDED' AND good.node <> a.node)
FROM ranked k JOIN attempts a ON (a.job, a.task, a.number) = ($1, k.first[3], k.first[4])
WHERE k.rank <= $5 ORDER BY k.rank`, job.Number, firstTask, lastTask, job.Demand.IsGang(), limit)
	if err != nil {
		return nil, fmt.Errorf("read the failures of job %d: %w", job.Number, err)
	}
	for i := range groups {
		g := &groups[i]
		g.EndOfLog, g.LogIsPartial, err = s.endOfLog(ctx, &g.First)
		if err != nil {
			return nil, fmt.Errorf("read the end of a log of job %d: %w", job.Number, err)
		}
	}
	return groups, nil
}

// FirstStopped returns the first attempt that Candor stopped and whose task then failed, apart from
// those that were cancelled. It returns nil if there is none.
func (s *Store) FirstStopped(ctx context.Context, job int64) (*Attempt, error) {
	attempts, err := collect(ctx, s.pool, attemptFields, `SELECT `+attemptColumns+` FROM attempts a
WHERE a.job = $1 AND a.state = 'FAILED' AND a.outcome->>'stopped' <> 'CANCELLED' ORDER BY a.end_time, a.task LIMIT 1`, job)
	if err != nil {
		return nil, fmt.Errorf("read the stopped attempts of job %d: %w", job, err)
	}
	if len(attempts) == 0 {
		return nil, nil
	}
	return &attempts[0], nil
}

// RetriableJobs says of some jobs whether they can be run again, which those with a client cannot.
// It leaves out the jobs that have been deleted, or removed for their age.
func (s *Store) RetriableJobs(ctx context.Context, numbers []int64) (map[int64]bool, error) {
	type job struct {
		Number    int64
		HasClient bool
	}
	const query = `SELECT number, demand ? 'clientTimeout' FROM jobs WHERE number = ANY ($1) AND NOT deleted`
	found, err := collect(ctx, s.pool, func(j *job) []any { return []any{&j.Number, &j.HasClient} }, query, numbers)
	if err != nil {
		return nil, fmt.Errorf("look for jobs: %w", err)
	}
	retriable := map[int64]bool{}
	for _, j := range found {
		retriable[j.Number] = !j.HasClient
	}
	return retriable, nil
}

// endOfLog reads the end of what an attempt printed, up to the runnable that failed: what a clean-up printed
// afterwards would explain nothing. It reads further back if it finds few lines, so that a long one keeps its start.
func (s *Store) endOfLog(ctx context.Context, a *Attempt) (end []byte, isPartial bool, err error) {
	const usualBytes, mostBytes, enoughLines = 16 << 10, 1 << 20, 10
	end, isPartial, err = s.lastBytesOfLog(ctx, a, usualBytes)
	if err != nil || !isPartial || bytes.Count(end, []byte("\n")) > enoughLines {
		return end, isPartial, err
	}
	return s.lastBytesOfLog(ctx, a, mostBytes)
}

func (s *Store) lastBytesOfLog(ctx context.Context, a *Attempt, size int) (end []byte, isPartial bool, err error) {
	maxChunks := size / 256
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
	read, err := pgx.ForEachRow(rows, []any{&stored, &isPacked}, func() error {
		end = append(end, unpackChunk(stored, isPacked)...)
		return nil
	})
	isPartial = len(end) >= size || read.RowsAffected() == int64(maxChunks)
	return end[max(len(end)-size, 0):], isPartial, err
}

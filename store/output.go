package store

import (
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// Output is what tasks have printed and measured: logs, samples, steps and events. An OutputWriter
// stores it in one transaction. A row is let in only if the node that sent it was given the
// attempt, and only once. The attempt may have been given up since.
type Output struct {
	chunks chunkColumns
	others pgx.Batch
}

// Origin is the report that a piece of output came in.
type Origin struct {
	Node    string
	Attempt model.AttemptID
	Seq     int
}

// queue adds a statement whose first five arguments are the origin.
func (o *Output) queue(from Origin, sql string, args ...any) {
	origin := []any{from.Attempt.Job, from.Attempt.Task, from.Attempt.Number, from.Node, from.Seq}
	o.others.Queue(sql, append(origin, args...)...)
}

// fromNodesAttempt gives one row if the origin's node was given the attempt.
const fromNodesAttempt = ` FROM attempts WHERE job = $1 AND task = $2 AND number = $3 AND node = $4 `

// AddLog appends a chunk to an attempt's log. If its data is compressed, unpackedSize is not 0.
func (o *Output) AddLog(from Origin, chunk *model.LogChunk, unpackedSize int) {
	o.chunks.add(from, chunk, unpackedSize)
}

// AddLog appends a chunk to an attempt's log. The commit then waits for at most one
// transaction of each OutputWriter, so that positions stay in the order of commits.
func (c *Changes) AddLog(node string, id model.AttemptID, seq int, chunk *model.LogChunk) {
	c.chunks.add(Origin{Node: node, Attempt: id, Seq: seq}, chunk, 0)
}

// chunkColumns are chunks of logs, arranged for one statement.
type chunkColumns struct {
	jobs                                            []int64
	tasks, attempts, seqs, runnables, unpackedSizes []int
	nodes, streams                                  []string
	times                                           []time.Time
	data                                            [][]byte
}

func (c *chunkColumns) add(from Origin, chunk *model.LogChunk, unpackedSize int) {
	c.jobs = append(c.jobs, from.Attempt.Job)
	c.tasks = append(c.tasks, from.Attempt.Task)
	c.attempts = append(c.attempts, from.Attempt.Number)
	c.nodes = append(c.nodes, from.Node)
	c.seqs = append(c.seqs, from.Seq)
	c.runnables = append(c.runnables, chunk.Runnable)
	c.streams = append(c.streams, string(chunk.Stream))
	c.times = append(c.times, chunk.Time)
	c.data = append(c.data, chunk.Data)
	c.unpackedSizes = append(c.unpackedSizes, unpackedSize)
}

// wasCut holds for an agent's chunk that was refused once, and that the log has gone past: a notice of
// a gap follows it, or stands before it while more follows. Readers would get it out of order if it were
// stored when it is sent again. The server's own lines have no place among the agent's, which count from 1.
const wasCut = `coalesce((
	SELECT later.is_gap OR (
		SELECT is_gap FROM logs WHERE (job, task, attempt) = (c.job, c.task, c.attempt) AND seq < c.seq ORDER BY seq DESC LIMIT 1)
	FROM logs later WHERE (job, task, attempt) = (c.job, c.task, c.attempt) AND seq > c.seq ORDER BY seq LIMIT 1
), false)`

// queue adds the statement to a batch. It has no join, so the chunks get their positions in order.
func (c *chunkColumns) queue(batch *pgx.Batch) {
	batch.Queue(`
WITH added AS (
	INSERT INTO logs (job, task, attempt, seq, runnable, stream, time, data, unpacked_size)
	SELECT job, task, attempt, seq, runnable, stream, time, coalesce(data, ''), nullif(size, 0)
	FROM unnest($1::bigint[], $2::int[], $3::int[], $4::text[], $5::int[], $6::int[], $7::text[], $8::timestamptz[], $9::bytea[], $10::int[])
		AS c (job, task, attempt, node, seq, runnable, stream, time, data, size)
	WHERE node = (SELECT a.node FROM attempts a WHERE (a.job, a.task, a.number) = (c.job, c.task, c.attempt))
		AND (c.seq <= 0 OR NOT `+wasCut+`)
	ON CONFLICT DO NOTHING
	RETURNING job, `+logBytes+` AS bytes
)`+countAdded, c.jobs, c.tasks, c.attempts, c.nodes, c.seqs, c.runnables, c.streams, c.times, c.data, c.unpackedSizes)
}

// AddGap puts a notice in the place of a report that is not stored. It does nothing
// if that report is stored after all, or if the log already ends with such a notice.
func (o *Output) AddGap(from Origin, notice *model.LogChunk) {
	o.queue(from, `
WITH added AS (
	INSERT INTO logs (job, task, attempt, seq, runnable, stream, time, data, is_gap)
	SELECT job, task, number, $5, $6, $7, $8, $9, true`+fromNodesAttempt+`
		AND (SELECT is_gap FROM logs WHERE job = $1 AND task = $2 AND attempt = $3 ORDER BY seq DESC LIMIT 1) IS NOT TRUE
	ON CONFLICT DO NOTHING
	RETURNING job, `+logBytes+` AS bytes
)`+countAdded, notice.Runnable, string(notice.Stream), notice.Time, notice.Data)
}

// AddEvent appends an event to an attempt.
func (o *Output) AddEvent(from Origin, e *model.Event) {
	o.queue(from, `
WITH added AS (
	INSERT INTO task_events (job, task, attempt, seq, time, type, description)
	SELECT job, task, number, $5, $6, $7, $8`+fromNodesAttempt+`
	ON CONFLICT DO NOTHING
	RETURNING job, `+eventBytes+` AS bytes
)`+countAdded, e.Time, e.Type, e.Description)
}

// SaveStep writes a step of an attempt. Unless mayAdd is set, it only replaces one that is stored.
func (o *Output) SaveStep(from Origin, step model.JobStep, mayAdd bool) {
	step.Task, step.Attempt = from.Attempt.Task, from.Attempt.Number
	o.queue(from, `
WITH former AS (
	SELECT `+stepBytes+` AS bytes FROM steps WHERE (job, task, attempt, id) = ($1, $2, $3, $6)
), added AS (
	INSERT INTO steps (job, task, attempt, seq, id, record)
	SELECT job, task, number, $5, $6, $7`+fromNodesAttempt+`AND ($8 OR EXISTS (SELECT FROM former))
	ON CONFLICT (job, task, attempt, id) DO UPDATE SET seq = $5, record = $7 WHERE steps.seq < $5
	RETURNING job, `+stepBytes+` - coalesce((SELECT bytes FROM former), 0) AS bytes
)`+countAdded, step.ID, step, mayAdd)
}

// SaveSamples writes a part of a series, new or not.
func (o *Output) SaveSamples(from Origin, s *agentproto.Samples) {
	plain, packed := packSamples(s.Data)
	o.queue(from, `
WITH former AS (
	SELECT `+sampleBytes+` AS bytes FROM samples WHERE (job, task, attempt, step, rank, name, part) = ($1, $2, $3, $6, $7, $8, $9)
), added AS (
	INSERT INTO samples (job, task, attempt, seq, step, rank, name, part, data, packed, unavailable)
	SELECT job, task, number, $5, $6, $7, $8, $9, $10, $11, $12`+fromNodesAttempt+`
	ON CONFLICT (job, task, attempt, step, rank, name, part)
		DO UPDATE SET seq = $5, data = $10, packed = $11, unavailable = $12 WHERE samples.seq < $5
	RETURNING job, `+sampleBytes+` - coalesce((SELECT bytes FROM former), 0) AS bytes
)`+countAdded, s.Step, s.Rank, s.Series, s.Part, plain, packed, s.Unavailable)
}

// SaveUsage writes what an attempt has used so far. It is one small row, which does not count as output.
func (o *Output) SaveUsage(from Origin, used model.Usage) {
	o.queue(from, `
INSERT INTO attempt_usage (job, task, attempt, seq, usage)
SELECT job, task, number, $5, $6`+fromNodesAttempt+`
ON CONFLICT (job, task, attempt) DO UPDATE SET seq = $5, usage = $6 WHERE attempt_usage.seq < $5`, used)
}

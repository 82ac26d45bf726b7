package store

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
)

// LogSearch selects chunks across the jobs of some projects, in the order of their times.
type LogSearch struct {
	Projects     []string
	UID          string    // of the one job, if it is known
	Since, Until time.Time // both inclusive; zero for no bound
	Descending   bool
	// From is the place of the first chunk; zero for the start.
	From  LogPlace
	Limit int
}

// LogPlace is a chunk's place in a search's order.
type LogPlace struct {
	Time     time.Time
	Position int64
}

// FoundLog is a chunk whose Data has been made whole lines, by giving a line that
// two chunks share to the first.
type FoundLog struct {
	model.LogEntry
	Job    int64
	Name   model.JobName
	UID    string
	Labels []string // the job's own, as KEY=VALUE
	Node   string
}

// foundChunk is a chunk with the positions of its neighbours in the same stream. They are 0 where it has none.
type foundChunk struct {
	FoundLog
	isPacked       bool
	previous, next int64
}

// SearchLogs sorts the chunks that match, which costs a look at each. The logs have
// no index by time, since every task would pay for it.
func (s *Store) SearchLogs(ctx context.Context, q LogSearch) ([]FoundLog, error) {
	chunks, err := s.findChunks(ctx, q)
	if err != nil {
		return nil, err
	}
	edges := map[int64]chunkEdges{}
	for i := range chunks {
		c := &chunks[i]
		c.Data = unpackChunk(c.Data, c.isPacked)
		edges[c.Position] = edgesOf(c.Data)
	}
	if err := s.readNeighbours(ctx, chunks, edges); err != nil {
		return nil, err
	}
	found := make([]FoundLog, len(chunks))
	for i, c := range chunks {
		own := edges[c.Position]
		if edges[c.previous].endsWithinLine {
			c.Data = c.Data[len(own.firstLine):]
		}
		if own.endsWithinLine {
			c.Data = append(c.Data, edges[c.next].firstLine...)
		}
		found[i] = c.FoundLog
	}
	return found, nil
}

func (s *Store) findChunks(ctx context.Context, q LogSearch) ([]foundChunk, error) {
	order, onward := "", ">="
	if q.Descending {
		order, onward = " DESC", "<="
	}
	var args params
	where := `NOT j.deleted AND j.project = ANY (` + args.add(q.Projects) + `)`
	if q.UID != "" {
		where += ` AND j.uid = ` + args.add(q.UID)
	}
	if !q.Since.IsZero() { // A node's clock may be ahead of the server's.
		where += fmt.Sprintf(` AND l.time >= %s AND (s.end_time IS NULL OR s.end_time >= %[1]s - interval '1 hour')`, args.add(q.Since))
	}
	if !q.Until.IsZero() {
		where += ` AND l.time <= ` + args.add(q.Until)
	}
	if q.From.Position != 0 {
		where += fmt.Sprintf(` AND (l.time, l.position) %s (%s, %s)`, onward, args.add(q.From.Time), args.add(q.From.Position))
	}
	limit := args.add(q.Limit)
	const sameStream = `SELECT o.position FROM logs o WHERE (o.job, o.task, o.attempt, o.runnable, o.stream) = (l.job, l.task, l.attempt, l.runnable, l.stream)`
	return collect(ctx, s.pool, func(c *foundChunk) []any {
		return []any{&c.Job, &c.Name.Project, &c.Name.Location, &c.Name.ID, &c.UID, &c.Labels, &c.Node,
			&c.Position, &c.Task, &c.Attempt, &c.Runnable, (*string)(&c.Stream), &c.Time, &c.Data, &c.isPacked, &c.previous, &c.next}
	}, `
SELECT l.job, project, location, id, uid, ARRAY(SELECT substr(term, 5) FROM unnest(labels) term WHERE starts_with(term, 'job:')),
	coalesce((SELECT node FROM attempts a WHERE (a.job, a.task, a.number) = (l.job, l.task, l.attempt)), ''),
	position, task, attempt, runnable, stream, time, data, `+chunkIsPacked+`,
	coalesce((`+sameStream+` AND o.seq < l.seq ORDER BY o.seq DESC LIMIT 1), 0),
	coalesce((`+sameStream+` AND o.seq > l.seq ORDER BY o.seq LIMIT 1), 0)
FROM (
	SELECT l.*, j.project, j.location, j.id, j.uid, j.labels FROM jobs j JOIN job_states s ON s.job = j.number JOIN logs l ON l.job = j.number
	WHERE `+where+` ORDER BY l.time`+order+`, l.position`+order+` LIMIT `+limit+`
) l ORDER BY time`+order+`, position`+order, args...)
}

// chunkEdges is what a chunk's neighbours need of it to make their lines whole.
type chunkEdges struct {
	firstLine      []byte // with its newline; empty if the chunk has none
	endsWithinLine bool
}

func edgesOf(data []byte) chunkEdges {
	return chunkEdges{
		firstLine:      bytes.Clone(data[:bytes.IndexByte(data, '\n')+1]),
		endsWithinLine: !bytes.HasSuffix(data, []byte("\n")),
	}
}

// readNeighbours adds the edges, by position, of the neighbours that are not among the chunks.
// It holds only one of them unpacked at a time.
func (s *Store) readNeighbours(ctx context.Context, chunks []foundChunk, edges map[int64]chunkEdges) error {
	var batch pgx.Batch
	read := func(job, position int64) {
		if _, known := edges[position]; known || position == 0 {
			return
		}
		batch.Queue(`SELECT data, `+chunkIsPacked+` FROM logs WHERE job = $1 AND position = $2`, job, position).Query(func(rows pgx.Rows) error {
			var stored []byte
			var isPacked bool
			_, err := pgx.ForEachRow(rows, []any{&stored, &isPacked}, func() error {
				edges[position] = edgesOf(unpackChunk(stored, isPacked))
				return nil
			})
			return err
		})
	}
	for _, c := range chunks {
		read(c.Job, c.previous)
		if edges[c.Position].endsWithinLine {
			read(c.Job, c.next)
		}
	}
	if batch.Len() == 0 {
		return nil
	}
	return s.pool.SendBatch(ctx, &batch).Close()
}

package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
)

// Leader is the one connection on which the engine's changes are written. It
// holds the leader's lock, so whoever has lost the lock cannot commit either.
// It is not safe for concurrent use.
type Leader struct {
	conn *pgx.Conn
}

// leadEvery is how soon a waiting server finds the leader's lock free.
const leadEvery = 50 * time.Millisecond

// Lead waits until no other engine runs on this database. It asks again and again: a statement
// that waited for the lock would keep its snapshot, and no dead row could be vacuumed meanwhile.
func (s *Store) Lead(ctx context.Context) (*Leader, error) {
	conn, err := pgx.ConnectConfig(ctx, s.pool.Config().ConnConfig)
	if err != nil {
		return nil, fmt.Errorf("connect to the database: %w", err)
	}
	writeStorableJSON(conn)
	leader := &Leader{conn: conn}
	if err := leader.takeLock(ctx); err != nil {
		leader.Resign()
		return nil, fmt.Errorf("take the leader's lock: %w", err)
	}
	s.pool.Reset() // Whatever ended the last term may have broken these connections too.
	s.bucketPool.Reset()
	return leader, nil
}

func (l *Leader) takeLock(ctx context.Context) error {
	for {
		var taken bool
		err := l.conn.QueryRow(ctx, `SELECT pg_try_advisory_lock($1)`, leaderLock).Scan(&taken)
		if err != nil || taken {
			return err
		}
		time.Sleep(leadEvery)
	}
}

// Resign gives up the lock.
func (l *Leader) Resign() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = l.conn.Close(ctx) // The socket is closed in any case.
}

// Nodes reads all nodes.
func (l *Leader) Nodes(ctx context.Context) ([]Node, error) {
	return collect(ctx, l.conn, func(n *Node) []any { return []any{n, &n.Name, &n.CredentialHash} },
		`SELECT record, name, credential_hash FROM nodes ORDER BY name`)
}

// LiveJobs reads up to limit unfinished jobs with numbers above a given one, in order.
func (l *Leader) LiveJobs(ctx context.Context, after int64, limit int) ([]Job, error) {
	return collect(ctx, l.conn, WithDemand.fields,
		WithDemand.query()+`WHERE s.end_time IS NULL AND s.job > $1 AND j.number > $1 ORDER BY s.job LIMIT $2`, after, limit)
}

// LastJob is the highest number that a job has.
func (l *Leader) LastJob(ctx context.Context) (number int64, err error) {
	err = l.conn.QueryRow(ctx, `SELECT coalesce(max(number), 0) FROM jobs`).Scan(&number)
	return number, err
}

// Job reads a job, finished or not.
func (l *Leader) Job(ctx context.Context, number int64) (*Job, error) {
	return jobByNumber(ctx, l.conn, number, WithDemand)
}

// Spec reads a job's spec alone.
func (l *Leader) Spec(ctx context.Context, job int64) (spec []byte, err error) {
	err = l.conn.QueryRow(ctx, `SELECT spec FROM jobs WHERE number = $1`, job).Scan(&spec)
	return spec, err
}

// LatestAttempts reads the attempts that have left tasks of some jobs in some states.
func (l *Leader) LatestAttempts(ctx context.Context, jobs []int64, states ...model.TaskState) ([]Attempt, error) {
	return collect(ctx, l.conn, attemptFields, `SELECT `+attemptColumns+` FROM attempts a
WHERE a.job = ANY ($1) AND a.state = ANY ($2) AND `+isLatest+` ORDER BY a.job, a.task`, jobs, states)
}

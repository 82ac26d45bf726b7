package store

import (
	"context"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// OutputPurge stands for the output files of a job that is gone, until they have been removed.
type OutputPurge struct {
	Project, UID string
	// IsEmptied says that they have been removed once.
	IsEmptied bool
}

// queueOutputPurges is part of each statement that removes jobs, so that no crash can leave their files behind.
// It reads the project, uid and demand of those jobs from `gone`.
const queueOutputPurges = `INSERT INTO output_purges (project, uid)
SELECT project, uid FROM gone WHERE demand->'features' ? '` + string(model.FeatureTaskFiles) + `' ON CONFLICT DO NOTHING`

// NextOutputPurge returns the purge that has been due for longest, if any is.
func (s *Store) NextOutputPurge(ctx context.Context) (purge OutputPurge, isDue bool, err error) {
	fields := func(p *OutputPurge) []any { return []any{&p.Project, &p.UID, &p.IsEmptied} }
	due, err := collect(ctx, s.pool, fields, `SELECT project, uid, emptied FROM output_purges WHERE due_time <= now() ORDER BY due_time LIMIT 1`)
	if err != nil || len(due) == 0 {
		return OutputPurge{}, false, err
	}
	return due[0], true, nil
}

// PostponeOutputPurge stores a purge, and makes it due again later.
func (s *Store) PostponeOutputPurge(ctx context.Context, purge OutputPurge, by time.Duration) error {
	_, err := s.pool.Exec(ctx, `UPDATE output_purges SET emptied = $2, due_time = now() + $3::interval WHERE uid = $1`, purge.UID, purge.IsEmptied, by)
	return err
}

// FinishOutputPurge forgets a purge.
func (s *Store) FinishOutputPurge(ctx context.Context, purge OutputPurge) error {
	_, err := s.pool.Exec(ctx, `DELETE FROM output_purges WHERE uid = $1`, purge.UID)
	return err
}

// ForgetObjectFiles deletes up to limit rows in a folder of a bucket, and reports whether more may remain.
func (s *Store) ForgetObjectFiles(ctx context.Context, bucket, folder string, limit int) (more bool, err error) {
	// No name has the byte 0xff, since it is not part of UTF-8.
	inFolder := unlocked(`bucket = $1 AND path >= $2 AND path < $3 LIMIT $4`)
	result, err := s.bucketPool.Exec(ctx, `DELETE FROM object_files WHERE `+inFolder, bucket, []byte(folder), []byte(folder+"\xff"), limit)
	return result.RowsAffected() == int64(limit), err
}

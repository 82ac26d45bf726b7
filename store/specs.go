package store

import (
	"context"
	"fmt"
)

// Specs reads what it takes to run some jobs: their names, owners, queues, demands and specs. It leaves out deleted ones.
func (s *Store) Specs(ctx context.Context, numbers []int64) ([]Job, error) {
	fields := func(j *Job) []any {
		return []any{&j.Number, &j.Name.Project, &j.Name.Location, &j.Name.ID, &j.UID, &j.Owner, &j.Queue, &j.Demand, &j.Spec, &j.Extras}
	}
	// The subquery hides how many there are, so Postgres plans this once. The limit makes that plan look up each job.
	jobs, err := collect(ctx, s.pool, fields, `SELECT j.* FROM unnest((SELECT $1::bigint[])) wanted, LATERAL (
	SELECT number, project, location, id, uid, owner, queue, demand, spec, extras FROM jobs WHERE number = wanted AND NOT deleted LIMIT 1
) j`, numbers)
	if err != nil {
		return nil, fmt.Errorf("read the specs of %d jobs: %w", len(numbers), err)
	}
	return jobs, nil
}

package store

import (
	"context"
	"fmt"
)

// FilterValues lists the values that jobs have in the fields by which they are often filtered.
type FilterValues struct {
	Projects, Queues, Owners []string
}

// maxFilterValues bounds each list of FilterValues.
const maxFilterValues = 10_000

// FilterValues reads the sorted values that occur among the jobs of a project, or of AnyScope.
func (s *Store) FilterValues(ctx context.Context, project string) (FilterValues, error) {
	sql, args := filterValuesSQL(project)
	var values FilterValues
	if err := s.pool.QueryRow(ctx, sql, args...).Scan(&values.Projects, &values.Queues, &values.Owners); err != nil {
		return values, fmt.Errorf("list the projects, queues and owners of jobs: %w", err)
	}
	return values, nil
}

// filterValuesSQL steps from one combination of values to the next in an index, however many jobs each has.
func filterValuesSQL(project string) (string, params) {
	args := params{maxFilterValues}
	first := `SELECT project, queue, owner FROM jobs WHERE NOT deleted`
	later := `(project, queue, owner) > (found.project, found.queue, found.owner)`
	if project != AnyScope {
		first += ` AND project = ` + args.add(project)
		later = `(queue, owner) > (found.queue, found.owner)`
	}
	const lowest = ` ORDER BY project, queue, owner LIMIT 1`
	return `
WITH RECURSIVE found AS (
	(` + first + lowest + `)
	UNION ALL
	SELECT next.* FROM found, LATERAL (` + first + ` AND ` + later + lowest + `) next
)
SELECT ARRAY(SELECT DISTINCT project FROM found ORDER BY 1 LIMIT $1),
	ARRAY(SELECT DISTINCT queue FROM found ORDER BY 1 LIMIT $1),
	ARRAY(SELECT DISTINCT owner FROM found ORDER BY 1 LIMIT $1)`, args
}

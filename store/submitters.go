package store

import (
	"context"
	"fmt"
)

// Submitter is a user who has submitted a job to a project, with one label's value on that job.
type Submitter struct{ Project, User, Value string }

// recentJobs is how far RecentSubmitters looks back, so that its cost does not grow with the history.
const recentJobs = 10_000

// RecentSubmitters reads who has submitted the latest jobs of a project, or of AnyScope, with each
// value that they gave the label. The value is empty for jobs without the label.
func (s *Store) RecentSubmitters(ctx context.Context, project, label string) ([]Submitter, error) {
	args := params{recentJobs, labelTerm(Label{Scope: JobLabel, Key: label})}
	recent := `SELECT project, owner, labels FROM jobs WHERE NOT deleted`
	if project != AnyScope {
		recent += ` AND project = ` + args.add(project)
	}
	fields := func(one *Submitter) []any { return []any{&one.Project, &one.User, &one.Value} }
	all, err := collect(ctx, s.pool, fields, `
SELECT DISTINCT project, owner, coalesce(substr(term, length($2) + 1), '')
FROM (`+recent+` ORDER BY number DESC LIMIT $1) recent LEFT JOIN unnest(labels) term ON starts_with(term, $2)`, args...)
	if err != nil {
		return nil, fmt.Errorf("list the submitters of recent jobs: %w", err)
	}
	return all, nil
}

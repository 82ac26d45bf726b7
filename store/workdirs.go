package store

import "context"

// UsedWorkdirs returns those of the archives' URLs that a job names. A job that has ended counts, since it can be run again.
func (s *Store) UsedWorkdirs(ctx context.Context, urls []string) ([]string, error) {
	return collect(ctx, s.pool, whole[string],
		`SELECT url FROM unnest($1::text[]) url WHERE EXISTS (SELECT FROM jobs WHERE workdir = url AND NOT deleted)`, urls)
}

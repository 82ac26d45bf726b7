package store

import (
	"context"
	"fmt"
)

// FailureGroup stands for the attempts of a job that failed alike.
type FailureGroup struct {
	First        Attempt
	Count        int
	Nodes        int   // on how many they ran
	LeastPeak    int64 // the lowest peak memory among them, in bytes
	EndOfLog     []byte
	LogIsPartial bool // EndOfLog may begin within a line
	// GoodElsewhere says that attempts of the job have succeeded on other nodes than First's.
	GoodElsewhere bool
	// Kinds is how many groups the job has, those beyond the limit included.
	Kinds int
}

// Failures groups a job's failed attempts, the commonest kinds first.
func (s *Store) Failures(ctx context.Context, job int64, limit int) ([]FailureGroup, error) {
	groups, err := collect(ctx, s.pool, func(g *FailureGroup) []any {
		return append(attemptFields(&g.First), &g.Count, &g.Nodes, &g.LeastPeak, &g.Kinds, &g.GoodElsewhere)
	}, `
WITH kinds AS (
	SELECT min(ARRAY[task, number]) AS first, count(*) AS count, count(DISTINCT node) AS nodes,
		min(coalesce((outcome->'usage'->>'peakMemoryBytes')::bigint, 0)) AS peak, count(*) OVER () AS kinds
	FROM attempts WHERE job = $1 AND outcome ? 'cause'
	GROUP BY outcome->'cause', outcome->'exitCode', outcome->'runnable', outcome->'withinRequest'
	ORDER BY count DESC, first LIMIT $2
)
SELECT `+attemptColumns+`, k.count, k.nodes, k.peak, k.kinds,
	EXISTS (SELECT FROM attempts good WHERE good.job = $1 AND good.state = 'SUCCEEDED' AND good.node <> a.node)
FROM kinds k JOIN attempts a ON (a.job, a.task, a.number) = ($1, k.first[1], k.first[2])
ORDER BY k.count DESC, k.first`, job, limit)
	if err != nil {
		return nil, fmt.Errorf("read the failures of job %d: %w", job, err)
	}
	for i := range groups {
		g := &groups[i]
		g.EndOfLog, g.LogIsPartial, err = s.endOfLog(ctx, &g.First)
		if err != nil {
			return nil, fmt.Errorf("read the end of a log of job %d: %w", job, err)
		}
	}
	return groups, nil
}

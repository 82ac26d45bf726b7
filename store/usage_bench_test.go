package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/pgtest"
)

func benchmarkLedger(b *testing.B) *ledger {
	s, err := Open(b.Context(), pgtest.URL(b))
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(s.Close)
	leader, err := s.Lead(b.Context())
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(leader.Resign)
	return &ledger{TB: b, store: s, leader: leader}
}

// fillMonth writes a million attempts of 200 users over 30 days. 400,000 are jobs of one task, in 5,000 workflows.
// The others are arrays of 100 and of 50,000 tasks. One in five has GPUs, and one in a thousand runs for days.
const fillMonth = `
WITH runs AS (
	SELECT n, $1::timestamptz + n * interval '2.592s' AS ended, CASE WHEN n % 1000 = 0 THEN 300000 ELSE 1 + n % 3571 END AS seconds,
		CASE WHEN n % 5 < 2 THEN n + 100000 WHEN n % 5 = 2 THEN n / 500 + 100 ELSE n / 125000 END AS job, n % 5 > 2 AS is_large
	FROM generate_series(1, 1000000) n
), labelled AS (
	SELECT *, jsonb_build_object('account', 'account-' || job % 47, 'workflow', md5((job / 200)::text), 'step', 'step-' || job % 13) AS labels FROM runs
), jobs AS (
	INSERT INTO usage_jobs SELECT DISTINCT ON (job) job, '', '', '', '', $1, labels, '{}' FROM labelled
)
INSERT INTO usage_attempts SELECT ended - seconds * interval '1s', ended, seconds, 1 + job % 16, 1024 * (1 + job % 8), seconds / 2, job, 0, n, 0,
	CASE WHEN job % 25 < 5 THEN '{"nvidia-l4": ' || 1 + job % 4 || '}' ELSE '' END, 'user-' || job * 7 % 199, 'project-' || job % 19, 'queue-' || job % 7, '',
	CASE WHEN NOT is_large THEN labels END, 'node-' || n % 2000, 'SUCCEEDED', NULL
FROM labelled`

func BenchmarkUsageOfAMonth(b *testing.B) {
	l := benchmarkLedger(b)
	l.exec(fillMonth, usageEpoch)
	l.exec(`VACUUM ANALYZE usage_attempts`)
	end := usageEpoch.AddDate(0, 1, 0)
	measure := func(name string, q UsageQuery) {
		q.Project = AnyScope
		q.Now = end
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if parts, err := l.store.Usage(b.Context(), q); err != nil || len(parts) == 0 {
					b.Fatalf("got %d parts; error: %v", len(parts), err)
				}
			}
		})
	}
	month := []time.Time{usageEpoch, end}
	for _, by := range []model.Grouping{model.ByUser, model.ByProject, model.ByQueue, model.ByLabel("account"), model.ByLabel("workflow")} {
		measure(string(by), UsageQuery{By: []model.Grouping{by}, Edges: month})
	}
	var days []time.Time
	for day := range 31 {
		days = append(days, usageEpoch.AddDate(0, 0, day))
	}
	measure("user and day", UsageQuery{By: []model.Grouping{model.ByUser}, Edges: days})
	measure("user with decay", UsageQuery{By: []model.Grouping{model.ByUser}, Edges: month, HalfLife: 7 * 24 * time.Hour})
}

// BenchmarkEndingAttempts shows what a record adds to the commit of an attempt's end.
func BenchmarkEndingAttempts(b *testing.B) {
	for _, perTurn := range []int{1, 32} {
		for _, isRecorded := range []bool{false, true} {
			b.Run(fmt.Sprintf("%d in a turn, recorded=%t", perTurn, isRecorded), func(b *testing.B) {
				l := benchmarkLedger(b)
				job := l.submit("lab", "ada", "ml", oneCPU(100_000))
				attempts := make([]Attempt, perTurn)
				task := 0
				for b.Loop() {
					l.commit(func(c *Changes) {
						for i := range attempts {
							attempts[i] = ranFor(job, task, 0, 1, model.Outcome{Usage: usedFor(1)})
							c.SaveAttempt(&attempts[i])
							task++
						}
						if isRecorded {
							c.RecordUsage(attempts)
						}
					})
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(task), "µs/attempt")
			})
		}
	}
}

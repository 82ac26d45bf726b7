// Package usage makes reports of who has reserved and used what. It is internal to Candor.
package usage

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// Request asks for a report.
type Request struct {
	Project      string // or store.AnyScope
	By           []model.Grouping
	Since, Until time.Time   // Either may be zero, for no bound.
	Cuts         []time.Time // These divide the range into periods.
	HalfLife     time.Duration
}

// halfLivesKept is how far a report with a half-life looks back. Older use would count for less than a millionth.
const halfLivesKept = 20

// endOfTime stands for a range without an end.
var endOfTime = time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC)

// Report sums up the records of use, and what is running now.
func Report(ctx context.Context, s *store.Store, r Request, now time.Time) (model.UsageReport, error) {
	q, err := r.query(now)
	if err != nil {
		return model.UsageReport{}, err
	}
	parts, err := s.Usage(ctx, q)
	return merge(parts), err
}

func (r *Request) query(now time.Time) (store.UsageQuery, error) {
	for _, by := range r.By {
		if err := by.Check(); err != nil {
			return store.UsageQuery{}, err
		}
	}
	edges := slices.Concat([]time.Time{r.Since}, r.Cuts, []time.Time{cmp.Or(r.Until, endOfTime)})
	for i, edge := range edges[1:] {
		if !edge.After(edges[i]) {
			return store.UsageQuery{}, model.InvalidArgument.Errorf("the range goes from %s to %s, which is not later",
				edges[i].Format(time.RFC3339), edge.Format(time.RFC3339))
		}
	}
	if r.HalfLife > 0 {
		const century = 100 * 365 * 24 * time.Hour
		oldest := now.Add(-min(r.HalfLife, century/halfLivesKept) * halfLivesKept)
		for i := range edges {
			if edges[i].Before(oldest) {
				edges[i] = oldest
			}
		}
	}
	return store.UsageQuery{Project: r.Project, By: r.By, Edges: edges, Now: now, HalfLife: r.HalfLife}, nil
}

// merge adds up the parts of each row. It orders the rows by period, and then with the most CPU time first.
func merge(parts []model.UsageRow) model.UsageReport {
	rows := []model.UsageRow{}
	positions := map[string]int{}
	for i := range parts {
		part := &parts[i]
		id := fmt.Sprintf("%d %q %q", part.Period, part.Key, part.Subkeys)
		at, known := positions[id]
		if !known {
			at = len(rows)
			positions[id] = at
			rows = append(rows, model.UsageRow{Key: part.Key, Subkeys: part.Subkeys, Period: part.Period})
		}
		rows[at].Add(part)
	}
	for i := range rows {
		round(&rows[i])
	}
	slices.SortFunc(rows, func(a, b model.UsageRow) int {
		return cmp.Or(a.Period-b.Period, cmp.Compare(b.CPUSeconds, a.CPUSeconds), cmp.Compare(a.Key, b.Key), slices.Compare(a.Subkeys, b.Subkeys))
	})
	return model.UsageReport{Rows: rows}
}

// round drops the digits that depend on the order in which the sums were made.
func round(row *model.UsageRow) {
	toMicros := func(seconds float64) float64 { return math.Round(seconds*1e6) / 1e6 }
	row.CPUSeconds = toMicros(row.CPUSeconds)
	row.CPUUsedSeconds = toMicros(row.CPUUsedSeconds)
	row.MemoryMiBSeconds = toMicros(row.MemoryMiBSeconds)
	for _, sums := range []map[string]float64{row.DeviceSeconds, row.VMSeconds} {
		for name, seconds := range sums {
			sums[name] = toMicros(seconds)
		}
	}
}

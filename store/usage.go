package store

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
)

// UsageQuery asks for sums over the records of use, and over the attempts and VMs that are under way.
type UsageQuery struct {
	Project string
	By      []model.Grouping
	// Edges are the start of the range, any times that divide it into periods, and its end, in order.
	Edges []time.Time
	Now   time.Time
	// HalfLife, unless it is zero, halves the weight of use each time that it passes.
	HalfLife time.Duration
}

func (q *UsageQuery) hasCuts() bool { return len(q.Edges) > 2 }

// maxUsageGroups bounds the memory of one report.
const maxUsageGroups = 100_000

// Usage returns partial sums in no order. Several may belong to one row of a report.
func (s *Store) Usage(ctx context.Context, q UsageQuery) (parts []model.UsageRow, err error) {
	err = s.snapshot(ctx, func(tx pgx.Tx) error {
		// Postgres cannot guess how many values a label has, and would sort all records or group them on disk.
		// The records of a range lie side by side, so the kernel reads ahead without a hint for each page.
		_, err := tx.Exec(ctx, `SET LOCAL enable_sort = off; SET LOCAL work_mem = '64MB'; SET LOCAL plan_cache_mode = force_custom_plan;
SET LOCAL effective_io_concurrency = 0`)
		if err != nil {
			return err
		}
		for _, source := range []usageSource{endedAttempts, runningAttempts, allVMs} {
			more, err := q.sum(ctx, tx, source)
			if err != nil {
				return fmt.Errorf("sum up usage: %w", err)
			}
			parts = append(parts, more...)
		}
		return nil
	})
	if len(parts) > maxUsageGroups {
		return nil, model.InvalidArgument.Errorf("this report would have more than %d groups; choose a shorter range or another grouping", maxUsageGroups)
	}
	return parts, err
}

// usageSource is a set of runs.
type usageSource struct {
	// table has the columns of usage_attempts that sums need. It is given a function that adds the present time as an argument.
	table func(now func() string) string
	isVMs bool // Its column devices then has the machine type.
}

var (
	endedAttempts = usageSource{table: func(func() string) string { return "usage_attempts" }}

	// The running tasks of a large array are mostly its last, so the search for them begins there and stops once it has all.
	runningAttempts = usageSource{table: func(now func() string) string {
		return `(` + usageOfAttempt("greatest(a.start_time, "+now()+")") + ` FROM job_states s,
	LATERAL (` + usageOfJob("j.number = s.job") + ` OFFSET 0) j,
	LATERAL (SELECT * FROM attempts WHERE job = s.job AND state = 'RUNNING' ORDER BY task DESC LIMIT s.running) a, ` + measuredUsage + `
WHERE s.end_time IS NULL AND s.running > 0)`
	}}

	allVMs = usageSource{isVMs: true, table: func(now func() string) string {
		return `(SELECT v.*, date_part('epoch', end_time - start_time) AS seconds, 0 AS cpus, 0 AS memory_mib, 0 AS cpu_used,
	machine_type AS devices, j.owner, j.project, j.labels
FROM (TABLE usage_vms UNION ALL ` + usageOfVMs(now()) + `) v JOIN usage_jobs j ON j.number = v.job)`
	}}
)

// usageGroup is the sums of the runs that share their keys, their period and their devices.
type usageGroup struct {
	model.UsageRow
	keys    []string
	devices string
	seconds float64
}

func (q *UsageQuery) sum(ctx context.Context, tx pgx.Tx, source usageSource) ([]model.UsageRow, error) {
	var args params
	sql := q.sumSQL(&args, source)
	groups, err := collect(ctx, tx, func(g *usageGroup) []any {
		return []any{&g.keys, &g.Period, &g.devices, &g.Attempts, &g.seconds, &g.CPUSeconds, &g.MemoryMiBSeconds, &g.CPUUsedSeconds}
	}, sql, args...)
	if err != nil {
		return nil, err
	}
	rows := make([]model.UsageRow, len(groups))
	decoded := map[string]map[string]int64{"": nil} // Many groups have the same devices.
	for i := range groups {
		g := &groups[i]
		row := &rows[i]
		*row = g.UsageRow
		row.Key = g.keys[0]
		row.Subkeys = g.keys[1:]
		if source.isVMs {
			row.Attempts = 0
			row.VMSeconds = map[string]float64{g.devices: g.seconds}
			continue
		}
		devices, isDecoded := decoded[g.devices]
		if !isDecoded {
			if err := json.Unmarshal([]byte(g.devices), &devices); err != nil {
				return nil, err
			}
			decoded[g.devices] = devices
		}
		row.DeviceSeconds = (&model.Resources{Devices: devices}).Over(g.seconds).DeviceSeconds
	}
	return rows, nil
}

var usageColumns = map[model.Grouping]string{model.ByUser: "owner", model.ByProject: "project", model.ByQueue: "queue", model.ByPool: "pool"}

// sumSQL reads the runs once, and groups them. Runs without labels are kept apart by job, whose labels are looked up afterwards.
func (q *UsageQuery) sumSQL(args *params, source usageSource) string {
	var columns, names, keys []string
	for i, by := range q.By {
		name := fmt.Sprint("key", i)
		column, key := usageColumns[by], name
		if label, isLabel := by.Label(); isLabel {
			arg := args.add(label) + "::text"
			column = `(labels->>` + arg + `) COLLATE "C"`
			key = `coalesce(` + name + `, CASE WHEN job IS NOT NULL THEN coalesce(
	(SELECT labels->>` + arg + ` FROM usage_jobs WHERE number = job),
	(SELECT labels->>` + arg + ` FROM (` + usageOfJob("j.number = job") + `) running)) END, '')`
		}
		columns = append(columns, column+" AS "+name)
		names = append(names, name)
		keys = append(keys, key+` COLLATE "C"`)
	}
	if slices.ContainsFunc(q.By, isLabel) {
		columns = append(columns, "CASE WHEN labels IS NULL THEN job END AS job")
		names = append(names, "job")
	}
	grouped := strings.Join(names, ", ") + ", devices"
	runs := q.runsSQL(args, source, strings.Join(columns, ", "))
	period := "0"
	if q.hasCuts() {
		if q.HalfLife == 0 {
			runs = q.bundlesSQL(args, runs, grouped)
		}
		period = "period"
		grouped += ", period"
	}
	return `SELECT ARRAY[` + strings.Join(keys, ", ") + `], ` + period + `, devices, runs, seconds, cpu, memory, used FROM (
	SELECT ` + grouped + `, sum(runs) AS runs, sum(seconds * part) AS seconds, sum(cpu * part) AS cpu, sum(memory * part) AS memory, sum(used * part) AS used
	FROM (` + q.partsSQL(args, runs) + `) parts GROUP BY ` + grouped + ` LIMIT ` + args.add(maxUsageGroups+1) + `
) sums`
}

func isLabel(by model.Grouping) bool {
	_, found := by.Label()
	return found
}

func timeArg(args *params, t time.Time) string { return args.add(t) + "::timestamptz" }

func timesArg(args *params, times []time.Time) string {
	return "(" + args.add(times) + "::timestamptz[])"
}

func (q *UsageQuery) rangeArgs(args *params) (from, to string) {
	return timeArg(args, q.Edges[0]), timeArg(args, q.Edges[len(q.Edges)-1])
}

// runsSQL selects some columns and the amounts of each run that touches the range.
func (q *UsageQuery) runsSQL(args *params, source usageSource, columns string) string {
	now := func() string { return timeArg(args, q.Now) }
	where := touches(q.rangeArgs(args))
	if q.Project != AnyScope {
		where += ` AND project = ` + args.add(q.Project)
	}
	return `SELECT ` + columns + `, devices, start_time, end_time, 1 AS runs, seconds, cpus * seconds AS cpu, memory_mib * seconds AS memory, cpu_used AS used
FROM ` + source.table(now) + ` runs WHERE ` + where
}

// fence keeps Postgres from merging a subquery into its parent. Without the quotes, it would also keep the parent on one core.
const fence = ` OFFSET '0'`

// bundlesSQL adds up the runs of a group that lie within one period, or that have the same start and end.
// Such a bundle is divided among the periods just as a run is, and there are far fewer of them.
// The fence hides that the groups come from times. Postgres would expect one for each run, and use a single core.
func (q *UsageQuery) bundlesSQL(args *params, runs, grouped string) string {
	edges := timesArg(args, q.Edges)
	first, last := `width_bucket(start_time, `+edges+`)`, `width_bucket(end_time, `+edges+`)`
	return `SELECT ` + grouped + `, min(start_time) AS start_time, max(end_time) AS end_time,
	count(*)::int AS runs, sum(seconds) AS seconds, sum(cpu) AS cpu, sum(memory) AS memory, sum(used) AS used
FROM (SELECT *, ` + last + ` AS last, CASE WHEN ` + first + ` < ` + last + ` THEN ARRAY[start_time, end_time] END AS span FROM (` + runs + `) runs` + fence + `) runs
GROUP BY ` + grouped + `, last, span`
}

// partsSQL selects each run once for each period that it touches, with the part of it that counts there.
func (q *UsageQuery) partsSQL(args *params, runs string) string {
	var from, to string
	if q.hasCuts() {
		cuts, edges := timesArg(args, q.Edges[1:len(q.Edges)-1]), timesArg(args, q.Edges)
		from = edges + "[period + 1]"
		to = edges + "[period + 2]"
		runs = `SELECT * FROM (
	SELECT *, generate_series(width_bucket(start_time, ` + cuts + `), width_bucket(end_time, ` + cuts + `)) AS period FROM (` + runs + `) runs
) runs WHERE end_time > ` + from + ` OR start_time >= ` + from
	} else {
		from, to = q.rangeArgs(args)
	}
	start, end := "greatest(start_time, "+from+")", "least(end_time, "+to+")"
	if q.HalfLife == 0 {
		// Nearly all runs lie within one period, and are spared the arithmetic of times.
		return `SELECT *, CASE WHEN start_time >= ` + from + ` AND end_time <= ` + to + ` THEN 1
	ELSE date_part('epoch', ` + end + ` - ` + start + `) / date_part('epoch', end_time - start_time) END AS part FROM (` + runs + `) runs`
	}
	rate := args.add(math.Ln2/q.HalfLife.Seconds()) + "::float8"
	weightAt := func(t string) string {
		return `exp(least(0, date_part('epoch', ` + t + ` - ` + timeArg(args, q.Now) + `)) * ` + rate + `)`
	}
	part := `(` + weightAt(end) + ` - ` + weightAt(start) + `) / ` + rate + ` / greatest(seconds, 1e-6)`
	return `SELECT *, ` + part + ` AS part FROM (` + runs + `) runs` + fence // This works out the part once, and not for each sum.
}

// touches holds for a run that lies in a range at least in part. A run that ends just as the range starts does not.
func touches(from, to string) string {
	return `end_time >= ` + from + ` AND start_time < ` + to + ` AND (end_time > ` + from + ` OR start_time >= ` + from + `)`
}

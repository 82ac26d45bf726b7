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
		_, err := tx.Exec(ctx, `SET LOCAL enable_sort = off; SET LOCAL work_mem = '64MB'; SET LOCAL plan_cache_mode = force_custom_plan`)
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
		devices, err := decodeDevices(g.devices)
		if err != nil {
			return nil, err
		}
		row.DeviceSeconds = (&model.Resources{Devices: devices}).Over(g.seconds).DeviceSeconds
	}
	return rows, nil
}

func decodeDevices(text string) (counts map[string]int64, err error) {
	if text != "" {
		err = json.Unmarshal([]byte(text), &counts)
	}
	return counts, err
}

var usageColumns = map[model.Grouping]string{model.ByUser: "owner", model.ByProject: "project", model.ByQueue: "queue", model.ByPool: "pool"}

// sumSQL reads the runs once, and groups them. Runs without labels are kept apart by job, whose labels are looked up afterwards.
func (q *UsageQuery) sumSQL(args *params, source usageSource) string {
	var groups, names, keys []string
	for i, by := range q.By {
		name := fmt.Sprint("key", i)
		group, key := usageColumns[by], name
		if label, isLabel := by.Label(); isLabel {
			arg := args.add(label) + "::text"
			group = `(labels->>` + arg + `) COLLATE "C"`
			key = `coalesce(` + name + `, CASE WHEN job IS NOT NULL THEN coalesce(
	(SELECT labels->>` + arg + ` FROM usage_jobs WHERE number = job),
	(SELECT labels->>` + arg + ` FROM (` + usageOfJob("j.number = job") + `) running)) END, '')`
		}
		groups = append(groups, group)
		names = append(names, name)
		keys = append(keys, key+` COLLATE "C"`)
	}
	if slices.ContainsFunc(q.By, isLabel) {
		groups = append(groups, "CASE WHEN labels IS NULL THEN job END")
		names = append(names, "job")
	}
	period := "0"
	if q.hasCuts() {
		period = "period"
		groups = append(groups, period)
		names = append(names, period)
	}
	grouped := strings.Join(groups, ", ") + ", devices"
	return `SELECT ARRAY[` + strings.Join(keys, ", ") + `], ` + period + `, devices, runs, seconds, cpu, memory, used FROM (
	SELECT ` + grouped + `, count(*), sum(seconds * part), sum(cpus * seconds * part), sum(memory_mib * seconds * part), sum(cpu_used * part)
	FROM (` + q.partsSQL(args, source) + `) parts GROUP BY ` + grouped + ` LIMIT ` + args.add(maxUsageGroups+1) + `
) sums (` + strings.Join(names, ", ") + `, devices, runs, seconds, cpu, memory, used)`
}

func isLabel(by model.Grouping) bool {
	_, found := by.Label()
	return found
}

// partsSQL selects each run once for each period that it touches, with the part of it that counts there.
func (q *UsageQuery) partsSQL(args *params, source usageSource) string {
	timeArg := func(t time.Time) string { return args.add(t) + "::timestamptz" }
	now := func() string { return timeArg(q.Now) }
	from, to := timeArg(q.Edges[0]), timeArg(q.Edges[len(q.Edges)-1])
	runs := ` FROM ` + source.table(now) + ` runs WHERE ` + touches(from, to)
	if q.Project != AnyScope {
		runs += ` AND project = ` + args.add(q.Project)
	}
	if q.hasCuts() {
		cuts := args.add(q.Edges[1:len(q.Edges)-1]) + "::timestamptz[]"
		edges := "(" + args.add(q.Edges) + "::timestamptz[])"
		from = edges + "[period + 1]"
		to = edges + "[period + 2]"
		runs = ` FROM (SELECT *, generate_series(width_bucket(start_time, ` + cuts + `), width_bucket(end_time, ` + cuts + `)) AS period` + runs + `) runs
WHERE end_time > ` + from + ` OR start_time >= ` + from
	}
	start, end := "greatest(start_time, "+from+")", "least(end_time, "+to+")"
	// Nearly all runs lie within one period, and are spared the arithmetic of times.
	part := `CASE WHEN start_time >= ` + from + ` AND end_time <= ` + to + ` THEN 1 ELSE date_part('epoch', ` + end + ` - ` + start + `) / seconds END`
	if q.HalfLife == 0 {
		return `SELECT *, ` + part + ` AS part` + runs
	}
	rate := args.add(math.Ln2/q.HalfLife.Seconds()) + "::float8"
	weightAt := func(t string) string {
		return `exp(least(0, date_part('epoch', ` + t + ` - ` + now() + `)) * ` + rate + `)`
	}
	part = `(` + weightAt(end) + ` - ` + weightAt(start) + `) / ` + rate + ` / greatest(seconds, 1e-6)`
	return `SELECT *, ` + part + ` AS part` + runs + ` OFFSET 0` // This works out the part once, and not for each sum.
}

// touches holds for a run that lies in a range at least in part. A run that ends just as the range starts does not.
func touches(from, to string) string {
	return `end_time >= ` + from + ` AND start_time < ` + to + ` AND (end_time > ` + from + ` OR start_time >= ` + from + `)`
}

//go:build real

package e2e

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// usageRecords lists the records of a job's use.
func usageRecords(client rig.Client, id string) (all []model.Attempt) {
	path := fmt.Sprint("/candor/v1/usage:records?job=", client.Summary(id).Number, "&pageToken=")
	for token := ""; ; {
		page := rig.Get[model.JobRecords](client, path+token)
		for _, job := range page.Jobs {
			all = append(all, job.Attempts...)
		}
		token = page.NextPageToken
		if token == "" {
			return all
		}
	}
}

// charge is what an attempt costs. Each task of the load reserves one CPU.
type charge struct {
	attemptKey
	node    string
	ran     time.Duration
	cpuTime time.Duration
}

func chargeOf(a model.Attempt) charge {
	c := charge{attemptKey: attemptKey{a.Task, a.Number}, node: a.Node}
	if !a.StartTime.IsZero() {
		c.ran = a.EndTime.Sub(a.StartTime)
	}
	if a.Outcome != nil {
		c.cpuTime = time.Duration(a.Outcome.Usage.CPUTime)
	}
	return c
}

// usage checks that a job has one record for each attempt that began or failed, and no other.
func (c *checker) usage(j *trackedJob, e evidence) {
	records := slices.Clone(e.usage)
	for _, a := range e.attempts {
		isFree := a.Outcome == nil || a.StartTime.IsZero() && a.Outcome.Stopped != ""
		if isFree {
			continue
		}
		want := chargeOf(a)
		c.charged.Attempts++
		c.charged.CPUSeconds += want.ran.Seconds()
		at := slices.IndexFunc(records, func(r model.Attempt) bool { return chargeOf(r).attemptKey == want.attemptKey })
		if at < 0 {
			c.violated(j, "attempt %d of task %d has no record of its use", a.Number, a.Task)
			continue
		}
		got := chargeOf(records[at])
		got.cpuTime = time.Duration(records[at].Usage.CPUTime)
		// A lost attempt has no final figure, and is charged what its node had last reported.
		isSameCPUTime := want.cpuTime == 0 || (got.cpuTime-want.cpuTime).Abs() < time.Microsecond
		if got.node != want.node || got.ran != want.ran || !isSameCPUTime {
			c.violated(j, "the record of use says %+v, and the attempt %+v", got, want)
		}
		records = slices.Delete(records, at, at+1)
		c.prove(provedUsage)
	}
	for _, r := range records {
		c.violated(j, "a record of use is left over, for attempt %d of task %d", r.Number, r.Task)
	}
}

// usageTotal checks the report that `candor usage` shows, once all jobs have been checked.
func (c *checker) usageTotal(report model.UsageReport) {
	total := report.Total()
	if total.Attempts != c.charged.Attempts || math.Abs(total.CPUSeconds-c.charged.CPUSeconds) > 0.001 {
		c.violations = append(c.violations, fmt.Sprintf("the report of usage has %d attempts and %.3f CPU seconds, and the jobs have %d and %.3f",
			total.Attempts, total.CPUSeconds, c.charged.Attempts, c.charged.CPUSeconds))
	}
}

// Each case spoils the record or the report for a job whose first attempt was taken back, and whose second ran for 2 s.
func TestTheCheckerJudgesUsage(t *testing.T) {
	start := time.Now()
	used := model.Usage{CPUTime: model.Duration(time.Second)}
	unused := model.Attempt{EndTime: start, Outcome: &model.Outcome{Stopped: model.StopUnused}}
	ran := model.Attempt{Number: 1, StartTime: start, EndTime: start.Add(2 * time.Second), Outcome: &model.Outcome{Usage: used}, Usage: used}
	for name, test := range map[string]struct {
		spoil func(*evidence, *model.UsageRow)
		want  string
	}{
		"equal":              {func(*evidence, *model.UsageRow) {}, ""},
		"missing":            {func(e *evidence, _ *model.UsageRow) { e.usage = nil }, "no record of its use"},
		"doubled":            {func(e *evidence, _ *model.UsageRow) { e.usage = append(e.usage, ran) }, "left over"},
		"for an unused one":  {func(e *evidence, _ *model.UsageRow) { e.usage = append(e.usage, unused) }, "left over"},
		"too short":          {func(e *evidence, _ *model.UsageRow) { e.usage[0].EndTime = start }, "the record of use says"},
		"without CPU time":   {func(e *evidence, _ *model.UsageRow) { e.usage[0].Usage = model.Usage{} }, "the record of use says"},
		"still counting":     {func(_ *evidence, r *model.UsageRow) { r.CPUSeconds++ }, "the report of usage"},
		"a stranger's added": {func(_ *evidence, r *model.UsageRow) { r.Attempts++ }, "the report of usage"},
	} {
		e := evidence{attempts: []model.Attempt{unused, ran}, usage: []model.Attempt{ran}}
		row := model.UsageRow{Attempts: 1, ResourceTime: model.ResourceTime{CPUSeconds: 2}}
		test.spoil(&e, &row)
		c := &checker{}
		c.usage(&trackedJob{}, e)
		c.usageTotal(model.UsageReport{Rows: []model.UsageRow{row}})
		c.expect(t, name, test.want)
	}
}

package sampler

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/profile"
)

const (
	// A coarse series is thinned to half whenever it reaches maxCoarseRows. One with fewer
	// than minCoarseRows is not worth reporting.
	minCoarseRows, maxCoarseRows = 3, 120
	// In a full profile, the number of samples in a row doubles after every rowsPerScale rows.
	rowsPerScale = 20_000
	// A report is sent after flushEvery rows, but no sooner than minDelay and no later than
	// maxDelay after the one before.
	flushEvery = 5
	minDelay   = time.Second
	maxDelay   = time.Minute
)

// series merges samples into rows, and reports the rows.
//
// A job that asked for a profile gets every row, in numbered parts. Any other job gets a coarse
// series, which has a bounded number of rows and is reported whole each time.
type series struct {
	target *Target
	name   string

	samplesPerRow int
	samples       [][]float64 // those of the next row
	rows          [][]float64 // those not yet reported, or all rows of a coarse series
	lastPart      [][]float64 // the rows of the last report, unless the series is coarse
	elapsed       float64     // at the end of the last row
	totalRows     int
	unsentRows    int
	part          int // the number of the next report
	flushed       time.Time
	unavailable   string // the last reason that was reported for having no samples
}

func (s *series) isCoarse() bool { return s.target.Profile == "" }

func (s *series) add(now time.Time, sample []float64) {
	s.samples = append(s.samples, sample)
	if len(s.samples) < s.samplesPerRow {
		return
	}
	s.finishRow()
	s.totalRows++
	switch {
	case s.isCoarse() && len(s.rows) == maxCoarseRows:
		s.rows = profile.Thin(s.name, s.rows, maxCoarseRows/2)
		s.samplesPerRow *= 2
	case !s.isCoarse() && s.totalRows%rowsPerScale == 0:
		s.samplesPerRow *= 2
	}
	waited := now.Sub(s.flushed)
	batchIsReady := s.unsentRows >= flushEvery && waited >= minDelay
	if batchIsReady || waited >= maxDelay {
		s.flush(now)
	}
}

// finishRow merges the pending samples into a row.
func (s *series) finishRow() {
	row := profile.Merge(s.name, s.elapsed, s.samples)
	s.elapsed = row[profile.Elapsed]
	s.rows = append(s.rows, row)
	s.samples = nil
	s.unsentRows++
}

// raiseLast lets the last sample stand also for a higher value that came after it. The next flush reports that.
func (s *series) raiseLast(item int, value float64) {
	latest := slices.Concat(s.lastPart, s.rows, s.samples)
	if len(latest) == 0 || latest[len(latest)-1][item] >= value {
		return
	}
	latest[len(latest)-1][item] = value
	if s.unsentRows > 0 || len(s.samples) > 0 {
		return
	}
	s.unsentRows = 1
	if !s.isCoarse() { // The last part is sent again.
		s.rows = s.lastPart
		s.part--
	}
}

func (s *series) flush(now time.Time) {
	if len(s.samples) > 0 { // The step has ended in the middle of a row.
		s.finishRow()
	}
	tooShort := s.isCoarse() && s.totalRows < minCoarseRows
	if s.unsentRows == 0 || tooShort {
		return
	}
	s.report(agentproto.Samples{Part: s.part, Data: slices.Concat(s.rows...)})
	s.unsentRows = 0
	s.flushed = now
	if !s.isCoarse() {
		s.lastPart = s.rows
		s.rows = nil
		s.part++
	}
}

// reportUnavailable tells the server why a profile's series has no samples yet. If samples
// follow, their first part replaces the reason.
func (s *series) reportUnavailable(why error) {
	if s.isCoarse() || s.totalRows > 0 || s.unavailable == why.Error() {
		return
	}
	s.unavailable = why.Error()
	s.report(agentproto.Samples{Unavailable: s.unavailable})
}

func (s *series) report(part agentproto.Samples) {
	part.Step = s.target.Step
	part.Rank = s.target.Rank
	part.Series = s.name
	s.target.Report(&part)
}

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
	s.rows = append(s.rows, profile.Merge(s.name, s.samples))
	s.samples = nil
	s.unsentRows++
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

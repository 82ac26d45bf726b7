package sampler

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/profile"
)

const (
	// A coarse series is halved whenever it reaches maxCoarseRows. One with fewer than
	// minCoarseRows is not worth a write.
	minCoarseRows, maxCoarseRows = 3, 120
	// A profile's rows each cover twice as many samples after every rowsPerScale.
	rowsPerScale = 20_000
	// A report is sent after flushEvery rows, but no later than maxDelay.
	flushEvery = 5
	maxDelay   = time.Minute
)

// series gathers rows, and reports them in parts.
type series struct {
	target *Target
	name   string

	group   int         // the samples that make a row
	samples [][]float64 // of the next row
	rows    [][]float64 // not yet reported; of a coarse series, all
	count   int         // of rows so far
	unsent  int
	part    int
	flushed time.Time
	lacking string
}

func (s *series) isCoarse() bool { return s.target.Profile == "" }

func (s *series) add(now time.Time, sample []float64) {
	if s.samples = append(s.samples, sample); len(s.samples) < s.group {
		return
	}
	s.rows, s.samples = append(s.rows, profile.Merge(s.name, s.samples)), nil
	s.count, s.unsent = s.count+1, s.unsent+1
	switch {
	case s.isCoarse() && len(s.rows) == maxCoarseRows:
		s.rows, s.group = profile.Thin(s.name, s.rows, maxCoarseRows/2), 2*s.group
	case !s.isCoarse() && s.count%rowsPerScale == 0:
		s.group *= 2
	}
	if waited := now.Sub(s.flushed); s.unsent >= flushEvery && waited >= time.Second || waited >= maxDelay {
		s.flush(now)
	}
}

func (s *series) flush(now time.Time) {
	if len(s.samples) > 0 { // the step has ended within a row
		s.rows, s.samples, s.unsent = append(s.rows, profile.Merge(s.name, s.samples)), nil, s.unsent+1
	}
	if s.unsent == 0 || s.isCoarse() && s.count < minCoarseRows {
		return
	}
	s.report(agentproto.Samples{Part: s.part, Data: slices.Concat(s.rows...)})
	if s.unsent, s.flushed = 0, now; !s.isCoarse() {
		s.rows, s.part = nil, s.part+1
	}
}

// lack says why there is no sample. A first part that comes later replaces that.
func (s *series) lack(why error) {
	if s.lacking != why.Error() && s.count == 0 && !s.isCoarse() {
		s.lacking = why.Error()
		s.report(agentproto.Samples{Unavailable: s.lacking})
	}
}

func (s *series) report(part agentproto.Samples) {
	part.Step, part.Rank, part.Series = s.target.Step, s.target.Rank, s.name
	s.target.Report(&part)
}

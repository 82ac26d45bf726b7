package jobspec

import (
	"github.com/candor-batch/candor/internal/spec/outputglob"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

// outputs refuses at submission what would otherwise lose a task's results at its end.
func (c *checker) outputs(o *Options) {
	const field = "candor.outputs"
	if len(o.Outputs) > outputglob.MaxPatterns {
		c.Failf(field, "has %d patterns, and may have %d; name their folder, or use *", len(o.Outputs), outputglob.MaxPatterns)
		return
	}
	for i, text := range o.Outputs {
		if _, err := outputglob.Parse(text); err != nil {
			c.Failf(syntax.Index(field, i), "%s %v", syntax.Quote(text), err)
		}
	}
	if len(o.Outputs) > 0 && o.Slurm != nil && o.Slurm.WorkDir != "" {
		c.Failf(field, "come from the task's own folder, but this script runs in %s, where its files stay anyway", syntax.Quote(o.Slurm.WorkDir))
	}
}

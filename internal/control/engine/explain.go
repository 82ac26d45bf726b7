package engine

import (
	"context"

	"github.com/candor-batch/candor/internal/control/explain"
)

// ExplainTask is Explain for one task.
func (e *Engine) ExplainTask(ctx context.Context, number int64, task int, seesAll bool) (explain.Wait, error) {
	return decide(ctx, e, func(t *term) (explain.Wait, error) {
		t.admitThrough(number)
		return t.machine.ExplainTask(t.now, number, task, seesAll), nil
	})
}

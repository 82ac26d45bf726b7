package filter_test

import (
	"errors"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/filter"
)

// A filter is refused as the caller's mistake, or is the opposite of its own negation.
func FuzzParse(f *testing.F) {
	f.Add(`status.state="FAILED" AND (labels."a-b":* OR NOT priority >= 3)`)
	f.Add(`log_id("x") "exitCode 50005" -textPayload=~"a.*"`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) (filter.Expr, error){filter.Parse, filter.ParseLogs} {
			expr, err := parse(text)
			if err != nil && !errors.Is(err, model.InvalidArgument) {
				t.Error(err)
			}
			opposite, oppositeErr := parse("NOT (" + text + "\n)")
			if err != nil || oppositeErr != nil || expr == nil {
				continue
			}
			holds := func(e filter.Expr) bool {
				result, _ := filter.Eval(e, func(c filter.Comparison) (bool, error) { return len(c.Value)%2 == 0, nil })
				return result
			}
			if holds(expr) == holds(opposite) {
				t.Errorf("%#v and %#v agree", expr, opposite)
			}
		}
	})
}

// Package filter reads the filters of Google's list methods, such as
// `labels.team=a AND NOT status.state="FAILED"`. It is internal to Candor.
package filter

import (
	"maps"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/model"
)

// Expr is an And, an Or, a Not or a Comparison.
type Expr interface{ isExpr() }

// The kinds of expression.
type (
	And []Expr
	Or  []Expr
	Not struct{ Expr Expr }

	Comparison struct {
		Path     []string
		Operator Operator
		Value    string
	}
)

func (And) isExpr()        {}
func (Or) isExpr()         {}
func (Not) isExpr()        {}
func (Comparison) isExpr() {}

// Operator is one of = != < <= > >= and the colon.
type Operator string

// The operators other than <, <=, > and >=.
const (
	Equal    Operator = "="
	NotEqual Operator = "!="
	Has      Operator = ":"

	// Only ParseLogs gives these.
	Matches Operator = "=~"
	Differs Operator = "!~"
	Call    Operator = "()" // the path is a function's name, and the value its argument
)

// Fold gives a path one spelling, whatever its letter case and underscores.
func Fold(path []string) string {
	return strings.ToLower(strings.ReplaceAll(strings.Join(path, "."), "_", ""))
}

// Unknown returns the error for a field that cannot be filtered by. It names the known fields.
func (c Comparison) Unknown(known string) error {
	return model.InvalidArgument.Errorf("filter: cannot filter by %q; use %s", strings.Join(c.Path, "."), known)
}

// Enum reads the value as one of some upper-case names.
func (c Comparison) Enum(names map[string]int32) (string, error) {
	field := strings.Join(c.Path, ".")
	if c.Operator != Equal && c.Operator != NotEqual && c.Operator != Has {
		return "", model.InvalidArgument.Errorf("filter: %s is compared with = or !=, not with %s", field, c.Operator)
	}
	name := strings.ToUpper(c.Value)
	if _, ok := names[name]; !ok {
		return "", model.InvalidArgument.Errorf("filter: %s cannot be %q; it is one of %s",
			field, c.Value, strings.Join(slices.Sorted(maps.Keys(names)), ", "))
	}
	return name, nil
}

// Is reports whether the comparison holds, given whether the value was equal.
func (c Comparison) Is(equal bool) bool { return equal != (c.Operator == NotEqual) }

// Eval evaluates an expression, calling holds for each comparison. It never
// short-circuits, so that a bad comparison is refused wherever it stands. A nil
// expression is true.
func Eval(expr Expr, holds func(Comparison) (bool, error)) (bool, error) {
	switch e := expr.(type) {
	case And:
		n, err := count(e, holds)
		return n == len(e), err
	case Or:
		n, err := count(e, holds)
		return n > 0, err
	case Not:
		inner, err := Eval(e.Expr, holds)
		return !inner, err
	case Comparison:
		return holds(e)
	}
	return true, nil
}

func count(exprs []Expr, holds func(Comparison) (bool, error)) (n int, err error) {
	for _, e := range exprs {
		ok, err := Eval(e, holds)
		if err != nil {
			return 0, err
		}
		if ok {
			n++
		}
	}
	return n, nil
}

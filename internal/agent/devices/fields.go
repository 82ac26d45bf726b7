package devices

import (
	"errors"
	"fmt"
	"slices"

	"github.com/candor-batch/candor/internal/spec/syntax"
)

// readFields gives an object's single values and nulls by name.
// An unknown key is refused: a misspelt "healthy" must not pass for health.
func readFields(object *syntax.Node, names ...string) (map[string]*syntax.Node, error) {
	if object.Kind != syntax.Object {
		return nil, mistake(object, "an object")
	}
	fields := map[string]*syntax.Node{}
	for i := range object.Children {
		member := &object.Children[i]
		switch name := syntax.Fold(member.Key); {
		case member.Kind == syntax.Flawed:
			return nil, fmt.Errorf("%s: %s", member.Key, member.Text)
		case !slices.Contains(names, name):
			return nil, fmt.Errorf("%s is not one of %s", syntax.Quote(member.Key), syntax.OneOf(names))
		case fields[name] != nil:
			return nil, fmt.Errorf("%s is given twice", name)
		case member.Kind == syntax.List || member.Kind == syntax.Object:
			return nil, fmt.Errorf("%s %w", name, mistake(member, "a single value"))
		default:
			fields[name] = member
		}
	}
	return fields, nil
}

func mistake(n *syntax.Node, want string) error {
	if n.Kind == syntax.Flawed {
		return errors.New(n.Text)
	}
	return errors.New(n.Mismatch(want))
}

// text is "" for a field that is absent or null.
func text(field *syntax.Node) string {
	if field == nil || field.Kind != syntax.Scalar {
		return ""
	}
	return oneLine(field.Text)
}

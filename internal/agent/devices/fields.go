package devices

import (
	"errors"
	"fmt"
	"slices"

	"github.com/candor-batch/candor/internal/spec/syntax"
)

// readFields returns an object's fields by name. Each must be a single value or null. It refuses
// an unknown key, because a device with a misspelt "healthy" would otherwise count as healthy.
func readFields(object *syntax.Node, names ...string) (map[string]*syntax.Node, error) {
	if object.Kind != syntax.Object {
		return nil, mismatch(object, "an object")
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
			return nil, fmt.Errorf("%s %w", name, mismatch(member, "a single value"))
		default:
			fields[name] = member
		}
	}
	return fields, nil
}

// mismatch returns the error for a node that is not of the wanted kind.
func mismatch(n *syntax.Node, want string) error {
	if n.Kind == syntax.Flawed {
		return errors.New(n.Text)
	}
	return errors.New(n.Mismatch(want))
}

// text returns a field's value on one line, or "" if the field is absent or null.
func text(field *syntax.Node) string {
	if field == nil || field.Kind != syntax.Scalar {
		return ""
	}
	return oneLine(field.Text)
}

package clusterfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/spec/syntax"
)

// maxItems bounds each list and map, far above what a cluster has.
const maxItems = 10_000

// reader walks a syntax tree. It goes on past a mistake, leaving that value out.
type reader struct {
	syntax.Problems
	lines map[string]int // by path
}

// decoder reads the node at a path into the variable that the decoder was made for.
type decoder func(at string, n *syntax.Node) error

type field struct {
	name   string
	decode decoder
}

func (r *reader) read(at string, n *syntax.Node, decode decoder) {
	r.lines[at] = n.Line
	if err := decode(at, n); err != nil {
		r.Unreadable(at, n, err.Error())
	}
}

func (r *reader) object(fields ...field) decoder {
	return func(at string, n *syntax.Node) error {
		if n.Kind != syntax.Object {
			return errors.New(n.Mismatch(fmt.Sprintf(`an object, such as {"%s": ...}`, fields[0].name)))
		}
		seen := make([]*syntax.Node, len(fields))
		for i := range n.Children {
			member := &n.Children[i]
			key := syntax.Fold(member.Key)
			f := slices.IndexFunc(fields, func(f field) bool { return strings.EqualFold(f.name, key) })
			switch {
			case f < 0:
				r.unknown(at, member, fields)
			case seen[f] != nil:
				r.Unreadable(syntax.Join(at, fields[f].name), member, member.GivenTwice(seen[f]))
			default:
				seen[f] = member
				r.member(at, member, fields[f])
			}
		}
		return nil
	}
}

// member reads one field of an object. An explicit null counts as a field that was
// left out. A key with nothing after it goes to the decoder, which may refuse it.
func (r *reader) member(object string, n *syntax.Node, f field) {
	isNull := n.Kind == syntax.Null || n.Kind == syntax.Blank
	if isNull && !n.Empty() {
		return
	}
	r.read(syntax.Join(object, f.name), n, f.decode)
}

func (r *reader) unknown(object string, n *syntax.Node, fields []field) {
	if r.Full() {
		return
	}
	var names []string
	for _, f := range fields {
		names = append(names, f.name)
	}
	at := syntax.Join(object, n.Key)
	message := "unknown field; check the indentation. The fields here are " + strings.Join(names, ", ")
	switch like := syntax.Nearest(n.Key, names); {
	case n.Kind == syntax.Flawed && n.Key == "":
		at = object
		message = n.Text
	case syntax.Placeholder(n.Key) != "":
		message = syntax.Unfilled(syntax.Placeholder(n.Key))
	case like != "":
		message = "unknown field; did you mean " + like + "?"
		r.Lose(syntax.Join(object, like))
	}
	r.Unreadable(at, n, message)
}

// present reads an optional object into a pointer, which stays nil if the object is absent.
func present[T any](into **T, object func(*T) decoder) decoder {
	return func(at string, n *syntax.Node) error {
		*into = new(T)
		return object(*into)(at, n)
	}
}

// list reads a list. A single value counts as a list of one.
func list[T any](r *reader, into *[]T, item func(*T) decoder) decoder {
	return func(at string, n *syntax.Node) error {
		items := n.Children
		if n.Kind != syntax.List && !n.Empty() {
			items = []syntax.Node{*n}
		}
		if len(items) > maxItems {
			return tooMany(len(items))
		}
		for i := range items {
			var value T
			r.read(syntax.Index(at, i), &items[i], item(&value))
			*into = append(*into, value) // A bad item is kept too, so that later items keep their indexes.
		}
		return nil
	}
}

// entries reads a map, whose keys may have several spellings.
func entries[T any](r *reader, into *map[string]T, canonical func(string) string, as func(*syntax.Node) (T, error)) decoder {
	return func(at string, n *syntax.Node) error {
		switch {
		case holdsNothing(n):
		case n.Kind != syntax.Object:
			return errors.New(n.Mismatch(`an object, such as {"NAME": VALUE}`))
		case len(n.Children) > maxItems:
			return tooMany(len(n.Children))
		}
		seen := map[string]*syntax.Node{}
		for i := range n.Children {
			entry := &n.Children[i]
			key := canonical(entry.Key)
			if earlier := seen[key]; earlier != nil {
				r.Unreadable(syntax.Join(at, key), entry, entry.GivenTwice(earlier))
				continue
			}
			if len(seen) == 0 {
				*into = map[string]T{}
			}
			seen[key] = entry
			var value T
			r.read(syntax.Join(at, key), entry, scalar(&value, as))
			(*into)[key] = value
		}
		return nil
	}
}

// holdsNothing reports whether a node is an empty map. That includes [], which is how some languages write one.
func holdsNothing(n *syntax.Node) bool {
	return n.Empty() || (n.Kind == syntax.List && len(n.Children) == 0)
}

func tooMany(n int) error { return fmt.Errorf("has %d entries; the limit is %d", n, maxItems) }

// scalar reads a single value. It refuses an empty one, because the default could
// silently choose another project or lift a limit.
func scalar[T any](into *T, as func(*syntax.Node) (T, error)) decoder {
	return func(_ string, n *syntax.Node) (err error) {
		if n.Empty() {
			return errors.New(syntax.NoValue)
		}
		*into, err = as(n)
		return err
	}
}

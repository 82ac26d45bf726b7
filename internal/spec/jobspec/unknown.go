package jobspec

import (
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/spec/syntax"
)

// unknown reports a member that its object has no field for, with what was
// probably meant: a field of a like name here, or of that name elsewhere.
func (r *reader) unknown(n *syntax.Node, s *shape) {
	if r.Full() {
		return
	}
	if n.Kind == syntax.Flawed && n.Key == "" {
		r.fail(n, n.Text)
		return
	}
	message := "unknown field; the fields here are " + strings.Join(s.names(), ", ")
	like := syntax.Nearest(n.Key, s.names())
	home := r.home(n.Key, s)
	switch {
	case syntax.Placeholder(n.Key) != "":
		message = syntax.Unfilled(syntax.Placeholder(n.Key))
	case like != "" && home != "":
		message = "unknown here; did you mean " + like + "? If not, move it to " + home
	case like != "":
		message = "unknown field; did you mean " + like + "?"
	case home != "":
		message = "is in the wrong place; move it to " + home + " (check the indentation and the brackets)"
	case s.find("secretVariables") != nil:
		message = "unknown field; a variable goes under " + syntax.Join(r.path(), "variables")
	}
	if like != "" {
		r.Lose(syntax.Join(r.path(), like))
	}
	if home != "" {
		r.Lose(home)
	}
	name := n.Key
	if f := jobShape().search(name); f != nil {
		name = f[len(f)-1].name
	}
	r.enterKey(name)
	r.fail(n, message)
	r.leave()
}

// home is the path of the field of this name that is fewest steps away from
// the object being read, or "".
func (r *reader) home(name string, s *shape) string {
	best, bestSteps := "", 0
	outer := r.trail
	for up := 0; ; up++ {
		if route := s.search(name); route != nil && (best == "" || up+len(route) < bestSteps) {
			best = outer.path()
			bestSteps = up + len(route)
			for i, f := range route {
				best = syntax.Join(best, f.name)
				if f.desc.IsList() && i < len(route)-1 {
					best = syntax.Index(best, 0)
				}
			}
		}
		for len(outer) > 0 && outer[len(outer)-1].field == nil {
			outer.leave()
		}
		if len(outer) == 0 {
			return best
		}
		s = outer[len(outer)-1].field.owner
		outer.leave()
	}
}

// search is the shortest route from an object down to an input field of this name.
func (s *shape) search(name string) []*field {
	if len(name) > syntax.MaxNameBytes {
		return nil
	}
	if f := s.find(name); f != nil && f.role != output {
		return []*field{f}
	}
	var best []*field
	for _, f := range s.inputs() {
		if f.shape == nil || f.desc.IsMap() {
			continue
		}
		if route := f.shape.search(name); route != nil && (best == nil || len(route)+1 < len(best)) {
			best = slices.Insert(route, 0, f)
		}
	}
	return best
}

func (s *shape) names() []string {
	var names []string
	for _, f := range s.inputs() {
		names = append(names, f.name)
	}
	return names
}

// example shows the start of such an object, for a message.
func (s *shape) example() string {
	if s.find("text") != nil {
		return `{"text": ...}`
	}
	return `{"` + s.names()[0] + `": ...}`
}

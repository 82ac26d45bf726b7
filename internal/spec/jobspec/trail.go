package jobspec

import (
	"strings"

	"github.com/candor-batch/candor/internal/spec/syntax"
)

// trail is where a walk stands. It becomes a path only when one is needed.
type trail []step

// step goes to a field of an object, a key of a map, or else an item of a list.
type step struct {
	field *field
	isKey bool
	key   string
	index int
}

func (t *trail) enterField(f *field) { *t = append(*t, step{field: f}) }
func (t *trail) enterKey(key string) { *t = append(*t, step{isKey: true, key: key}) }
func (t *trail) enterItem(i int)     { *t = append(*t, step{index: i}) }
func (t *trail) leave()              { *t = (*t)[:len(*t)-1] }

func (t *trail) path() string {
	path := ""
	for _, s := range *t {
		switch {
		case s.field != nil:
			path += "." + s.field.name
		case s.isKey:
			path += syntax.PathKey(s.key)
		default:
			path = syntax.Index(path, s.index)
		}
	}
	return strings.TrimPrefix(path, ".")
}

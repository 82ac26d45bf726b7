package runflags

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
)

// variables serves the task's variables and remembers which were asked for.
type variables struct {
	lookup func(string) (string, bool)
	named  map[string]bool // the names in the options; the library asks for others too
	used   map[string]string
	bytes  int
}

// Get implements expand.Environ.
func (v *variables) Get(name string) expand.Variable {
	if name == "IFS" { // A shell does not inherit it.
		return expand.Variable{}
	}
	value, ok := v.lookup(name)
	if !ok {
		return expand.Variable{}
	}
	v.bytes += len(value)
	if v.bytes > MaxExpandedBytes {
		return expand.Variable{}
	}
	v.used[name] = value
	return expand.Variable{Set: true, Kind: expand.String, Str: value}
}

// Each implements expand.Environ. No expansion that is allowed lists variables.
func (*variables) Each(func(string, expand.Variable) bool) {}

// passThrough gives each bare NAME of -e the task's value, if there is one.
func (v *variables) passThrough(entries []string) []string {
	var env []string
	for _, entry := range entries {
		if strings.Contains(entry, "=") {
			env = append(env, entry)
			continue
		}
		v.named[entry] = true
		if value := v.Get(entry); value.Set && value.Str != unknown {
			env = append(env, entry+"="+value.Str)
		}
	}
	return env
}

func (v *variables) notes() []string {
	var notes []string
	for _, name := range slices.Sorted(maps.Keys(v.named)) {
		if _, ok := v.lookup(name); !ok {
			notes = append(notes, "the options name the variable "+name+", which the task does not have")
		}
	}
	return notes
}

// conceal puts variables' names back for their values, which may be secrets.
// Values of a few characters would match by chance, and are left.
func (v *variables) conceal(message string) string {
	longestFirst := func(a, b string) int { return cmp.Compare(len(v.used[b]), len(v.used[a])) }
	var pairs []string
	for _, name := range slices.SortedFunc(maps.Keys(v.used), longestFirst) {
		for _, piece := range strings.Fields(v.used[name]) {
			if len(piece) > 3 {
				quoted := strconv.Quote(piece)
				pairs = append(pairs, piece, "$"+name, quoted[1:len(quoted)-1], "$"+name)
			}
		}
	}
	return strings.NewReplacer(pairs...).Replace(message)
}

package runflags

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// split gives the words that a POSIX shell would, without reading a folder or
// running a command.
func split(options string, vars *variables) ([]string, error) {
	if len(options) > MaxBytes {
		return nil, fmt.Errorf("%d bytes of options; the limit is %d", len(options), MaxBytes)
	}
	if strings.Contains(options, unknown) {
		return nil, errors.New("the options hold a NUL character")
	}
	var words []*syntax.Word
	for word, err := range syntax.NewParser().WordsSeq(strings.NewReader(options)) {
		if err != nil {
			return nil, fmt.Errorf("cannot be split into words as a shell would: %w", err)
		}
		if err := restrict(word, vars.named); err != nil {
			return nil, err
		}
		words = append(words, word)
	}
	fields, err := expand.Fields(&expand.Config{Env: vars}, words...)
	if err != nil {
		return nil, fmt.Errorf("fill in variables: %w", err)
	}
	return fields, nil
}

var escapeOrBrace = regexp.MustCompile(`(?s)\\.|\{`)

// restrict refuses every expansion but $NAME, ${NAME} and ${NAME:-default}, and
// makes braces plain text, as they are to /bin/sh. It adds the names to named.
func restrict(word *syntax.Word, named map[string]bool) (err error) {
	for _, part := range word.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			lit.Value = escapeOrBrace.ReplaceAllStringFunc(lit.Value, func(s string) string {
				if s == "{" {
					return `\{`
				}
				return s
			})
		}
	}
	syntax.Walk(word, func(node syntax.Node) bool {
		switch node := node.(type) {
		case nil, *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		case *syntax.ParamExp:
			if isPlain(node) {
				named[node.Param.Value] = true
			} else {
				err = fmt.Errorf("%s: only $NAME, ${NAME} and ${NAME:-default} are filled in; put other text with a $ in single quotes", node.Pos())
			}
		default:
			err = fmt.Errorf("%s: commands and arithmetic, as in $(...), are not run; write the value itself, or take it from one of the task's variables", node.Pos())
		}
		return err == nil
	})
	return err
}

func isPlain(p *syntax.ParamExp) bool {
	if p.Param == nil || !syntax.ValidName(p.Param.Value) ||
		p.Excl || p.Length || p.Index != nil || p.Slice != nil || p.Repl != nil {
		return false
	}
	return p.Exp == nil || p.Exp.Op == syntax.DefaultUnset || p.Exp.Op == syntax.DefaultUnsetOrNull
}

// variables serves the task's variables and remembers which were asked for.
type variables struct {
	lookup func(string) (string, bool)
	named  map[string]bool // by the options; the library asks for others too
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
	if v.bytes += len(value); v.bytes > MaxExpandedBytes {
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

package runflags

import (
	"errors"
	"fmt"
	"regexp"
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
	namesVariable := p.Param != nil && syntax.ValidName(p.Param.Value)
	hasPrefix := p.Excl || p.Length // as in ${!NAME} or ${#NAME}
	takesPart := p.Index != nil || p.Slice != nil || p.Repl != nil
	if !namesVariable || hasPrefix || takesPart {
		return false
	}
	return p.Exp == nil || p.Exp.Op == syntax.DefaultUnset || p.Exp.Op == syntax.DefaultUnsetOrNull
}

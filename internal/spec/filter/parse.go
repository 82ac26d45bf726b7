package filter

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/candor-batch/candor/internal/model"
)

// The limits of a filter.
const (
	MaxBytes    = 2 << 10
	MaxLogBytes = 20_000 // as on Google
	MaxDepth    = 32
)

// Parse reads a filter. An empty one gives nil. As on Google, a space means AND,
// and OR binds tighter than AND.
func Parse(text string) (Expr, error) { return parse(text, MaxBytes, false) }

// ParseLogs also reads what Cloud Logging adds: =~ and !~, functions, a value by
// itself, whose Comparison has no path, and field=(a OR b).
func ParseLogs(text string) (Expr, error) { return parse(text, MaxLogBytes, true) }

func parse(text string, limit int, ofLogs bool) (Expr, error) {
	if len(text) > limit {
		return nil, model.InvalidArgument.Errorf("filter: %d bytes is over the limit of %d", len(text), limit)
	}
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return nil, model.InvalidArgument.Errorf("filter: it must be UTF-8 text")
	}
	p := parser{text: text, rest: text, ofLogs: ofLogs}
	if p.atEnd() {
		return nil, nil
	}
	expr, err := p.and()
	if err == nil && !p.atEnd() {
		err = p.expected("AND, OR or the end")
	}
	return expr, err
}

type parser struct {
	text, rest string
	depth      int
	ofLogs     bool
	group      *Comparison // While a value or a group of values is read, this has their field and operator.
}

func (p *parser) and() (Expr, error) {
	var all And
	for {
		expr, err := p.or()
		if err != nil {
			return nil, err
		}
		all = append(all, expr)
		explicit := p.keyword("AND")
		if !explicit && (p.atEnd() || p.peek(')')) {
			break
		}
	}
	if len(all) == 1 {
		return all[0], nil
	}
	return all, nil
}

func (p *parser) or() (Expr, error) {
	var options Or
	for {
		expr, err := p.term()
		if err != nil {
			return nil, err
		}
		options = append(options, expr)
		if !p.keyword("OR") {
			break
		}
	}
	if len(options) == 1 {
		return options[0], nil
	}
	return options, nil
}

func (p *parser) term() (Expr, error) {
	p.depth++
	defer func() { p.depth-- }()
	if p.depth > MaxDepth+1 {
		return nil, model.InvalidArgument.Errorf("filter: it is nested more than %d deep", MaxDepth)
	}
	switch {
	case p.keyword("NOT") || p.symbol("-"):
		inner, err := p.term()
		return Not{inner}, err
	case p.symbol("("):
		inner, err := p.and()
		if err == nil && !p.symbol(")") {
			err = p.expected(`")"`)
		}
		return inner, err
	}
	return p.comparison()
}

func (p *parser) comparison() (Expr, error) {
	if p.group != nil {
		value, err := p.word("a value", `()=<>~"'`)
		return Comparison{p.group.Path, p.group.Operator, value}, err
	}
	path, err := p.path()
	if err != nil {
		return nil, err
	}
	if p.ofLogs && strings.HasPrefix(p.rest, "(") {
		return p.call(path)
	}
	operator, found := p.operator()
	switch {
	case found:
		return p.values(path, operator)
	case p.ofLogs: // A word by itself searches every field.
		return Comparison{Operator: Has, Value: strings.Join(path, ".")}, nil
	}
	return nil, p.expected("one of = != < <= > >= :")
}

// path reads the name of a field, such as labels."a-b".
func (p *parser) path() ([]string, error) {
	var path []string
	for {
		part, err := p.word("a field", `().=!<>:"'`)
		if err != nil {
			return nil, err
		}
		path = append(path, part)
		if !p.symbol(".") {
			return path, nil
		}
	}
}

// call reads the parentheses and the one argument that follow a function's name.
func (p *parser) call(name []string) (Expr, error) {
	p.symbol("(")
	argument, err := p.word("a value", `(),"'`)
	if err != nil {
		return nil, err
	}
	if !p.symbol(")") {
		return nil, model.InvalidArgument.Errorf("filter: the function %s is not supported with these arguments", name[0])
	}
	return Comparison{name, Call, argument}, nil
}

// An operator comes before any other that is its prefix, so that the longest matches.
var (
	listOperators = []Operator{"<=", ">=", NotEqual, Equal, "<", ">", Has}
	logOperators  = append([]Operator{Matches, Differs}, listOperators...)
)

func (p *parser) operator() (Operator, bool) {
	operators := listOperators
	if p.ofLogs {
		operators = logOperators
	}
	for _, operator := range operators {
		if p.symbol(string(operator)) {
			return operator, true
		}
	}
	return "", false
}

// values reads what follows an operator: one value or, for logs, a group such as (a OR b).
func (p *parser) values(path []string, operator Operator) (Expr, error) {
	p.group = &Comparison{Path: path, Operator: operator}
	defer func() { p.group = nil }()
	if p.ofLogs && p.peek('(') {
		return p.term()
	}
	return p.comparison()
}

// word reads a quoted string, or bare text up to a space or one of the characters in stops.
func (p *parser) word(what, stops string) (string, error) {
	if p.peek('"') || p.peek('\'') {
		return p.quoted()
	}
	end := strings.IndexFunc(p.rest+" ", func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(stops, r) })
	if end == 0 {
		return "", p.expected(what)
	}
	word := p.rest[:end]
	p.rest = p.rest[end:]
	return word, nil
}

func (p *parser) quoted() (string, error) {
	var word strings.Builder
	quote := p.rest[0]
	for i := 1; i < len(p.rest); i++ {
		if p.rest[i] == quote {
			p.rest = p.rest[i+1:]
			return word.String(), nil
		}
		// Only the quote and the backslash are unescaped, so that a regular expression keeps its own escapes.
		if strings.HasPrefix(p.rest[i:], `\`+string(quote)) || strings.HasPrefix(p.rest[i:], `\\`) {
			i++
		}
		word.WriteByte(p.rest[i])
	}
	p.rest = ""
	return "", p.expected("a closing quote")
}

// keyword consumes the next word if it is name, in any letter case.
func (p *parser) keyword(name string) bool {
	if p.atEnd() || len(p.rest) < len(name) || !strings.EqualFold(p.rest[:len(name)], name) {
		return false
	}
	after := p.rest[len(name):]
	if next, _ := utf8.DecodeRuneInString(after); after != "" && next != '(' && !unicode.IsSpace(next) {
		return false
	}
	p.rest = after
	return true
}

// symbol consumes s if it comes next.
func (p *parser) symbol(s string) bool {
	if p.atEnd() || !strings.HasPrefix(p.rest, s) {
		return false
	}
	p.rest = p.rest[len(s):]
	return true
}

// peek skips spaces, and reports whether c comes next.
func (p *parser) peek(c byte) bool { return !p.atEnd() && p.rest[0] == c }

// atEnd skips spaces, and reports whether nothing is left.
func (p *parser) atEnd() bool {
	p.rest = strings.TrimLeftFunc(p.rest, unicode.IsSpace)
	return p.rest == ""
}

func (p *parser) expected(what string) error {
	column := utf8.RuneCountInString(p.text[:len(p.text)-len(p.rest)]) + 1
	return model.InvalidArgument.Errorf("filter: expected %s at column %d of %q", what, column, p.text)
}

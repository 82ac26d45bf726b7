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
	group      *Comparison // within field=(...), what its values are compared by
}

func (p *parser) and() (Expr, error) {
	var all And
	for {
		expr, err := p.or()
		if err != nil {
			return nil, err
		}
		all = append(all, expr)
		if !p.keyword("AND") && (p.atEnd() || p.rest[0] == ')') {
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
	for more := true; more; more = p.keyword("OR") {
		expr, err := p.term()
		if err != nil {
			return nil, err
		}
		options = append(options, expr)
	}
	if len(options) == 1 {
		return options[0], nil
	}
	return options, nil
}

func (p *parser) term() (Expr, error) {
	if p.depth++; p.depth > MaxDepth+1 {
		return nil, model.InvalidArgument.Errorf("filter: it is nested more than %d deep", MaxDepth)
	}
	defer func() { p.depth-- }()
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
	var c Comparison
	for more := true; more; more = p.symbol(".") {
		part, err := p.word("a field", `().=!<>:"'`)
		if err != nil {
			return nil, err
		}
		c.Path = append(c.Path, part)
	}
	if p.ofLogs && strings.HasPrefix(p.rest, "(") && p.symbol("(") {
		argument, err := p.word("a value", `(),"'`)
		if err == nil && !p.symbol(")") {
			err = model.InvalidArgument.Errorf("filter: the function %s is not supported with these arguments", c.Path[0])
		}
		return Comparison{c.Path, Call, argument}, err
	}
	for _, c.Operator = range []Operator{Matches, Differs, "<=", ">=", NotEqual, Equal, "<", ">", Has} {
		if (p.ofLogs || c.Operator != Matches && c.Operator != Differs) && p.symbol(string(c.Operator)) {
			p.group = &c
			defer func() { p.group = nil }()
			if p.ofLogs && !p.atEnd() && p.rest[0] == '(' {
				return p.term()
			}
			return p.comparison()
		}
	}
	if p.ofLogs {
		return Comparison{Operator: Has, Value: strings.Join(c.Path, ".")}, nil
	}
	return nil, p.expected("one of = != < <= > >= :")
}

// word reads a quoted string, or bare text up to a space or one of some stops.
func (p *parser) word(what, stops string) (string, error) {
	if !p.atEnd() && (p.rest[0] == '"' || p.rest[0] == '\'') {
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
	for i := 1; i < len(p.rest); i++ {
		if p.rest[i] == p.rest[0] {
			p.rest = p.rest[i+1:]
			return word.String(), nil
		}
		// A regular expression keeps its own escapes.
		if p.rest[i] == '\\' && i+1 < len(p.rest) && (p.rest[i+1] == p.rest[0] || p.rest[i+1] == '\\') {
			i++
		}
		word.WriteByte(p.rest[i])
	}
	p.rest = ""
	return "", p.expected("a closing quote")
}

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

func (p *parser) symbol(s string) bool {
	if p.atEnd() || !strings.HasPrefix(p.rest, s) {
		return false
	}
	p.rest = p.rest[len(s):]
	return true
}

// atEnd skips spaces.
func (p *parser) atEnd() bool {
	p.rest = strings.TrimLeftFunc(p.rest, unicode.IsSpace)
	return p.rest == ""
}

func (p *parser) expected(what string) error {
	column := utf8.RuneCountInString(p.text[:len(p.text)-len(p.rest)]) + 1
	return model.InvalidArgument.Errorf("filter: expected %s at column %d of %q", what, column, p.text)
}

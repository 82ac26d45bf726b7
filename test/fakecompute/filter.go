package fakecompute

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

type predicate func(protoreflect.Message) bool

var (
	regexpComparison = regexp.MustCompile(`^([\w.-]+)\s+(eq|ne)\s+("[^"]*"|'[^']*'|[^\s)]+)`)
	plainComparison  = regexp.MustCompile(`^([\w."-]+)\s*(!=|<=|>=|=|<|>|:)\s*("[^"]*"|'[^']*'|[^\s()]+)`)
)

// filterParser reads both of Compute Engine's filter languages: AIP-160, where
// OR binds tighter than AND, and regular expressions with eq and ne.
type filterParser struct {
	rest          string
	message       protoreflect.MessageDescriptor
	regexp, plain bool
}

const maxFilterBytes = 32 << 10

func parseFilter(text string, message protoreflect.MessageDescriptor) (predicate, error) {
	if len(text) > maxFilterBytes {
		return nil, errors.New("it is too long")
	}
	p := &filterParser{rest: strings.TrimSpace(text), message: message}
	passes, err := p.all()
	switch {
	case err != nil:
		return nil, err
	case p.rest != "":
		return nil, fmt.Errorf("unexpected %q", p.rest)
	case p.regexp && p.plain:
		return nil, errors.New("eq and ne cannot be mixed with other operators")
	}
	return passes, nil
}

func (p *filterParser) take(token string) bool {
	rest, found := strings.CutPrefix(p.rest, token)
	p.rest = strings.TrimSpace(rest)
	return found
}

func (p *filterParser) all() (predicate, error) {
	var groups [][]predicate // each holds alternatives
	for p.rest != "" && p.rest[0] != ')' {
		isAlternative := len(groups) > 0 && !p.take("AND") && p.take("OR")
		if !isAlternative {
			groups = append(groups, nil)
		}
		term, err := p.term()
		if err != nil {
			return nil, err
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], term)
	}
	return func(m protoreflect.Message) bool {
		for _, group := range groups {
			if !slices.ContainsFunc(group, func(term predicate) bool { return term(m) }) {
				return false
			}
		}
		return true
	}, nil
}

func (p *filterParser) term() (predicate, error) {
	if p.take("(") {
		inner, err := p.all()
		if err == nil && !p.take(")") {
			err = errors.New("a parenthesis is not closed")
		}
		return inner, err
	}
	match := regexpComparison.FindStringSubmatch(p.rest)
	if match != nil {
		p.regexp = true
	} else {
		p.plain = true
		match = plainComparison.FindStringSubmatch(p.rest)
	}
	if match == nil {
		return nil, fmt.Errorf("expected a comparison at %q", p.rest)
	}
	p.take(match[0])
	read, err := fieldReader(p.message, strings.Split(strings.ReplaceAll(match[1], `"`, ""), "."))
	if err != nil {
		return nil, err
	}
	test, err := comparison(match[2], strings.Trim(match[3], `"'`))
	return func(m protoreflect.Message) bool { return test(read(m)) }, err
}

func comparison(operator, literal string) (func(value string, present bool) bool, error) {
	if operator == "eq" || operator == "ne" {
		pattern, err := regexp.Compile("^(?:" + literal + ")$")
		return func(value string, _ bool) bool { return pattern.MatchString(value) == (operator == "eq") }, err
	}
	prefix, wild := strings.CutSuffix(literal, "*")
	return func(value string, present bool) bool {
		if operator == "=" || operator == ":" || operator == "!=" {
			equal := present && (value == literal || wild && strings.HasPrefix(value, prefix))
			return equal != (operator == "!=")
		}
		order := cmp.Compare(value, literal)
		if a, err := strconv.ParseFloat(value, 64); err == nil {
			b, _ := strconv.ParseFloat(literal, 64)
			order = cmp.Compare(a, b)
		}
		outcome := []string{"<", "=", ">"}[order+1]
		return present && strings.Contains(operator, outcome)
	}, nil
}

// fieldReader reads a scalar, or a map's entry, as text.
func fieldReader(message protoreflect.MessageDescriptor, path []string) (func(protoreflect.Message) (string, bool), error) {
	field := message.Fields().ByJSONName(path[0])
	switch {
	case field == nil || field.IsList():
	case field.IsMap():
		if len(path) == 2 {
			key := protoreflect.ValueOfString(path[1]).MapKey()
			return func(m protoreflect.Message) (string, bool) {
				if entries := m.Get(field).Map(); entries.Has(key) {
					return entries.Get(key).String(), true
				}
				return "", false
			}, nil
		}
	case field.Message() != nil:
		if len(path) > 1 {
			inner, err := fieldReader(field.Message(), path[1:])
			return func(m protoreflect.Message) (string, bool) { return inner(m.Get(field).Message()) }, err
		}
	case len(path) == 1:
		return func(m protoreflect.Message) (string, bool) {
			if field.Enum() != nil {
				return string(field.Enum().Values().ByNumber(m.Get(field).Enum()).Name()), m.Has(field)
			}
			return m.Get(field).String(), m.Has(field)
		}, nil
	}
	return nil, fmt.Errorf("cannot filter by %q", strings.Join(path, "."))
}

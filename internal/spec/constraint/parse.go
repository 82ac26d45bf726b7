package constraint

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

// The limits of an expression.
const (
	maxBytes = 4096
	maxDepth = 16 // of parentheses
	maxCount = 100_000
)

var (
	tokenPattern = lazyregexp.New(`[\w./:+=@-]+|\S`)
	wordPattern  = lazyregexp.New(`^[\w./:+@-]+(=[\w./:+=@-]*)?$`)
)

// Parse reads an expression. "&" and "," mean and, and "|" means or. They bind equally, from left to
// right, unless parentheses say otherwise. Square brackets and counts are about all of a job's nodes together.
func Parse(text string) (Expression, error) {
	if len(text) > maxBytes {
		return Expression{}, fmt.Errorf("it is longer than the limit of %d bytes", maxBytes)
	}
	p := parser{tokens: tokenPattern.FindAllString(text, -1)}
	if len(p.tokens) == 0 {
		return Expression{}, nil
	}
	each, hasChoice, err := p.chain(p.outerOperand)
	switch {
	case err != nil:
		return Expression{}, err
	case len(p.tokens) > 0:
		return Expression{}, p.unexpected(`"&" or "|"`)
	case hasChoice && len(p.Same)+len(p.Counts) > 0:
		return Expression{}, errors.New(`square brackets and counts can be joined to the rest only by "&"`)
	}
	p.Each = each
	return p.Expression, nil
}

type parser struct {
	Expression
	tokens []string
	depth  int
}

// accept takes the next token if it is this one.
func (p *parser) accept(token string) bool {
	if len(p.tokens) == 0 || p.tokens[0] != token {
		return false
	}
	p.tokens = p.tokens[1:]
	return true
}

func (p *parser) unexpected(wanted string) error {
	if len(p.tokens) == 0 {
		return fmt.Errorf("it ends where %s should follow", wanted)
	}
	return fmt.Errorf("%s should stand before %.40q", wanted, strings.Join(p.tokens, ""))
}

// chain reads operands with operators between them.
func (p *parser) chain(operand func() (Term, error)) (whole Term, hasChoice bool, err error) {
	isChoice := false
	for {
		next, err := operand()
		if err != nil {
			return Term{}, false, err
		}
		whole = whole.join(next, isChoice)
		isChoice = p.accept("|")
		hasChoice = hasChoice || isChoice
		if !isChoice && !p.accept("&") && !p.accept(",") {
			return whole, hasChoice, nil
		}
	}
}

// operand reads a label, or an expression in parentheses.
func (p *parser) operand() (Term, error) {
	if len(p.tokens) > 0 && wordPattern.MatchString(p.tokens[0]) {
		label := p.tokens[0]
		p.tokens = p.tokens[1:]
		return Term{label: label}, nil
	}
	if !p.accept("(") {
		return Term{}, p.unexpected("a label")
	}
	p.depth++
	if p.depth > maxDepth {
		return Term{}, fmt.Errorf("its parentheses are nested deeper than the limit of %d", maxDepth)
	}
	inner, _, err := p.chain(p.operand)
	if err == nil && !p.accept(")") {
		err = p.unexpected(`")"`)
	}
	p.depth--
	return inner, err
}

// outerOperand also reads square brackets.
func (p *parser) outerOperand() (Term, error) {
	if !p.accept("[") {
		return p.countedOperand()
	}
	var choices []Term
	countsBefore := len(p.Counts)
	inner, hasChoice, err := p.chain(func() (Term, error) {
		choice, err := p.countedOperand()
		choices = append(choices, choice)
		return choice, err
	})
	switch {
	case err != nil:
		return Term{}, err
	case !p.accept("]"):
		return Term{}, p.unexpected(`"]"`)
	case !hasChoice:
		return inner, nil
	case len(p.Counts) > countsBefore:
		return Term{}, errors.New(`square brackets hold either choices with "|" or counts, and not both`)
	case len(p.Same) > 0:
		return Term{}, errors.New("only one pair of square brackets may hold choices")
	case !inner.isChoice || len(inner.operands) < len(choices):
		return Term{}, errors.New(`between the choices in square brackets, "&" needs parentheses`)
	}
	p.Same = choices
	return inner, nil
}

// countedOperand notes a count in Counts. It then returns the zero Term, since the other nodes need not match.
func (p *parser) countedOperand() (Term, error) {
	term, err := p.operand()
	if err != nil || !p.accept("*") {
		return term, err
	}
	nodes := 0
	if len(p.tokens) > 0 {
		nodes, _ = strconv.Atoi(p.tokens[0]) // Anything else is out of range.
	}
	if nodes < 1 || nodes > maxCount {
		return Term{}, p.unexpected(fmt.Sprintf("a count from 1 to %d", maxCount))
	}
	p.tokens = p.tokens[1:]
	p.Counts = append(p.Counts, Count{term, nodes})
	return Term{}, nil
}

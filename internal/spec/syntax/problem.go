package syntax

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/model"
)

const (
	maxProblems  = 30
	maxTextRunes = 400 // This limits a problem's path and its message, each by itself.
)

// Error lists the mistakes of one file, in the order of its lines. It wraps a
// *model.Error of the kind InvalidArgument.
type Error struct{ Problems []Problem }

// Problem is one mistake.
type Problem struct {
	Path    string // in camelCase, with indexes; empty for the file as a whole
	Line    int    // 0 if unknown
	Message string
}

func (e *Error) Error() string {
	if len(e.Problems) == 1 {
		return e.Problems[0].String()
	}
	var text strings.Builder
	text.WriteString("there are several mistakes:")
	for _, p := range e.Problems {
		text.WriteString("\n  " + p.String())
	}
	return text.String()
}

func (e *Error) Unwrap() error { return &model.Error{Kind: model.InvalidArgument, Message: e.Error()} }

func (p Problem) String() string {
	switch {
	case p.Path != "" && p.Line > 0:
		return fmt.Sprintf("%s (line %d): %s", p.Path, p.Line, p.Message)
	case p.Path != "":
		return p.Path + ": " + p.Message
	case p.Line > 0:
		return fmt.Sprintf("line %d: %s", p.Line, p.Message)
	}
	return p.Message
}

// Refusal returns an *Error that holds one mistake.
func Refusal(path string, line int, message string) error {
	return &Error{Problems: []Problem{{Path: clip(path), Line: line, Message: clip(message)}}}
}

// Problems collects mistakes, up to a limit.
type Problems struct {
	found    []Problem
	overflow bool
	lost     []string // the paths whose values could not be read
}

// Any reports whether there is a mistake.
func (p *Problems) Any() bool { return len(p.found) > 0 }

// Full reports whether the limit on mistakes is reached. Call it only with a mistake
// to add: once it has returned true, Err says that there are more.
func (p *Problems) Full() bool {
	p.overflow = len(p.found) >= maxProblems
	return p.overflow
}

// Unreadable records a node that could not be read.
func (p *Problems) Unreadable(path string, n *Node, message string) {
	if !p.Full() {
		p.found = append(p.found, Problem{Path: clip(path), Line: n.Line, Message: clip(message)})
		p.Lose(path)
	}
}

// Lose records that a value may be absent only because of another mistake.
func (p *Problems) Lose(path string) { p.lost = append(p.lost, path) }

// LostWithin reports whether a value at or under a path was lost.
func (p *Problems) LostWithin(outer string) bool {
	return slices.ContainsFunc(p.lost, func(lost string) bool { return within(lost, outer) })
}

// Failf records a value that is wrong. It keeps only a field's first mistake,
// and none that follows from a lost value.
func (p *Problems) Failf(path, format string, args ...any) {
	if p.overflow || p.followsFromLoss(path) || p.reported(path) {
		return
	}
	if p.Full() {
		return
	}
	p.found = append(p.found, Problem{Path: clip(path), Message: clip(fmt.Sprintf(format, args...))})
}

// followsFromLoss reports whether a value at, under or above a path was lost.
func (p *Problems) followsFromLoss(path string) bool {
	isAbove := func(lost string) bool { return lost == "" || within(path, lost) }
	return p.LostWithin(path) || slices.ContainsFunc(p.lost, isAbove)
}

func (p *Problems) reported(path string) bool {
	return slices.ContainsFunc(p.found, func(earlier Problem) bool { return earlier.Path == path })
}

// Between checks a number's range.
func (p *Problems) Between(path string, value, least, most int64) {
	if value < least || value > most {
		p.Failf(path, "must be from %d to %d, not %d", least, most, value)
	}
}

func clip(text string) string {
	if short := fmt.Sprintf("%.*s", maxTextRunes, text); short != text {
		return short + "..."
	}
	return text
}

// Locate gives each problem the line of its field, or of the nearest one around it.
func (p *Problems) Locate(lines map[string]int) { Locate(p.found, lines) }

// Locate is Problems.Locate for any list.
func Locate(problems []Problem, lines map[string]int) {
	for i := range problems {
		problem := &problems[i]
		for at := problem.Path; problem.Line == 0 && at != ""; at = parent(at) {
			problem.Line = lines[at]
		}
	}
}

// Err returns an *Error with every mistake that was found, or nil if there is none.
func (p *Problems) Err() error {
	if len(p.found) == 0 {
		return nil
	}
	slices.SortStableFunc(p.found, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	if p.overflow {
		p.found = append(p.found, Problem{Message: fmt.Sprintf("and more; only %d are listed", maxProblems)})
	}
	return &Error{Problems: p.found}
}

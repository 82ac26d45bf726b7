package syntax

import (
	"errors"
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// Fold makes taskCount, task_count, task-count and TASKCOUNT the same.
func Fold(name string) string { return strings.ToLower(separators.Replace(name)) }

// MaxNameBytes is far more than any field's name, and bounds the work on hints.
const MaxNameBytes = 64

// Nearest returns the name that a misspelt or shortened word most likely means, or "".
func Nearest(word string, names []string) string {
	if len(word) > MaxNameBytes {
		return ""
	}
	word = Fold(word)
	best := ""
	bestDistance := 0
	for _, name := range names {
		folded := Fold(name)
		distance := levenshtein.ComputeDistance(word, folded)
		misspelt := distance <= max(2, len(word)/3) && distance < len(word)-1
		overlaps := len(word) >= 3 && (strings.Contains(folded, word) || strings.Contains(word, folded))
		if !misspelt && !overlaps {
			continue
		}
		if best == "" || distance < bestDistance {
			best, bestDistance = name, distance
		}
	}
	return best
}

// OneOf lists two or more choices, as in "a, b or c".
func OneOf(names []string) string {
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " or " + names[last]
}

// NotOneOf returns the error for a node that is none of the choices.
func (n *Node) NotOneOf(names []string) error {
	message := n.Mismatch(OneOf(names))
	if like := Nearest(n.Word(), names); like != "" {
		message += "; did you mean " + like + "?"
	}
	return errors.New(message)
}

// GivenTwice is the message for a member that repeats an earlier one.
func (n *Node) GivenTwice(earlier *Node) string {
	as := ""
	if earlier.Key != n.Key {
		as = " as " + Quote(earlier.Key)
	}
	return fmt.Sprintf("is given twice, first on line %d%s; merge the two or remove one", earlier.Line, as)
}

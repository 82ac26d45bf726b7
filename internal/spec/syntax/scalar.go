package syntax

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

// Mismatch returns the message for a node that is not of the wanted kind.
func (n *Node) Mismatch(want string) string {
	if n.Kind == Flawed {
		return n.Text
	}
	if placeholder := Placeholder(n.Text); placeholder != "" && placeholder == strings.TrimSpace(n.Text) {
		return Unfilled(placeholder)
	}
	return "must be " + want + ", not " + n.describe()
}

func (n *Node) describe() string {
	switch n.Kind {
	case Object:
		return "an object"
	case List:
		return "a list"
	case Scalar:
		return Quote(n.Text)
	default:
		return "null"
	}
}

// Word returns a scalar's text without the spaces around it, and "" for any other node.
func (n *Node) Word() string {
	if n.Kind != Scalar {
		return ""
	}
	return strings.TrimSpace(n.Text)
}

// Empty reports whether the node is a YAML key with nothing after it, which is what
// an unset variable in a template leaves.
func (n *Node) Empty() bool { return n.Kind == Blank && n.Text == "" }

// NoValue is the message for an empty node where a default would hide the mistake.
const NoValue = "has no value; if a template left it empty, fill it in, or else leave the field out"

// AsText reads any scalar as it was written.
func (n *Node) AsText() (string, error) {
	switch n.Kind {
	case Scalar, Blank:
		return n.Text, nil
	case Object:
		return "", errors.New(n.Mismatch("text") + `; in YAML, quote text that holds ": " or starts with {`)
	case List:
		return "", errors.New(n.Mismatch("text") + "; write it as one string")
	default:
		return "", errors.New(n.Mismatch("text"))
	}
}

// AsBool reads true, yes, on, 1 and their opposites.
func (n *Node) AsBool() (bool, error) {
	switch strings.ToLower(n.Word()) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errors.New(n.Mismatch("true or false"))
}

var (
	decimal          = lazyregexp.New(`^[-+]?\d+(_\d{3})*(\.\d*)?([eE][-+]?\d+)?$`)
	perhapsOctal     = lazyregexp.New(`^[-+]?0+[1-7][0-7]+$`)
	perhapsThousands = lazyregexp.New(`^[1-9]\d{0,2}\.000$`)
)

// AsInt reads a whole number no further from zero than most.
func (n *Node) AsInt(most int64) (int64, error) {
	const want = "a whole number with no unit or separator"
	text := n.Word()
	i, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n.mayBeOctal() {
		f, err := n.number(want)
		if err != nil {
			return 0, err
		}
		if f != math.Trunc(f) {
			return 0, errors.New(n.Mismatch(want))
		}
		i = int64(f)
	}
	if i > most || i < -most {
		return 0, fmt.Errorf("%s is out of range", Quote(text))
	}
	return i, nil
}

// AsFloat reads a number that may have a fraction.
func (n *Node) AsFloat() (float64, error) { return n.number("a number with no unit or separator") }

func (n *Node) number(want string) (float64, error) {
	text := n.Word()
	f, _ := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64) // infinite if out of range
	switch {
	case !decimal.MatchString(text):
		return 0, errors.New(n.Mismatch(want))
	case n.mayBeOctal():
		return 0, fmt.Errorf("%s is octal to some YAML readers and decimal to others; drop the leading zero", Quote(text))
	case perhapsThousands.MatchString(text):
		return 0, fmt.Errorf("%q could be %s or %[2]s000; write one of those", text, strings.TrimSuffix(text, ".000"))
	case math.Abs(f) >= 1<<53: // From here on, a float64 cannot hold every whole number.
		return 0, fmt.Errorf("%s is out of range", Quote(text))
	}
	return f, nil
}

func (n *Node) mayBeOctal() bool {
	return !n.Quoted && strings.HasPrefix(n.Text, "0") && perhapsOctal.MatchString(n.Text)
}

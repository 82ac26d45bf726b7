package syntax

import (
	"bytes"
	"errors"
	"strings"

	"github.com/tailscale/hujson"
)

func parseJSON(text string) (*Node, error) {
	text += "\n" // ends a comment on the last line
	root, err := parseHuJSON(text, nil)
	if err == nil {
		return root, nil
	}
	repaired, flaws, err := repair(text)
	if err != nil {
		return nil, err
	}
	return parseHuJSON(repaired, flaws)
}

// parseHuJSON makes Flawed nodes of the keys and values at the offsets in flaws.
func parseHuJSON(text string, flaws map[int]string) (*Node, error) {
	if err := checkDepth(text); err != nil {
		return nil, err
	}
	value, err := hujson.Parse([]byte(text))
	if err != nil {
		return nil, Refusal("", 0, "the file is not JSON: "+Quote(errors.Unwrap(err).Error()))
	}
	tree := jsonTree{text: text, flaws: flaws, line: 1}
	root := tree.node(&value)
	return &root, nil
}

// checkDepth refuses deep nesting. It must run before hujson, which recurses without a limit.
func checkDepth(text string) error {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '{', '[':
			depth++
			if depth > MaxDepth {
				return tooDeep(lineAt(text, i))
			}
		case '}', ']':
			depth--
		case '"', '/':
			_, n := nextToken(text[i:])
			i += n - 1
		}
	}
	return nil
}

// jsonTree converts values in the order of the text, counting lines as it goes.
type jsonTree struct {
	text         string
	flaws        map[int]string
	offset, line int
}

func (t *jsonTree) node(v *hujson.Value) Node {
	t.line += strings.Count(t.text[t.offset:v.StartOffset], "\n")
	t.offset = v.StartOffset
	n := Node{Line: t.line}
	if flaw, ok := t.flaws[v.StartOffset]; ok {
		n.Kind, n.Text = Flawed, flaw
		return n
	}
	switch value := v.Value.(type) {
	case *hujson.Object:
		n.Kind = Object
		n.Children = make([]Node, len(value.Members))
		for i := range value.Members {
			n.Children[i] = member(t.node(&value.Members[i].Name), t.node(&value.Members[i].Value))
		}
	case *hujson.Array:
		n.Kind = List
		n.Children = make([]Node, len(value.Elements))
		for i := range value.Elements {
			n.Children[i] = t.node(&value.Elements[i])
		}
	case hujson.Literal:
		setLiteral(&n, value, t.text[v.StartOffset:v.EndOffset])
	}
	return n
}

// setLiteral fills in the node of a string, a number, a boolean or null.
func setLiteral(n *Node, value hujson.Literal, written string) {
	if value.Kind() == 'n' {
		n.Kind = Null
		return
	}
	n.Kind = Scalar
	n.Quoted = value.Kind() == '"'
	switch {
	case !n.Quoted:
		n.Text = written
	case bytes.IndexByte(value, '\\') < 0: // There is no escape to decode.
		n.Text = written[1 : len(written)-1]
	default:
		n.Text = value.String()
		if lostCharacter(written, n.Text) {
			n.Kind = Flawed
			n.Text = `a \u escape is half of a surrogate pair; write the character itself`
		}
	}
}

// lostCharacter reports whether decoding put U+FFFD where none was written.
func lostCharacter(written, decoded string) bool {
	n := strings.Count(decoded, "\ufffd")
	return n > 0 && n > strings.Count(written, "\ufffd")+strings.Count(strings.ToLower(written), `\ufffd`)
}

func member(key, value Node) Node {
	if key.Kind == Flawed {
		return key
	}
	value.Key, value.Line = key.Text, key.Line
	return value
}

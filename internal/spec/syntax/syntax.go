// Package syntax reads a JSON or YAML file, as people really save one, into a
// tree that remembers lines. It knows no schema: scalars stay text, and
// repeated keys are kept, for the caller to judge. It also reads scalars as the
// types that the caller wants, and collects a file's mistakes with their places.
// It is internal to Candor.
package syntax

import (
	"bytes"
	"fmt"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

// The limits of a file. Its size is for the caller to limit.
const (
	MaxDepth       = 32
	MaxAliasValues = 100_000 // All YAML aliases together may expand to this many values,
	MaxAliasBytes  = 1 << 20 // and to this many bytes of text.
)

// Kind is what a node holds.
type Kind uint8

// The kinds of node.
const (
	Null   Kind = iota
	Blank       // YAML's bare null, ~ or nothing; a field that takes text reads it as written
	Scalar      // a string, number or boolean
	List
	Object
	Flawed // a mistake that did not stop the parser; Text says how to correct it
)

// Node is one value of a file.
type Node struct {
	Kind   Kind
	Quoted bool // a scalar that was written as a string
	Line   int  // from 1; for an object's member, the line of its key
	// Key is the name of an object's member. A Flawed one may have none.
	Key string
	// Text is a scalar as written, so 1.10 is not 1.1.
	Text string
	// Children are a list's items or an object's members, in order.
	Children []Node
}

// Parse reads one document, which must be an object. If it is not, the error names
// the expected contents with the words in holding. Every error is an *Error, whose
// path has the keys as they were written.
func Parse(data []byte, holding string) (*Node, error) {
	text, err := decode(data)
	if err != nil {
		return nil, err
	}
	parse := parseYAML
	if isJSON(text) {
		parse = parseJSON
	}
	root, err := parse(text)
	if err != nil {
		return nil, err
	}
	switch root.Kind {
	case Object:
		return root, nil
	case Flawed:
		return nil, Refusal("", root.Line, root.Text)
	default:
		return nil, Refusal("", root.Line, "the file "+root.Mismatch("one JSON or YAML object with "+holding))
	}
}

// decode converts a file to UTF-8 with LF line ends, and refuses one that is not text.
func decode(data []byte) (string, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", Refusal("", 0, "the file is not text: "+err.Error())
	}
	if bytes.IndexByte(data, '\r') >= 0 {
		data = []byte(lineEnds.Replace(string(data)))
	}
	text := string(data)
	if _, valid, err := encoding.UTF8Validator.Transform(data, data, true); err != nil {
		return "", Refusal("", lineAt(text, valid), "this line is not UTF-8; save the file as UTF-8")
	}
	if i := strings.IndexByte(text, 0); i >= 0 {
		return "", Refusal("", lineAt(text, i), "this line holds a NUL byte; save the file as UTF-8 text")
	}
	return text, nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

// isJSON tells the formats apart by how a file starts. Falling back from JSON to
// YAML would be unsafe, because YAML accepts much broken JSON and misreads it.
func isJSON(text string) bool {
	opened := false
	for text != "" {
		kind, n := nextToken(text)
		switch {
		case kind == tokenSpace, kind == tokenHashComment:
		case kind == tokenComment:
			return true
		case kind == tokenPunctuation && (text[0] == '{' || text[0] == '['):
			opened = true
		default:
			return opened && kind != tokenWord // {key: value} is YAML
		}
		text = text[n:]
	}
	return opened
}

var placeholder = lazyregexp.New(
	`\$\{[^}]*\}|\$\([^)]*\)|\$[A-Za-z_]\w*|\{\{.*?\}\}|\{%.*?%\}|\{[A-Za-z_]\w*\}|<[A-Za-z_][\w .-]*>`)

// Placeholder finds what a template engine or a reader was meant to replace:
// ${X}, $X, $(X), {{x}}, {x} or <X>. It returns "" if there is none.
func Placeholder(text string) string {
	if !strings.ContainsAny(text, "${<") {
		return ""
	}
	return placeholder.FindString(text)
}

// Unfilled is the message for a placeholder.
func Unfilled(placeholder string) string {
	return Quote(placeholder) + " is a placeholder that was never filled in; replace it with a value"
}

// Quote makes a user's text short and printable, for a message.
func Quote(text string) string {
	const most = 60
	count := 0
	for i := range text {
		if count == most {
			return fmt.Sprintf("%q...", text[:i])
		}
		count++
	}
	return fmt.Sprintf("%q", text)
}

const curlyQuotes = "“”„‘’‚«»"

func curlyQuoted(text string) string {
	return Quote(text) + ` is in curly quotes, as a word processor writes them; use straight ones (")`
}

func tooDeep(line int) error {
	return Refusal("", line, fmt.Sprintf("values are nested more than %d deep", MaxDepth))
}

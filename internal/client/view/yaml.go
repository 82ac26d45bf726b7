package view

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

// YAML writes a JSON value as YAML, with its keys in the same order.
func YAML(data json.RawMessage) (string, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	node, err := yamlNode(decoder)
	if err != nil {
		return "", err
	}
	// A width of -1 keeps a long value on one line, where grep can find it.
	text, err := yaml.Dump(node, yaml.WithV3Defaults(), yaml.WithIndent(2), yaml.WithLineWidth(-1))
	if err != nil {
		return "", err
	}
	// The encoder lets some control characters through, such as a change of writing
	// direction. They occur only within double quotes, where YAML reads Go's escapes.
	return EscapeLines(string(text)), nil
}

func yamlNode(decoder *json.Decoder) (*yaml.Node, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case json.Delim:
		node := &yaml.Node{Kind: yaml.SequenceNode}
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		for decoder.More() {
			child, err := yamlNode(decoder)
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err := decoder.Token()
		return node, err
	case string:
		return yamlString(token), nil
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}, nil
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}, nil
	}
}

// yamlString leaves scripts as readable blocks, and quotes what a block would
// not give back as it was.
func yamlString(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if needsDoubleQuotes(text) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

// signedBinaryOrOctal matches text such as 0b-1, which some YAML readers take for a number.
var signedBinaryOrOctal = lazyregexp.New(`^0_*(b_*[-+]_*[01][01_]*|o_*[-+]_*[0-7][0-7_]*)$`)

var startsCurly = lazyregexp.New(`^[“”„‘’‚«»]`)

func needsDoubleQuotes(text string) bool {
	startsBlank := strings.TrimLeft(text, " \n") != text
	hasControls := EscapeLines(text) != text
	// In a block, a space at the end of a line is invisible, and editors strip it.
	isBlock := strings.Contains(text, "\n")
	hasTrailingSpace := strings.Contains(text, " \n") || strings.HasSuffix(text, " ")
	if isBlock && hasTrailingSpace {
		return true
	}
	// Candor's reader takes bare text in curly quotes for a word processor's doing.
	return startsBlank || startsCurly.MatchString(text) || hasControls || signedBinaryOrOctal.MatchString(text)
}

package syntax

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

// rewriteYAML makes a change. The library writes the file anew, with its own indentation and without blank lines.
func rewriteYAML(text string, c change) (string, error) {
	var document yaml.Node
	if err := yaml.Load([]byte(text), &document); err != nil || len(document.Content) != 1 {
		return "", errNotKept
	}
	if hasYAMLAlias(&document) {
		return "", errors.New("it has YAML aliases, through which one change may reach several fields")
	}
	object := document.Content[0]
	for _, position := range c.trail {
		if object.Kind == yaml.MappingNode {
			position = 2*position + 1
		}
		object = object.Content[position]
	}
	var gone []*yaml.Node
	at := 2 * c.index
	switch {
	case c.value != nil && c.index < 0:
		object.Content = append(object.Content, yamlOf(c.key), yamlOf(c.value))
	case c.value != nil:
		gone = replaceYAML(object.Content[at+1], yamlOf(c.value))
	case c.index >= 0:
		gone = slices.Clone(object.Content[at : at+2])
		object.Content = slices.Delete(object.Content, at, at+2)
	}
	// The comments of what is gone move to the end of the file.
	document.FootComment = strings.TrimSpace(document.FootComment + "\n" + strings.Join(yamlComments(gone), "\n"))
	unfold(&document)
	out, err := yaml.Dump(&document, yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1))
	if err != nil {
		return "", errNotKept
	}
	return string(out), nil
}

func hasYAMLAlias(y *yaml.Node) bool {
	return y.Kind == yaml.AliasNode || y.Tag == "!!merge" || slices.ContainsFunc(y.Content, hasYAMLAlias)
}

// replaceYAML keeps a value's own comments where it can, and returns the nodes whose comments have lost their place.
func replaceYAML(old, value *yaml.Node) (gone []*yaml.Node) {
	before := *old
	*old = *value
	if before.Kind != yaml.ScalarNode || value.Kind != yaml.ScalarNode {
		return []*yaml.Node{&before}
	}
	old.HeadComment = before.HeadComment
	old.LineComment = before.LineComment
	old.FootComment = before.FootComment
	return nil
}

func yamlComments(nodes []*yaml.Node) (comments []string) {
	for _, y := range nodes {
		comments = slices.Concat(comments, []string{y.HeadComment, y.LineComment}, yamlComments(y.Content), []string{y.FootComment})
	}
	return slices.DeleteFunc(comments, func(comment string) bool { return comment == "" })
}

// unfold writes > blocks as | blocks, because the library adds line breaks to some of the former.
func unfold(y *yaml.Node) {
	if y.Style&yaml.FoldedStyle != 0 {
		y.Style = yaml.LiteralStyle
	}
	for _, child := range y.Content {
		unfold(child)
	}
}

// ordinaryText needs no escapes. Other text is written in double quotes, which can hold anything.
var ordinaryText = lazyregexp.New(`^[!-~][ -~\t\n\pL]*$`)

// yamlOf takes the values that Set does, and those that nested makes of them.
func yamlOf(value any) *yaml.Node {
	y := &yaml.Node{}
	switch v := value.(type) {
	case map[string]any:
		y.Kind = yaml.MappingNode
		for key, member := range v {
			y.Content = append(y.Content, yamlOf(key), yamlOf(member))
		}
	case []any:
		y.Kind = yaml.SequenceNode
		for _, item := range v {
			y.Content = append(y.Content, yamlOf(item))
		}
	case string:
		y.SetString(v)
		if !ordinaryText.MatchString(v) || jsonComment.MatchString(v) {
			y.Style = yaml.DoubleQuotedStyle
		}
	default:
		_ = y.Encode(value) // A number can always be encoded.
	}
	return y
}

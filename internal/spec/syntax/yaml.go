package syntax

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"

	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

func parseYAML(text string) (*Node, error) {
	loader, err := yaml.NewLoader(strings.NewReader(text),
		yaml.WithPlugin(loaderlimits.New(loaderlimits.DepthValue(MaxDepth))))
	if err != nil {
		return nil, fmt.Errorf("set up the YAML loader: %w", err)
	}
	var content *yaml.Node
	for {
		var document yaml.Node
		err := loader.Load(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, explainYAML(text, err)
		}
		switch next := document.Content[0]; {
		case next.Kind == yaml.ScalarNode && next.Value == "": // A spare --- makes an empty document.
		case content != nil:
			return nil, Refusal("", next.Line, "a second YAML document starts here; put each in a file of its own")
		default:
			content = next
		}
	}
	if content == nil {
		return nil, emptyFile()
	}
	tree := yamlTree{braced: content.Style&yaml.FlowStyle != 0}
	root := tree.node(content, 0)
	return &root, tree.err
}

// explainYAML adds the likely cause to the parser's message.
func explainYAML(text string, err error) error {
	failure, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return Refusal("", 0, "the file is not YAML: "+Quote(err.Error()))
	}
	if strings.Contains(failure.Message, "max depth") {
		return tooDeep(failure.Mark.Line)
	}
	lines := strings.Split(text, "\n")
	number := failure.Mark.Line
	switch failure.ContextMsg {
	case "while scanning a simple key", "while scanning a quoted scalar":
		number = failure.ContextMark.Line // The parser notices these mistakes on a later line than their own.
	}
	if failure.Stage == yaml.ReaderStage {
		number = lineAt(text, min(failure.Mark.Index, len(text)))
	}
	number = max(1, min(number, len(lines)))
	line := lines[number-1]
	indentation := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	advice := `check the indentation here and on the line before, and quote a value that holds ": " or starts with a symbol`
	switch {
	case strings.Contains(indentation, "\t"):
		advice = "indent with spaces, not tabs"
	case strings.HasPrefix(line, "```"):
		advice = "remove the lines of Markdown's code fence"
	case strings.ContainsRune(line+lines[max(0, number-2)], '\u00a0'):
		advice = "replace the no-break spaces here or on the line before with plain ones"
	case strings.ContainsAny(line, curlyQuotes):
		advice = "replace the curly quotes with straight ones"
	case strings.Contains(failure.ContextMsg, "quoted scalar"):
		advice = `close the quote, and inside double quotes write a backslash as \\`
	case Placeholder(line) != "":
		advice = "fill in " + Quote(Placeholder(line)) + " if it is a placeholder; else " + advice
	case strings.Contains(failure.ContextMsg, "flow"):
		advice = fmt.Sprintf("check the commas and the closing of the bracket from line %d", failure.ContextMark.Line)
	}
	return Refusal("", number, fmt.Sprintf("%s is not YAML (%.100s); %s", Quote(strings.TrimSpace(line)), failure.Message, advice))
}

// yamlTree converts nodes, expanding aliases and merge keys within the limits.
type yamlTree struct {
	braced                  bool // the whole document is in { }
	aliasLine               int  // of the outermost alias being expanded, or 0
	aliasValues, aliasBytes int
	err                     error
}

func (t *yamlTree) node(y *yaml.Node, depth int) Node {
	if t.aliasLine > 0 {
		t.aliasValues++
		t.aliasBytes += len(y.Value)
	}
	switch {
	case t.err != nil:
		return Node{}
	case t.aliasValues > MaxAliasValues || t.aliasBytes > MaxAliasBytes:
		t.err = Refusal("", t.aliasLine, fmt.Sprintf(
			"YAML aliases expand to more than %d values or %d bytes", MaxAliasValues, MaxAliasBytes))
		return Node{}
	case depth >= MaxDepth && len(y.Content) > 0: // This also stops an alias that contains itself.
		t.err = tooDeep(y.Line)
		return Node{}
	case y.Kind == yaml.AliasNode:
		if t.aliasLine == 0 {
			t.aliasLine = y.Line
			defer func() { t.aliasLine = 0 }()
		}
		return t.node(y.Alias, depth)
	case !plainTags[y.Tag]:
		return flawed(y, Quote(y.Tag)+" is a YAML tag, which has no meaning here; quote a value that starts with !")
	case y.Kind == yaml.MappingNode:
		return t.mapping(y, depth)
	case y.Kind == yaml.SequenceNode:
		n := Node{Kind: List, Line: y.Line, Children: make([]Node, len(y.Content))}
		for i, item := range y.Content {
			n.Children[i] = t.node(item, depth+1)
		}
		return n
	}
	return t.scalar(y)
}

var plainTags = map[string]bool{
	"!!map": true, "!!seq": true, "!!str": true, "!!int": true, "!!float": true,
	"!!bool": true, "!!null": true, "!!timestamp": true, "!!merge": true,
}

var jsonComment = lazyregexp.New(`(^|\s)/[/*]`)

func (t *yamlTree) scalar(y *yaml.Node) Node {
	n := Node{Kind: Scalar, Line: y.Line, Text: y.Value, Quoted: y.Style&^yaml.TaggedStyle != 0}
	first, _ := utf8.DecodeRuneInString(y.Value)
	last, _ := utf8.DecodeLastRuneInString(y.Value)
	switch {
	case y.Tag == "!!null":
		n.Kind = Blank
	case n.Quoted:
	case strings.ContainsRune(curlyQuotes, first) && strings.ContainsRune(curlyQuotes+`"'`, last):
		return flawed(y, curlyQuoted(y.Value))
	case t.braced && jsonComment.MatchString(y.Value):
		return flawed(y, Quote(y.Value)+" seems to hold a comment, but a file with unquoted keys is YAML; use #, or quote the value")
	}
	return n
}

func (t *yamlTree) mapping(y *yaml.Node, depth int) Node {
	n := Node{Kind: Object, Line: y.Line, Children: make([]Node, 0, len(y.Content)/2)}
	var merged []Node
	for i := 0; i+1 < len(y.Content); i += 2 {
		key, value := t.node(y.Content[i], depth+1), t.node(y.Content[i+1], depth+1)
		switch {
		case key.Kind == Object && len(key.Children) == 1: // YAML reads {{name}} as a mapping whose key is a mapping.
			return flawed(y, Unfilled("{{"+key.Children[0].Key+"}}"))
		case key.Kind == Object || key.Kind == List:
			return flawed(y, "a key must be a name, not a list or an object")
		case y.Content[i].Tag != "!!merge":
			n.Children = append(n.Children, member(key, value))
		case value.Kind == List:
			merged = append(merged, value.Children...)
		default:
			merged = append(merged, value)
		}
	}
	if len(merged) > 0 {
		n.Children = merge(n.Children, merged)
	}
	return n
}

// merge adds the members of the objects given to <<. A mapping's own members
// win, then those of earlier objects.
func merge(members, sources []Node) []Node {
	taken := map[string]bool{}
	marked := 0 // The keys of members[:marked] are in taken.
	for _, source := range sources {
		for ; marked < len(members); marked++ {
			taken[members[marked].Key] = true
		}
		if source.Kind != Object {
			members = append(members, Node{Kind: Flawed, Line: source.Line, Text: "<< merges only mappings, as in <<: *name"})
			continue
		}
		for _, m := range source.Children {
			if !taken[m.Key] {
				members = append(members, m)
			}
		}
	}
	return members
}

func flawed(y *yaml.Node, message string) Node {
	return Node{Kind: Flawed, Line: y.Line, Text: message}
}

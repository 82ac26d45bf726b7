package syntax

import (
	"slices"

	"go.yaml.in/yaml/v4"
)

// Flatten writes the file anew as plain YAML, with its aliases expanded and without its comments.
// It makes a file editable that CheckEditable refuses.
func (d *Document) Flatten() error {
	d.Root.dropNulls()
	tree, err := d.Root.plainYAML()
	if err != nil {
		return err
	}
	text, err := yaml.Dump(tree, yaml.WithLineWidth(-1))
	if err != nil {
		return errNotKept
	}
	flat, err := Open(string(text), "")
	if err != nil || !sameValues(*d.Root, *flat.Root) {
		return errNotKept
	}
	*d = *flat
	return nil
}

// dropNulls removes the members that are JSON's null, since a field of text would read YAML's null as a word.
func (n *Node) dropNulls() {
	if n.Kind == Object {
		n.Children = slices.DeleteFunc(slices.Clone(n.Children), func(member Node) bool { return member.Kind == Null })
	}
	for i := range n.Children {
		n.Children[i].dropNulls()
	}
}

func (n *Node) plainYAML() (*yaml.Node, error) {
	switch {
	case n.Kind == Flawed:
		return nil, Refusal("", n.Line, n.Text)
	case n.Kind == Null:
		return nil, Refusal("", n.Line, "a list cannot hold null")
	case n.Kind == Scalar && n.Quoted:
		return yamlOf(n.Text), nil
	case n.Kind == Scalar, n.Kind == Blank:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: n.Text}, nil
	}
	y := &yaml.Node{Kind: yaml.SequenceNode}
	if n.Kind == Object {
		y.Kind = yaml.MappingNode
	}
	for i := range n.Children {
		child, err := n.Children[i].plainYAML()
		if err != nil {
			return nil, err
		}
		if n.Kind == Object {
			y.Content = append(y.Content, yamlOf(n.Children[i].Key))
		}
		y.Content = append(y.Content, child)
	}
	return y, nil
}

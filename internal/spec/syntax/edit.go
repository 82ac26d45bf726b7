package syntax

import (
	"errors"
	"slices"
	"strings"
)

// Document is a file in which single values can be changed. Its other values and its comments stay.
//
// A path is written as in a Problem, and leads through the first item of each list. Its keys match in
// any spelling, unless they hold a hyphen, as those of labels do.
type Document struct {
	Text string
	Root *Node
}

// Open reads a file as Parse does.
func Open(text, holding string) (*Document, error) {
	text, err := decode([]byte(text))
	if err != nil {
		return nil, err
	}
	root, err := Parse([]byte(text), holding)
	if err != nil {
		return nil, err
	}
	return &Document{Text: text, Root: root}, nil
}

// change gives an object's member a value. A nil value removes the member.
type change struct {
	trail []int // the positions that lead from the root to the object
	index int   // of the member, or -1 for a new one
	key   string
	value any
}

const firstItem = "[0]"

// reach follows a path through objects as far as they go. The first of the remaining steps names a member of the last one.
func (d *Document) reach(path string) (object *Node, trail []int, remaining []string) {
	object = d.Root
	remaining = strings.Split(path, ".")
	for len(remaining) > 1 {
		next, positions := object.step(remaining[0])
		if next == nil || next.Kind != Object {
			break
		}
		object = next
		trail = append(trail, positions...)
		remaining = remaining[1:]
	}
	return object, trail, remaining
}

// step finds an object's member, or its first item. A single value may stand for a list of one.
func (n *Node) step(step string) (*Node, []int) {
	key, wantsItem := strings.CutSuffix(step, firstItem)
	index := slices.IndexFunc(n.Children, func(member Node) bool {
		return member.Key == key || !strings.Contains(key, "-") && Fold(member.Key) == Fold(key)
	})
	if index < 0 {
		return nil, nil
	}
	found := &n.Children[index]
	if wantsItem && found.Kind == List && len(found.Children) > 0 {
		return &found.Children[0], []int{index, 0}
	}
	return found, []int{index}
}

// Find returns the node at a path, or nil if there is none or it is null.
func (d *Document) Find(path string) *Node {
	object, _, remaining := d.reach(path)
	found, _ := object.step(remaining[0])
	if len(remaining) > 1 || found == nil || found.isVacant() {
		return nil
	}
	return found
}

func (n *Node) isVacant() bool {
	return n.Kind == Null || n.Kind == Blank || n.Kind == List && len(n.Children) == 0
}

// IsBlocked reports whether a value stands where a path needs an object.
func (d *Document) IsBlocked(path string) bool {
	object, _, remaining := d.reach(path)
	found, positions := object.step(remaining[0])
	return len(remaining) > 1 && found != nil && (len(positions) > 1 || !found.isVacant())
}

var errNotKept = errors.New("it cannot be rewritten without changing other parts of it")

// CheckEditable says why Set would refuse any change to this file, if it would.
func (d *Document) CheckEditable() error {
	_, err := d.rewritten(change{index: -1})
	return err
}

// Set puts a string, an int64 or a []any of those at a path, and adds the objects that lead there. Nil removes the value.
func (d *Document) Set(path string, value any) error {
	if d.IsBlocked(path) {
		return errNotKept
	}
	if value == nil && d.Find(path) == nil {
		return nil
	}
	object, trail, remaining := d.reach(path)
	c := change{trail: trail, index: -1, key: strings.TrimSuffix(remaining[0], firstItem), value: nested(remaining, value)}
	if found, positions := object.step(remaining[0]); found != nil {
		c.index = positions[0]
	}
	edited, err := d.rewritten(c)
	if err != nil {
		return err
	}
	if text, isText := value.(string); isText && !edited.holds(path, text) {
		return errNotKept
	}
	*d = *edited
	return nil
}

// SetEntry puts text under a key of the map at a path. Unlike a field's name, the key matches only as it is spelt.
func (d *Document) SetEntry(path, key, text string) error {
	entries := d.Find(path)
	if entries == nil {
		return d.Set(path, map[string]any{key: text})
	}
	if entries.Kind != Object {
		return errNotKept
	}
	object, trail, remaining := d.reach(path)
	_, positions := object.step(remaining[0])
	index := slices.IndexFunc(entries.Children, func(entry Node) bool { return entry.Key == key })
	edited, err := d.rewritten(change{trail: append(trail, positions...), index: index, key: key, value: text})
	if err != nil {
		return err
	}
	*d = *edited
	return nil
}

func (d *Document) holds(path, text string) bool {
	found := d.Find(path)
	return found != nil && found.Text == text
}

// nested returns what the first step must hold for a value to be at the last one.
func nested(steps []string, value any) any {
	if len(steps) > 1 {
		value = map[string]any{strings.TrimSuffix(steps[1], firstItem): nested(steps[1:], value)}
	}
	if strings.HasSuffix(steps[0], firstItem) {
		return []any{value}
	}
	return value
}

// rewritten makes a change, and reads the result to be sure that nothing else has changed.
func (d *Document) rewritten(c change) (*Document, error) {
	rewrite := rewriteYAML
	if isJSON(d.Text) {
		rewrite = rewriteJSON
	}
	text, err := rewrite(d.Text, c)
	if err != nil {
		return nil, err
	}
	edited, err := Open(text, "")
	if err != nil {
		return nil, errNotKept
	}
	newIndex := c.index
	switch {
	case c.value == nil:
		newIndex = -1
	case c.index < 0:
		newIndex = len(d.Root.at(c.trail).Children)
	}
	isSame := sameValues(d.Root.without(c.trail, c.index), edited.Root.without(c.trail, newIndex))
	keepsComments := isJSON(d.Text) || edited.commentMarks() == d.commentMarks()
	if !isSame || !keepsComments {
		return nil, errNotKept
	}
	return edited, nil
}

func (n *Node) at(trail []int) *Node {
	for _, position := range trail {
		n = &n.Children[position]
	}
	return n
}

// without returns a tree that lacks one member of the object at the end of a trail.
func (n *Node) without(trail []int, index int) Node {
	copied := *n
	copied.Children = slices.Clone(n.Children)
	switch {
	case len(trail) > 0 && trail[0] < len(n.Children):
		copied.Children[trail[0]] = n.Children[trail[0]].without(trail[1:], index)
	case len(trail) == 0 && index >= 0 && index < len(n.Children):
		copied.Children = slices.Delete(copied.Children, index, index+1)
	}
	return copied
}

func sameValues(a, b Node) bool {
	return a.Kind == b.Kind && a.Key == b.Key && a.Text == b.Text && slices.EqualFunc(a.Children, b.Children, sameValues)
}

// commentMarks counts the # signs that are in no key or value. It does not ask the YAML library, which drops some comments.
func (d *Document) commentMarks() int { return strings.Count(d.Text, "#") - d.Root.hashSigns() }

func (n *Node) hashSigns() int {
	count := strings.Count(n.Key, "#") + strings.Count(n.Text, "#")
	for i := range n.Children {
		count += n.Children[i].hashSigns()
	}
	return count
}

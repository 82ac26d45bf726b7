package syntax

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

const jsonSpace = " \t\n"

// rewriteJSON makes a change, and leaves the rest of the text as it is.
func rewriteJSON(text string, c change) (string, error) {
	root, err := hujson.Parse([]byte(text + "\n")) // The line break ends a comment on the last line.
	if err != nil {
		return "", errors.New("its keys, strings or comments are not written as in JSON")
	}
	object := jsonObjectAt(&root, c.trail)
	switch {
	case c.value != nil:
		err = setJSONMember(object, c)
	case c.index >= 0:
		removeJSONMember(object, c.index)
	}
	return strings.TrimSuffix(string(root.Pack()), "\n"), err
}

func jsonObjectAt(v *hujson.Value, trail []int) *hujson.Object {
	for _, position := range trail {
		switch composite := v.Value.(type) {
		case *hujson.Object:
			v = &composite.Members[position].Value
		case *hujson.Array:
			v = &composite.Elements[position]
		}
	}
	object, _ := v.Value.(*hujson.Object) // A change's trail ends at an object.
	return object
}

func setJSONMember(object *hujson.Object, c change) error {
	if c.index < 0 {
		c.index = len(object.Members)
		appendJSONMember(object, c.key)
	}
	member := &object.Members[c.index]
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if indent, isOnOwnLine := indentAfter(member.Name.BeforeExtra); isOnOwnLine {
		encoder.SetIndent(indent, "  ")
	}
	if err := encoder.Encode(c.value); err != nil {
		return err
	}
	value, err := hujson.Parse(text.Bytes())
	if err != nil {
		return err
	}
	replaced := hujson.Value{Value: member.Value.Value}
	member.Value.Value = value.Value
	keepJSONComments(object, c.index+1, replaced)
	return nil
}

// appendJSONMember adds a member that is laid out like the last one, after any comment on that.
func appendJSONMember(object *hujson.Object, key string) {
	comment := strings.TrimRight(string(object.AfterExtra), jsonSpace)
	object.AfterExtra = object.AfterExtra[len(comment):]
	var indent string
	var isOnOwnLine bool
	if count := len(object.Members); count > 0 {
		indent, isOnOwnLine = indentAfter(object.Members[count-1].Name.BeforeExtra)
	}
	before := " "
	if isOnOwnLine || comment != "" {
		before = comment + "\n" + indent
	}
	object.Members = append(object.Members, hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: hujson.Extra(before), Value: hujson.String(key)},
		Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: hujson.Literal("null")},
	})
}

// indentAfter returns the indentation of the last line that begins in the space between two values.
func indentAfter(space hujson.Extra) (indent string, found bool) {
	at := bytes.LastIndexByte(space, '\n')
	if at < 0 {
		return "", false
	}
	line := string(space[at+1:])
	return line[:len(line)-len(strings.TrimLeft(line, jsonSpace))], true
}

func removeJSONMember(object *hujson.Object, index int) {
	removed := object.Members[index]
	object.Members = slices.Delete(object.Members, index, index+1)
	keepJSONComments(object, index, removed.Name, removed.Value)
}

// keepJSONComments puts the comments of values that are gone before an object's member, or at the object's end.
func keepJSONComments(object *hujson.Object, index int, gone ...hujson.Value) {
	var comments []string
	for i := range gone {
		for v := range gone[i].All() {
			for _, space := range spacesOf(v) {
				if comment := strings.TrimRight(string(space), jsonSpace); comment != "" {
					comments = append(comments, comment)
				}
			}
		}
	}
	if len(comments) == 0 {
		return
	}
	next := &object.AfterExtra
	if index < len(object.Members) {
		next = &object.Members[index].Name.BeforeExtra
	}
	*next = hujson.Extra(strings.Join(comments, "\n") + "\n" + strings.TrimPrefix(string(*next), "\n"))
}

// spacesOf lists the places where a value itself may have comments.
func spacesOf(v *hujson.Value) []hujson.Extra {
	switch composite := v.Value.(type) {
	case *hujson.Object:
		return []hujson.Extra{v.BeforeExtra, composite.AfterExtra, v.AfterExtra}
	case *hujson.Array:
		return []hujson.Extra{v.BeforeExtra, composite.AfterExtra, v.AfterExtra}
	}
	return []hujson.Extra{v.BeforeExtra, v.AfterExtra}
}

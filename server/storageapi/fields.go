package storageapi

import (
	"reflect"
	"strings"
)

const (
	maxFieldsBytes = 4 << 10
	maxFieldsDepth = 8
)

// selection is a parsed `fields` parameter: the keys to keep of a JSON object, each with the
// selection within its value. A nil selection keeps everything.
type selection map[string]selection

// parseFields reads Google's syntax for partial responses, such as "prefixes,items(name,metadata/key)".
func parseFields(text string) (selection, error) {
	if text == "" {
		return nil, nil
	}
	if len(text) > maxFieldsBytes {
		return nil, invalid("fields may have %d bytes, and has %d", maxFieldsBytes, len(text))
	}
	fields, rest, ok := parseList(text, 0)
	if !ok || rest != "" {
		return nil, invalid("fields=%q is not a selection such as \"nextPageToken,items(name,size)\"", text)
	}
	return fields, nil
}

// parseList reads terms that commas separate, and returns the text after them.
func parseList(text string, depth int) (fields selection, rest string, ok bool) {
	fields = selection{}
	for more := true; more; text, more = strings.CutPrefix(rest, ",") {
		var term selection
		term, rest, ok = parseTerm(text, depth)
		if !ok {
			return nil, "", false
		}
		fields = union(fields, term)
	}
	return fields, rest, true
}

// parseTerm reads NAME, NAME/TERM or NAME(LIST).
func parseTerm(text string, depth int) (fields selection, rest string, ok bool) {
	end := strings.IndexAny(text, ",/()")
	if end < 0 {
		end = len(text)
	}
	name := strings.TrimSpace(text[:end])
	if name == "" || depth > maxFieldsDepth {
		return nil, "", false
	}
	rest = text[end:]
	switch {
	case strings.HasPrefix(rest, "/"):
		inner, rest, ok := parseTerm(rest[1:], depth+1)
		return selection{name: inner}, rest, ok
	case strings.HasPrefix(rest, "("):
		inner, rest, ok := parseList(rest[1:], depth+1)
		rest, closed := strings.CutPrefix(rest, ")")
		return selection{name: inner}, strings.TrimSpace(rest), ok && closed
	}
	return selection{name: nil}, rest, true
}

// union adds b to a.
func union(a, b selection) selection {
	if a == nil || b == nil {
		return nil
	}
	for name, inner := range b {
		if earlier, found := a[name]; found {
			inner = union(earlier, inner)
		}
		a[name] = inner
	}
	return a
}

// apply zeroes what is not selected of an answer. That removes it from the JSON, since every field is omitted when empty.
func (s selection) apply(value reflect.Value) {
	if s == nil {
		return
	}
	switch value.Kind() {
	case reflect.Pointer:
		s.apply(value.Elem())
	case reflect.Slice:
		for i := range value.Len() {
			s.apply(value.Index(i))
		}
	case reflect.Struct:
		for field, item := range value.Fields() {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if inner, selected := s.within(key); selected {
				inner.apply(item)
			} else {
				item.SetZero()
			}
		}
	case reflect.Map:
		kept := reflect.MakeMap(value.Type())
		for key, item := range value.Seq2() {
			if _, selected := s.within(key.String()); selected {
				kept.SetMapIndex(key, item)
			}
		}
		value.Set(kept)
	}
}

func (s selection) within(key string) (inner selection, selected bool) {
	inner, selected = s[key]
	if !selected {
		inner, selected = s["*"]
	}
	return inner, selected
}

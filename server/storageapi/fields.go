package storageapi

import "strings"

const maxFieldsDepth = 8

// selection is a parsed `fields` parameter: the keys to keep of a JSON object, each with the
// selection within its value. A nil selection keeps everything.
type selection map[string]selection

// parseFields reads Google's syntax for partial responses, such as "prefixes,items(name,metadata/key)".
func parseFields(text string) (selection, error) {
	if text == "" {
		return nil, nil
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

// apply removes from decoded JSON what is not selected.
func (s selection) apply(value any) {
	if s == nil {
		return
	}
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			s.apply(item)
		}
	case map[string]any:
		for key, item := range v {
			inner, selected := s[key]
			if !selected {
				inner, selected = s["*"]
			}
			if selected {
				inner.apply(item)
			} else {
				delete(v, key)
			}
		}
	}
}

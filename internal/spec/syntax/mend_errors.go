package syntax

import (
	"fmt"
	"strconv"
	"strings"
)

func (m *mender) unclosed(token string) error {
	switch {
	case token[0] == '/':
		return m.fail(len(m.open), "the comment that starts here has no */")
	case strings.ContainsAny(token, curlyQuotes):
		return m.fail(len(m.open), "%s", curlyQuoted(token))
	}
	return m.fail(len(m.open), `the string %s does not end on its line; close it, and write a line break as \n`, Quote(token[1:]))
}

func (m *mender) unexpected(token string) error {
	depth, found := len(m.open), Quote(token)
	switch {
	case depth == 0 && m.endLine > 0:
		return m.fail(0, "%s comes after the document's end on line %d; remove it, or a stray } before it", found, m.endLine)
	case depth == 0:
		return m.fail(0, "found %s where the document's opening { belongs", found)
	case m.want == wantColon && m.keyBare:
		return m.fail(depth-1, "%s lacks a colon, or is a placeholder that was never filled in", Quote(m.top().key))
	case Placeholder(token) != "" && token[0] != '"':
		return m.fail(depth, "%s", Unfilled(Placeholder(token)))
	case m.want == wantColon:
		return m.fail(depth, "a colon is missing before %s", found)
	case token == ":" && m.top().opener == '[':
		return m.fail(depth-1, "a field stands directly in the list from line %d; a { or ] is missing before it, or a } is stray", m.top().line)
	case m.want == wantComma:
		return m.fail(depth, `a comma is missing before %s, or a quote inside a string is not written as \"`, found)
	case m.want == wantKey:
		return m.fail(depth, "found %s where a field's name belongs; remove it, or close the { from line %d first", found, m.top().line)
	}
	return m.fail(depth, "found %s where a value belongs; remove it", found)
}

// fail blames the place that the outermost depth brackets lead to.
func (m *mender) fail(depth int, format string, args ...any) error {
	var path strings.Builder
	for _, b := range m.open[:depth] {
		if b.opener == '[' {
			path.WriteString("[" + strconv.Itoa(b.index) + "]")
		} else if b.key != "" {
			path.WriteString(PathKey(b.key))
		}
	}
	return Refusal(strings.TrimPrefix(path.String(), "."), m.line, fmt.Sprintf(format, args...))
}

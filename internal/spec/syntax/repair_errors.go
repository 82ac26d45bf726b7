package syntax

import (
	"fmt"
	"strconv"
	"strings"
)

func (r *repairer) unclosed(token string) error {
	switch {
	case token[0] == '/':
		return r.fail(len(r.open), "the comment that starts here has no */")
	case strings.ContainsAny(token, curlyQuotes):
		return r.fail(len(r.open), "%s", curlyQuoted(token))
	}
	return r.fail(len(r.open), `the string %s does not end on its line; close it, and write a line break as \n`, Quote(token[1:]))
}

func (r *repairer) unexpected(token string) error {
	depth := len(r.open)
	found := Quote(token)
	switch {
	case depth == 0 && r.endLine > 0:
		return r.fail(0, "%s comes after the document's end on line %d; remove it, or a stray } before it", found, r.endLine)
	case depth == 0:
		return r.fail(0, "found %s where the document's opening { belongs", found)
	case r.want == wantColon && r.keyBare:
		return r.fail(depth-1, "%s lacks a colon, or is a placeholder that was never filled in", Quote(r.top().key))
	case Placeholder(token) != "" && token[0] != '"':
		return r.fail(depth, "%s", Unfilled(Placeholder(token)))
	case r.want == wantColon:
		return r.fail(depth, "a colon is missing before %s", found)
	case token == ":" && r.top().opener == '[':
		return r.fail(depth-1, "a field stands directly in the list from line %d; a { or ] is missing before it, or a } is stray", r.top().line)
	case r.want == wantComma:
		return r.fail(depth, `a comma is missing before %s, or a quote inside a string is not written as \"`, found)
	case r.want == wantKey:
		return r.fail(depth, "found %s where a field's name belongs; remove it, or close the { from line %d first", found, r.top().line)
	}
	return r.fail(depth, "found %s where a value belongs; remove it", found)
}

// fail returns an error on the current line. Its path leads through the first depth open brackets.
func (r *repairer) fail(depth int, format string, args ...any) error {
	var path strings.Builder
	for _, b := range r.open[:depth] {
		if b.opener == '[' {
			path.WriteString("[" + strconv.Itoa(b.index) + "]")
		} else if b.key != "" {
			path.WriteString(PathKey(b.key))
		}
	}
	return Refusal(strings.TrimPrefix(path.String(), "."), r.line, fmt.Sprintf(format, args...))
}

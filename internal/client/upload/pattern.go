package upload

import (
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

// pattern is one line of an ignore file.
type pattern struct {
	glob        string // in doublestar's syntax, with a rune for each byte
	isNegated   bool
	foldersOnly bool
	// isAnchored says that glob is for the path from the ignore file's folder, and not for a name at any depth.
	isAnchored bool
}

// parsePattern reads a line as git does. It reports false for a comment, and for a line that can match nothing.
func parsePattern(line string, ignoresCase bool) (p pattern, ok bool) {
	if strings.HasPrefix(line, "#") {
		return p, false
	}
	line = trimTrailingSpaces(line)
	line, p.isNegated = strings.CutPrefix(line, "!")
	line, p.foldersOnly = strings.CutSuffix(line, "/")
	p.isAnchored = strings.Contains(line, "/")
	p.glob, ok = translate(strings.TrimPrefix(line, "/"), ignoresCase)
	return p, ok && p.glob != ""
}

// trimTrailingSpaces keeps a space that a backslash escapes.
func trimTrailingSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`))
	if backslashes%2 == 1 && trimmed != line {
		return trimmed + " "
	}
	return trimmed
}

// matches takes a path that comes from widen.
func (p pattern) matches(path string, isFolder bool) bool {
	if p.foldersOnly && !isFolder {
		return false
	}
	if !p.isAnchored {
		path = path[strings.LastIndexByte(path, '/')+1:]
	}
	return doublestar.MatchUnvalidated(p.glob, path)
}

// widen makes a rune of each byte, because git compares bytes and doublestar compares runes.
func widen(path string, ignoresCase bool) string {
	var wide strings.Builder
	for i := range len(path) {
		wide.WriteRune(rune(foldIf(ignoresCase, path[i])))
	}
	return wide.String()
}

func foldIf(ignoresCase bool, b byte) byte {
	if ignoresCase && 'A' <= b && b <= 'Z' {
		return b - 'A' + 'a'
	}
	return b
}

// translate rewrites one of git's patterns for doublestar, which gives braces a meaning, lacks
// named classes, and lets "a/**" match "a". It reports false for a malformed one, which git never matches.
func translate(text string, ignoresCase bool) (string, bool) {
	var glob strings.Builder
	for rest := text; rest != ""; {
		startsPart := len(rest) == len(text) || text[len(text)-len(rest)-1] == '/'
		switch rest[0] {
		case '*':
			after := strings.TrimLeft(rest, "*")
			isDouble := startsPart && len(rest)-len(after) > 1
			switch {
			case isDouble && after == "":
				glob.WriteString("**/?*")
			case isDouble && after[0] == '/':
				glob.WriteString("**")
			default:
				glob.WriteString("*")
			}
			rest = after
		case '?':
			glob.WriteByte('?')
			rest = rest[1:]
		case '[':
			class, after, ok := cutClass(rest[1:], ignoresCase)
			if !ok {
				return "", false
			}
			glob.WriteString(class)
			rest = after
		default:
			literal, after, ok := cutLiteral(rest)
			if !ok {
				return "", false
			}
			glob.WriteString(escape(foldIf(ignoresCase, literal)))
			rest = after
		}
	}
	return glob.String(), true
}

// cutLiteral takes one byte, which a backslash may precede.
func cutLiteral(text string) (literal byte, rest string, ok bool) {
	text = strings.TrimPrefix(text, `\`)
	if text == "" {
		return 0, "", false
	}
	return text[0], text[1:], true
}

func escape(b byte) string {
	if strings.IndexByte(`\*?[]{}!^-`, b) >= 0 {
		return `\` + string(rune(b))
	}
	return string(rune(b))
}

var namedClass = lazyregexp.New(`^\[:[^\]]{0,16}:\]`)

// cutClass reads what follows a "[", and returns a class of plain ranges.
func cutClass(text string, ignoresCase bool) (class, rest string, ok bool) {
	isNegated := strings.HasPrefix(text, "!") || strings.HasPrefix(text, "^")
	if isNegated {
		text = text[1:]
	}
	var members [256]bool
	rest = text
	for rest == text || !strings.HasPrefix(rest, "]") { // A "]" in the first place is a member.
		var holds func(byte) bool
		holds, rest, ok = cutClassItem(rest)
		if !ok {
			return "", "", false
		}
		for b := range members {
			if holds(byte(b)) {
				members[foldIf(ignoresCase, byte(b))] = true
			}
		}
	}
	var listed strings.Builder
	isListed := func(b int) bool { return b < len(members) && members[b] != isNegated && b != '/' }
	for b := 0; b < len(members); b++ {
		if !isListed(b) {
			continue
		}
		first := b
		for isListed(b + 1) {
			b++
		}
		listed.WriteString(escape(byte(first)) + "-" + escape(byte(b)))
	}
	return "[" + listed.String() + "]", rest[1:], listed.Len() > 0
}

// cutClassItem reads a byte, a range such as a-z, or a named class such as [:digit:].
func cutClassItem(text string) (holds func(byte) bool, rest string, ok bool) {
	if name := namedClass.FindString(text); name != "" {
		class, err := regexp.Compile("[" + name + "]")
		return func(b byte) bool { return class.MatchString(string(rune(b))) }, text[len(name):], err == nil
	}
	first, rest, ok := cutLiteral(text)
	last := first
	if ok && strings.HasPrefix(rest, "-") && !strings.HasPrefix(rest, "-]") {
		last, rest, ok = cutLiteral(rest[1:])
	}
	return func(b byte) bool { return b == first || first <= b && b <= last }, rest, ok
}

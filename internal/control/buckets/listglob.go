package buckets

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// glob is a pattern in the syntax of Google's matchGlob. Glob libraries do not fit, because its
// ** also crosses folders in the middle of a name.
type glob struct {
	*regexp.Regexp
	prefix string // All names that match begin with it.
}

func compileGlob(pattern string) (*glob, error) {
	if !utf8.ValidString(pattern) {
		return nil, errors.New("it is not UTF-8")
	}
	var expression strings.Builder
	braces := 0
	for rest := pattern; rest != ""; {
		var part string
		size := 1
		atFolder := len(rest) == len(pattern) || pattern[len(pattern)-len(rest)-1] == '/'
		switch {
		case atFolder && strings.HasPrefix(rest, "**/"):
			part, size = "(?:.*/)?", 3
		case strings.HasPrefix(rest, "**"):
			part, size = ".*", 2
		case rest[0] == '*':
			part = "[^/]*"
		case rest[0] == '?':
			part = "[^/]"
		case rest[0] == '{':
			part = "(?:"
			braces++
		case rest[0] == ',' && braces > 0:
			part = "|"
		case rest[0] == '}' && braces > 0:
			part = ")"
			braces--
		case rest[0] == '[':
			part, size = globClass(rest)
		default:
			part, size = globCharacter(rest)
		}
		if size == 0 {
			return nil, fmt.Errorf("%q is not complete", rest)
		}
		expression.WriteString(part)
		rest = rest[size:]
	}
	if braces > 0 {
		return nil, errors.New("a { is not closed")
	}
	compiled, err := regexp.Compile("(?s)^" + expression.String() + "$")
	if err != nil {
		return nil, errors.New("a range of characters runs backwards, or braces are nested too deeply")
	}
	prefix := pattern
	if special := strings.IndexAny(pattern, `*?[{\`); special >= 0 {
		prefix = pattern[:special]
	}
	return &glob{Regexp: compiled, prefix: prefix}, nil
}

// globCharacter translates the character, perhaps escaped, at the start of text. Its size is 0 if there is none.
func globCharacter(text string) (expression string, size int) {
	unescaped := strings.TrimPrefix(text, `\`)
	if unescaped == "" {
		return "", 0
	}
	character, size := utf8.DecodeRuneInString(unescaped)
	return fmt.Sprintf(`\x{%x}`, character), len(text) - len(unescaped) + size
}

// globClass translates the class, such as [!a-z], at the start of text. Its size is 0 if it has no end.
func globClass(text string) (expression string, size int) {
	expression = "["
	rest := text[1:]
	if strings.HasPrefix(rest, "!") || strings.HasPrefix(rest, "^") {
		expression = "[^"
		rest = rest[1:]
	}
	for {
		low, size := globCharacter(rest)
		if size == 0 {
			return "", 0
		}
		expression += low
		rest = rest[size:]
		if strings.HasPrefix(rest, "-") && !strings.HasPrefix(rest, "-]") {
			high, size := globCharacter(rest[1:])
			expression += "-" + high
			rest = rest[1+size:]
		}
		if strings.HasPrefix(rest, "]") {
			return expression + "]", len(text) - len(rest) + 1
		}
	}
}

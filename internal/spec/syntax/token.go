package syntax

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenSpace tokenKind = iota
	tokenComment
	tokenHashComment
	tokenPunctuation
	tokenString   // in straight quotes, double or single
	tokenCurly    // in curly quotes
	tokenUnclosed // a string or comment without its end
	tokenWord     // anything else: a number, true, a placeholder
)

const punctuation = "{}[]:,"

// nextToken gives the kind and length of the token that starts JSON-like text.
func nextToken(text string) (tokenKind, int) {
	first, size := utf8.DecodeRuneInString(text)
	switch {
	case first == '"' || first == '\'':
		return stringToken(text)
	case isSpace(first):
		return tokenSpace, size
	case first == '#':
		return tokenHashComment, len(firstLine(text))
	case strings.HasPrefix(text, "//"):
		return tokenComment, len(firstLine(text))
	case strings.HasPrefix(text, "/*"):
		if end := strings.Index(text[2:], "*/"); end >= 0 {
			return tokenComment, end + 4
		}
		return tokenUnclosed, len(text)
	case strings.ContainsRune(curlyQuotes, first):
		end := size + strings.IndexAny(text[size:], curlyQuotes+"\"\n")
		if end < size || text[end] == '\n' {
			return tokenCurly, len(firstLine(text))
		}
		_, closing := utf8.DecodeRuneInString(text[end:])
		return tokenCurly, end + closing
	case strings.ContainsRune(punctuation, first) && placeholderLength(text) == 0:
		return tokenPunctuation, 1
	}
	return tokenWord, wordLength(text)
}

// isSpace includes the invisible characters that come with text from web pages.
func isSpace(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' }

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

func stringToken(text string) (tokenKind, int) {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case text[0]:
			return tokenString, i + 1
		case '\n':
			return tokenUnclosed, i
		case '\\':
			i++
		}
	}
	return tokenUnclosed, len(text)
}

func wordLength(text string) int {
	for i := 0; i < len(text); {
		rest := text[i:]
		r, size := utf8.DecodeRuneInString(rest)
		if n := placeholderLength(rest); n > 0 {
			size = n
		} else if i > 0 && (endsWord(r) || startsComment(rest)) {
			return i
		}
		i += size
	}
	return len(text)
}

func endsWord(r rune) bool { return isSpace(r) || strings.ContainsRune(punctuation+`"`, r) }

func startsComment(text string) bool {
	return strings.HasPrefix(text, "//") || strings.HasPrefix(text, "/*")
}

// placeholderLength returns the length of a bracketed placeholder, such as {{ a: b }},
// at the start of text, or 0. It looks only a short way ahead, to keep scanning linear.
func placeholderLength(text string) int {
	const reach = 100
	for _, ends := range [...][2]string{{"${", "}"}, {"{{", "}}"}, {"{%", "%}"}, {"$(", ")"}, {"<", ">"}} {
		if !strings.HasPrefix(text, ends[0]) {
			continue
		}
		if inner, _, ok := strings.Cut(text[:min(len(text), reach)], ends[1]); ok && !strings.ContainsAny(inner, "\"\n") {
			return len(inner) + len(ends[1])
		}
	}
	return 0
}

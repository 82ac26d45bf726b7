// Package view turns the server's answers into text for people. It knows no
// network and no clock, and is internal to Candor.
//
// Whatever came from a user or a node passes through Escape, so that it cannot
// move the cursor, recolour the screen or pass for a line of its own.
package view

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"
)

// Escape writes the characters that a terminal would act on as Go escapes.
func Escape(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return text
	}
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if printable(r, size) {
			out.WriteString(text[:size])
		} else {
			quoted := strconv.Quote(text[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return out.String()
}

// printable reports whether a decoded character is one that a terminal only draws.
func printable(r rune, size int) bool {
	invalidByte := r == utf8.RuneError && size == 1
	return unicode.IsGraphic(r) && !invalidByte
}

// EscapeLines is like Escape, but keeps line breaks.
func EscapeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Escape(line)
	}
	return strings.Join(lines, "\n")
}

// truncate cuts text to a number of columns. A width of 0 is no limit.
func truncate(text string, width int) string {
	if width <= 0 {
		return text
	}
	return runewidth.Truncate(text, width, "...")
}

// wrap breaks text between words. A width of 0 is no limit.
func wrap(text string, width int) []string {
	if width <= 0 {
		return []string{text}
	}
	var lines []string
	var start, end int // The current line is text[start:end].
	used := 0          // its width in columns
	for word := range strings.SplitAfterSeq(text, " ") {
		if used > 0 && used+runewidth.StringWidth(strings.TrimSuffix(word, " ")) > width {
			lines = append(lines, strings.TrimRight(text[start:end], " "))
			start = end
			used = 0
		}
		end += len(word)
		used += runewidth.StringWidth(word)
	}
	return append(lines, text[start:])
}

// JobID returns the last part of a resource name.
func JobID(name string) string { return name[strings.LastIndexByte(name, '/')+1:] }

// count writes a number with its noun, as in "1 task" or "2 tasks".
func count(n int, noun string) string { return countOf(n, noun, noun+"s") }

func countOf(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return strconv.Itoa(n) + " " + many
}

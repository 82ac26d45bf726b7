package explain

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// A quoted log has so many lines. Of a long line it keeps the start, which says what went wrong, and a little of the end.
const (
	tailLines     = 10
	lineHeadBytes = 400
	lineEndBytes  = 100
)

var (
	colourCode = regexp.MustCompile(`\x1b\[[0-9;]*[mK]`)
	// errorWord also finds the names of exceptions, such as ValueError.
	errorWord  = regexp.MustCompile(`\b(ERROR|Error|Exception)\b|(?i:(error|exception)(:|\]|\[)|\b(fatal|panic|out of memory|segmentation fault|command not found)\b)`)
	stackFrame = regexp.MustCompile(`^\s+(at |File "|raise )`)
)

// quoteLog returns the last lines of a log as a terminal would have shown them, without the blank ones.
// It also returns the last line that reads like an error, since a stack trace or a clean-up often follows that.
// The lines need not be valid UTF-8, since encoding them as JSON repairs them.
func quoteLog(log []byte, isPartial bool) (tail []string, errorLine string) {
	lines := []string{}
	for line := range bytes.Lines(log) {
		line = bytes.TrimRight(line, "\r\n")
		line = line[bytes.LastIndexByte(line, '\r')+1:] // Keep what a progress bar showed last.
		lines = append(lines, string(line))
	}
	switch {
	case isPartial && len(lines) > 1:
		lines = lines[1:]
	case isPartial && len(lines) == 1:
		lines[0] = "…" + lines[0]
	}
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })

	const searchedLines = 200
	lines = lines[max(len(lines)-searchedLines, 0):]
	for i, line := range lines {
		lines[i] = shorten(colourCode.ReplaceAllString(line, ""))
		if errorWord.MatchString(lines[i]) && !stackFrame.MatchString(lines[i]) {
			errorLine = lines[i]
		}
	}
	return lines[max(len(lines)-tailLines, 0):], errorLine
}

// shorten cuts the middle out of a long line. If only the middle names an error, the part that is kept begins there.
func shorten(line string) string {
	if len(line) <= lineHeadBytes+lineEndBytes {
		return line
	}
	const context = 60
	if found := errorWord.FindStringIndex(line); found != nil && found[1] > lineHeadBytes-context {
		line = "…" + line[characterAt(line, found[0]-context):]
	}
	if len(line) <= lineHeadBytes+lineEndBytes {
		return line
	}
	return line[:characterAt(line, lineHeadBytes)] + " … " + line[characterAt(line, len(line)-lineEndBytes):]
}

// characterAt moves an offset forward to the start of a character. Binary output may have none.
func characterAt(text string, offset int) int {
	last := offset + utf8.UTFMax - 1
	for offset < last && !utf8.RuneStart(text[offset]) {
		offset++
	}
	return offset
}

package view

import (
	"bytes"
	"fmt"
	"slices"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// StreamEscaper makes a stream of any bytes safe for a terminal. Line breaks and tabs
// stay. A carriage return ends its line, so that it overwrites nothing.
type StreamEscaper struct {
	partial     []byte // the start of a character that the next piece completes
	afterReturn bool
}

// Add returns the next piece of the stream, escaped. It keeps an incomplete character
// back for the next call, unless this piece is the last.
func (e *StreamEscaper) Add(piece []byte, last bool) (out []byte) {
	rest := slices.Concat(e.partial, piece)
	for len(rest) > 0 && (last || utf8.FullRune(rest)) {
		r, size := utf8.DecodeRune(rest)
		switch {
		case r == '\n' && e.afterReturn:
		case r == '\n' || r == '\r':
			out = append(out, '\n')
		case r == '\t' || printable(r, size):
			out = append(out, rest[:size]...)
		default:
			out = append(out, Escape(string(rest[:size]))...)
		}
		e.afterReturn = r == '\r'
		rest = rest[size:]
	}
	e.partial = bytes.Clone(rest)
	return out
}

// EscapeJSON escapes the control characters that JSON allows in a string. The
// value stays the same.
func EscapeJSON(data []byte) []byte {
	out := make([]byte, 0, len(data))
	for _, r := range string(data) {
		if r == '\n' || unicode.IsGraphic(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}

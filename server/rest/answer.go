package rest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
)

// The answers that a Handler can give besides a value to encode.
type (
	// JSON has been encoded already.
	JSON []byte
	// Text is sent as plain text.
	Text string
	// Written says that the handler has answered by itself.
	Written struct{}
)

// Empty is the answer with nothing to tell.
var Empty = JSON("{}")

// LargeJSON is JSON that is gathered in small pieces. One buffer of several megabytes would not fit
// the gaps in the heap, so each such answer would make the server's memory grow.
type LargeJSON struct{ pieces [][]byte }

const pieceBytes = 32 << 10

// Append adds a copy of text that has been encoded already.
func (l *LargeJSON) Append(text []byte) {
	last := len(l.pieces) - 1
	if last < 0 || len(l.pieces[last])+len(text) > pieceBytes {
		l.pieces = append(l.pieces, make([]byte, 0, pieceBytes))
		last++
	}
	l.pieces[last] = append(l.pieces[last], text...)
}

func write(w http.ResponseWriter, answer any) error {
	switch a := answer.(type) {
	case Written:
	case Text:
		send(w, http.StatusOK, "text/plain; charset=utf-8", []byte(a))
	case JSON:
		send(w, http.StatusOK, "application/json", a)
	case *LargeJSON:
		send(w, http.StatusOK, "application/json", a.pieces...)
	default:
		body, err := json.Marshal(answer)
		if err != nil {
			return fmt.Errorf("encode the answer: %w", err)
		}
		send(w, http.StatusOK, "application/json", body)
	}
	return nil
}

// send ends the body with a newline, for the sake of terminals.
func send(w http.ResponseWriter, status int, contentType string, body ...[]byte) {
	size := len("\n")
	for _, piece := range body {
		size += len(piece)
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Length", strconv.Itoa(size))
	w.WriteHeader(status)
	// A write fails only if the caller has gone, and then there is nobody to tell.
	for _, piece := range body {
		_, _ = w.Write(piece)
	}
	_, _ = w.Write([]byte{'\n'})
}

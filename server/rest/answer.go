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

func write(w http.ResponseWriter, answer any) error {
	switch a := answer.(type) {
	case Written:
	case Text:
		send(w, http.StatusOK, "text/plain; charset=utf-8", []byte(a))
	case JSON:
		send(w, http.StatusOK, "application/json", a)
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
func send(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)+1))
	w.WriteHeader(status)
	// A write fails only if the caller has gone, and then there is nobody to tell.
	_, _ = w.Write(body)
	_, _ = w.Write([]byte{'\n'})
}

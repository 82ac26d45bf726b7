package candorapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/candor-batch/candor/server/rest"
)

// streamChunkBytes is how much of an answer is gathered before it is sent.
const streamChunkBytes = 32 << 10

// jsonStream sends a JSON answer while it is being made. It keeps the first error, and does nothing after that.
type jsonStream struct {
	response http.ResponseWriter
	chunk    bytes.Buffer
	encoder  *json.Encoder // writes to chunk
	began    bool          // the status has been sent
	err      error
}

// streamJSON answers with what a function writes. A failure before the first chunk is an ordinary
// error answer. A later one breaks the connection, so that a part cannot be taken for the whole.
func streamJSON(response http.ResponseWriter, logger *slog.Logger, write func(*jsonStream) error) (any, error) {
	s := &jsonStream{response: response}
	s.encoder = json.NewEncoder(&s.chunk)
	err := write(s)
	if err == nil {
		s.text("\n")
		s.send()
		err = s.err
	}
	if err == nil {
		return rest.Written{}, nil
	}
	if !s.began {
		return nil, err
	}
	clientHasLeft := s.err != nil || errors.Is(err, context.Canceled)
	if !clientHasLeft {
		logger.Warn("an answer broke off", "request", response.Header().Get(rest.RequestIDHeader), "error", err)
	}
	panic(http.ErrAbortHandler)
}

// text writes punctuation and names as they are.
func (s *jsonStream) text(text string) {
	if s.err == nil {
		s.chunk.WriteString(text)
	}
}

// value writes a value.
func (s *jsonStream) value(value any) {
	s.encode(value)
	s.sendIfFull()
}

// endObject ends an open object, which has members already, with the members of a struct.
func (s *jsonStream) endObject(members any) {
	start := s.chunk.Len()
	s.encode(members)
	if s.err == nil {
		s.chunk.Bytes()[start] = ',' // in place of the struct's opening brace
	}
	s.sendIfFull()
}

func (s *jsonStream) encode(value any) {
	if s.err != nil {
		return
	}
	s.err = s.encoder.Encode(value)
	if s.err == nil {
		s.chunk.Truncate(s.chunk.Len() - len("\n")) // which Encode adds
	}
}

func (s *jsonStream) sendIfFull() {
	if s.chunk.Len() >= streamChunkBytes {
		s.send()
	}
}

func (s *jsonStream) send() {
	if s.err != nil {
		return
	}
	if !s.began {
		s.response.Header().Set("Content-Type", "application/json")
		s.response.Header().Set("X-Content-Type-Options", "nosniff")
		s.began = true
	}
	deadline := time.Now().Add(readerTimeout)
	_ = http.NewResponseController(s.response).SetWriteDeadline(deadline) // the server's writers all support it
	_, s.err = s.chunk.WriteTo(s.response)
}

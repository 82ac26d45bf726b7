package rest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/candor-batch/candor/internal/model"
)

// bodyTimeout is how long a caller may take to send a body.
const bodyTimeout = time.Minute

// Bytes reads the body up to one byte past a limit, so that its reader can refuse it.
func (r *Request) Bytes(limit int) ([]byte, error) {
	control := http.NewResponseController(r.Writer)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout)) // a test's recorder does not support one
	body, err := io.ReadAll(io.LimitReader(r.Body, int64(limit)+1))
	if err != nil {
		return nil, model.InvalidArgument.Errorf("the body cannot be read: %v", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	r.Body = io.NopCloser(bytes.NewReader(body)) // The handler may still answer with ErrForLeader.
	return body, nil
}

// maxBodyBytes is for the bodies that are not users' files.
const maxBodyBytes = 256 << 10

// Decode reads a JSON body, whatever its Content-Type. An empty one is {}.
func (r *Request) Decode(into any) error {
	body, err := r.Bytes(maxBodyBytes)
	switch {
	case err != nil:
		return err
	case len(body) > maxBodyBytes:
		return model.InvalidArgument.Errorf("the body is larger than the limit of %d bytes", maxBodyBytes)
	case len(bytes.TrimSpace(body)) == 0:
		body = Empty
	}
	if err := r.Validate(body); err != nil {
		return err
	}
	if err := json.Unmarshal(body, into); err != nil {
		return model.InvalidArgument.Errorf("the body: %v", err)
	}
	return nil
}

// Validate holds JSON to the schema of the operation's body.
func (r *Request) Validate(body []byte) error {
	var value any
	if err := json.Unmarshal(body, &value); err != nil {
		return model.InvalidArgument.Errorf("the body is not JSON: %v", err)
	}
	schema := r.documented.Operation.RequestBody.Value.Content.Get("application/json").Schema.Value
	if err := schema.VisitJSON(value); err != nil {
		return schemaRefusal(err)
	}
	return nil
}

// CheckText refuses free text that the engine could not store.
func CheckText(field, text string, maxBytes int) error {
	if len(text) > maxBytes || !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return model.InvalidArgument.Errorf("%s must be UTF-8 text of at most %d bytes, with no NUL", field, maxBytes)
	}
	return nil
}

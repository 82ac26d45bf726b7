package storageapi

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"time"
)

const (
	jsonType = "application/json; charset=UTF-8"
	// paceBytes is how much a client must take within stallTimeout.
	paceBytes = 1 << 20
)

// The answers that a handler can give besides a value to encode.
type (
	// written says that the handler has answered by itself.
	written struct{}
	// empty is a status without a body.
	empty int
)

func (r *request) answer(value any) error {
	switch v := value.(type) {
	case written:
		return nil
	case empty:
		r.writeHeader(int(v))
		return nil
	}
	body, err := encode(value, r.fields)
	if err != nil {
		return fmt.Errorf("encode the answer: %w", err)
	}
	r.send(http.StatusOK, jsonType, append(body, '\n'))
	return nil
}

// encode takes a pointer, and changes what that points to.
func encode(value any, fields selection) ([]byte, error) {
	fields.apply(reflect.ValueOf(value))
	return json.Marshal(value)
}

func (r *request) send(status int, contentType string, body []byte) {
	header := r.writer.Header()
	header.Set("Content-Type", contentType)
	header.Set("Content-Length", strconv.Itoa(len(body)))
	header.Set("Cache-Control", "no-store")
	r.writeHeader(status)
	_, _ = pacedWriter{r.writer}.Write(body) // It fails only if the client has gone.
}

// writeHeader keeps a browser from running any answer, since the console has the same origin.
func (r *request) writeHeader(status int) {
	header := r.writer.Header()
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'; frame-ancestors 'none'")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	r.status = status
	r.writer.WriteHeader(status)
}

// pacedWriter fails once the client has stopped reading.
type pacedWriter struct{ w http.ResponseWriter }

func (p pacedWriter) renew() { p.setDeadline(time.Now().Add(stallTimeout)) }

// pause lifts the deadline until the next write. HTTP/2 would end the request at it even while nothing is written.
func (p pacedWriter) pause() { p.setDeadline(time.Time{}) }

func (p pacedWriter) setDeadline(deadline time.Time) {
	_ = http.NewResponseController(p.w).SetWriteDeadline(deadline) // A batch's parts have no connection.
}

func (p pacedWriter) Write(b []byte) (int, error) {
	p.renew()
	return p.w.Write(b)
}

// copy sends at most so many bytes. The writer is handed the source within nothing but a limit,
// so that the kernel sends a file by itself.
func (p pacedWriter) copy(source io.Reader, limit int64) (sent int64, err error) {
	for sent < limit && err == nil {
		p.renew()
		var n int64
		n, err = io.CopyN(p.w, source, min(limit-sent, paceBytes))
		sent += n
	}
	return sent, err
}

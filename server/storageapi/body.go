package storageapi

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"os"
	"strings"
	"time"
)

const (
	maxJSONBytes = 256 << 10
	// stallTimeout is how long a client may send or take nothing. It also bounds the whole of a JSON body or a batch.
	stallTimeout = time.Minute
	// drainTimeout is how long the rest of a refused upload is read.
	drainTimeout = 10 * time.Second
	// readBufferBytes spares the socket the small reads of the decoders.
	readBufferBytes = 64 << 10
)

// wireBody is a request's body as it arrives. It ends the request of a client that stalls.
type wireBody struct {
	body    io.Reader
	control *http.ResponseController
	// renews says that each read moves the deadline, so that a transfer may take any time.
	renews  bool
	renewed time.Time
	bytes   int64
	// err has ended the body. No deadline is set after that, since it would cancel the request.
	err error
}

func newWireBody(w http.ResponseWriter, r *http.Request) *wireBody {
	b := &wireBody{body: r.Body, control: http.NewResponseController(w)}
	if r.ContentLength == 0 {
		b.err = io.EOF
	}
	b.allow(stallTimeout)
	return b
}

func (b *wireBody) allow(timeout time.Duration) {
	if b.err == nil {
		b.renewed = time.Now()
		_ = b.control.SetReadDeadline(b.renewed.Add(timeout)) // A batch's parts have no connection.
	}
}

func (b *wireBody) Read(p []byte) (n int, err error) {
	if b.err != nil {
		return 0, b.err
	}
	if b.renews && time.Since(b.renewed) > time.Second {
		b.allow(stallTimeout)
	}
	n, b.err = b.body.Read(p)
	b.bytes += int64(n)
	return n, b.err
}

// drain reads what is left. Many clients send all of a body before they look for an answer. If the
// connection closed under them, they would miss the refusal and try again.
func (b *wireBody) drain() {
	b.renews = false
	b.allow(drainTimeout)
	_, _ = io.Copy(io.Discard, b) // The answer is the same either way.
}

// blame returns the refusal for a body that could not be read or decoded. A broken connection is worth another try.
func (b *wireBody) blame(err error) error {
	switch {
	case errors.Is(b.err, os.ErrDeadlineExceeded):
		return refuse(timedOut, "the request's body has stalled for %v", stallTimeout)
	case b.err != nil && !errors.Is(b.err, io.EOF):
		return refuse(timedOut, "the request's body has broken off after %d bytes", b.bytes)
	}
	return invalid("the request's body cannot be read: %v", err)
}

// blamed gives its reader's errors as refusals, which tells them from the errors of the disk.
type blamed struct {
	reader io.Reader
	wire   *wireBody
}

func (b blamed) Read(p []byte) (int, error) {
	n, err := b.reader.Read(p)
	if _, isRefusal := errors.AsType[*refusal](err); err == nil || isRefusal || errors.Is(err, io.EOF) {
		return n, err
	}
	return n, b.wire.blame(err)
}

// body returns the request's body without its Content-Encoding. That header is about the
// way to the server, unlike an object's contentEncoding.
func (r *request) body() (io.Reader, error) {
	switch encoding := strings.ToLower(r.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
		return blamed{r.wire, r.wire}, nil
	case "gzip":
		unzipped, err := gzip.NewReader(bufio.NewReaderSize(r.wire, readBufferBytes))
		if errors.Is(err, io.EOF) {
			return http.NoBody, nil
		}
		if err != nil {
			return nil, r.wire.blame(err)
		}
		return blamed{unzipped, r.wire}, nil
	default:
		return nil, unsupported("a request with the Content-Encoding %q", encoding)
	}
}

// readAll reads a body that is held in memory.
func (r *request) readAll(limit int) ([]byte, error) {
	body, err := r.body()
	if err != nil {
		return nil, err
	}
	return readLimited(body, limit)
}

func readLimited(body io.Reader, limit int) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(body, int64(limit)+1))
	if len(content) > limit {
		return nil, refuse(tooLarge, "the request is larger than the limit of %d bytes", limit)
	}
	return content, err
}

// decode reads a JSON body.
func (r *request) decode(into any) error {
	content, err := r.readAll(maxJSONBytes)
	if err != nil {
		return err
	}
	return decodeJSON(content, into)
}

// decodeJSON takes empty content for {}.
func decodeJSON(content []byte, into any) error {
	if len(bytes.TrimSpace(content)) == 0 {
		return nil
	}
	if err := json.Unmarshal(content, into); err != nil {
		return refuse(badJSON, "the request's JSON is not valid: %v", err)
	}
	return nil
}

// boundaryOf finds the boundary in a multipart body's Content-Type.
func boundaryOf(contentType string) (string, error) {
	// gcloud and gsutil put it in single quotes, which MIME does not know.
	if !strings.Contains(contentType, `"`) {
		contentType = strings.ReplaceAll(contentType, "'", `"`)
	}
	mediaType, parameters, err := mime.ParseMediaType(contentType)
	if err != nil || !strings.HasPrefix(mediaType, "multipart/") || parameters["boundary"] == "" {
		return "", invalid("the Content-Type %q is not multipart with a boundary", contentType)
	}
	return parameters["boundary"], nil
}

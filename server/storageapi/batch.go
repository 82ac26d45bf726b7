package storageapi

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"net/url"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/control/trust"
)

const (
	maxBatchCalls = 1000
	maxBatchBytes = 10 << 20
)

// batchPart is one call of a batch, as it was sent.
type batchPart struct {
	id      string
	content []byte
}

// batch answers each part as a request of its own. It asks for no token itself, because
// Java's client sends one only within the parts.
func (a *API) batch(r *request) (any, error) {
	holder := "anonymous"
	if caller, err := a.Authorize(r.Context(), r.token, trust.ReadObjects, ""); err == nil {
		holder = holderOf(caller)
	}
	release, err := a.batches.acquire(r.Context(), holder)
	if err != nil {
		return nil, err
	}
	defer release()
	parts, err := readBatch(r)
	if err != nil {
		return nil, err
	}
	paced := pacedWriter{r.writer}
	out := multipart.NewWriter(paced)
	r.writer.Header().Set("Content-Type", "multipart/mixed; boundary="+out.Boundary())
	r.writeHeader(http.StatusOK)
	for _, part := range parts {
		header := textproto.MIMEHeader{"Content-Type": {"application/http"}}
		if part.id != "" {
			header["Content-ID"] = []string{"<response-" + part.id + ">"}
		}
		w, err := out.CreatePart(header)
		if err != nil || r.Context().Err() != nil {
			panic(http.ErrAbortHandler)
		}
		paced.pause() // A copy may take longer than a client may stall.
		a.answerPart(r, part).writeTo(w)
	}
	_ = out.Close() // It fails only if the client has gone.
	return written{}, nil
}

// readBatch reads all parts first, so that a batch that is malformed or too large changes nothing.
func readBatch(r *request) ([]batchPart, error) {
	boundary, err := boundaryOf(r.Header.Get("Content-Type"))
	if err != nil {
		return nil, err
	}
	body, err := r.readAll(maxBatchBytes)
	if err != nil {
		return nil, err
	}
	// The reader would take a body that breaks off just after a boundary for a whole one.
	if !bytes.Contains(body, []byte("\n--"+boundary+"--")) {
		return nil, invalid("the batch has no calls, or lacks its closing boundary")
	}
	var parts []batchPart
	reader := multipart.NewReader(bytes.NewReader(body), boundary)
	for len(parts) <= maxBatchCalls {
		part, err := reader.NextRawPart()
		if errors.Is(err, io.EOF) && len(parts) > 0 {
			return parts, nil
		}
		if err != nil {
			return nil, invalid("the batch has no calls, or is malformed: %v", err)
		}
		content, err := io.ReadAll(part)
		if err != nil {
			return nil, invalid("the batch is malformed: %v", err)
		}
		parts = append(parts, batchPart{id: strings.Trim(part.Header.Get("Content-ID"), "<>"), content: content})
	}
	return nil, invalid("a batch may have at most %d calls", maxBatchCalls)
}

func (a *API) answerPart(outer *request, part batchPart) *partAnswer {
	answer := &partAnswer{header: http.Header{}}
	inner, err := parsePart(outer, part.content)
	if err != nil {
		(&request{Request: outer.Request, writer: answer}).fail(err)
		return answer
	}
	r := a.newRequest(answer, inner)
	r.origin = outer.origin
	r.logger = outer.logger
	r.inBatch = true
	a.serve(r)
	return answer
}

// parsePart reads an HTTP request. http.ReadRequest would refuse those of some clients,
// which leave out the version, the body's length or the empty line at the end.
func parsePart(outer *request, content []byte) (*http.Request, error) {
	reader := textproto.NewReader(bufio.NewReader(bytes.NewReader(bytes.TrimLeft(content, "\r\n"))))
	line, _ := reader.ReadLine() // It is empty after an error.
	words := strings.Fields(line)
	header, err := reader.ReadMIMEHeader()
	if len(words) < 2 || err != nil && !errors.Is(err, io.EOF) {
		return nil, invalid("this part of the batch is not an HTTP request")
	}
	target, err := url.ParseRequestURI(words[1])
	if err != nil {
		return nil, invalid("this part of the batch has no valid URL")
	}
	// The batch's own token and parameters are the defaults of its calls.
	if header.Get("Authorization") == "" {
		header.Set("Authorization", outer.Header.Get("Authorization"))
	}
	target.RawQuery += "&" + outer.URL.RawQuery
	inner := &http.Request{Method: words[0], URL: target, Header: http.Header(header), Body: io.NopCloser(reader.R), ContentLength: unknown}
	return inner.WithContext(outer.Context()), nil
}

// partAnswer collects the answer to one call of a batch.
type partAnswer struct {
	status int
	header http.Header
	body   bytes.Buffer
}

func (p *partAnswer) Header() http.Header         { return p.header }
func (p *partAnswer) WriteHeader(status int)      { p.status = status }
func (p *partAnswer) Write(b []byte) (int, error) { return p.body.Write(b) }

// writeTo leaves its errors to the next write.
func (p *partAnswer) writeTo(w io.Writer) {
	fmt.Fprintf(w, "HTTP/1.1 %d %s\r\n", p.status, http.StatusText(p.status))
	p.header.Set("Content-Length", strconv.Itoa(p.body.Len()))
	_ = p.header.Write(w)
	fmt.Fprintf(w, "\r\n%s", p.body.Bytes())
}

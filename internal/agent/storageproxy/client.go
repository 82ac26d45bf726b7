package storageproxy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	// outageTimeout is how long Retry goes on while no server answers. It covers a restart or a change of server.
	outageTimeout = 5 * time.Minute
	// stallTimeout is how long a call may go without moving a byte, as it does when its server is frozen.
	stallTimeout    = 2 * time.Minute
	maxRefusalBytes = 64 << 10
)

var errStalled = errors.New("the server has stopped answering")

// Client makes the node's own calls to the server's storage API, with one attempt's token.
type Client struct {
	forwarder                   *Forwarder
	token                       string
	outageTimeout, stallTimeout time.Duration
}

// Client returns a client that acts with a token.
func (e *Endpoint) Client(token string) *Client {
	return &Client{forwarder: e.forwarder, token: token, outageTimeout: outageTimeout, stallTimeout: stallTimeout}
}

// Refusal is a server's answer that asking again would not change.
type Refusal struct {
	Status  int
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// outageError is a failure of the server or of the way to it, which may pass.
type outageError struct{ error }

func (e outageError) Unwrap() error { return e.error }

// ObjectPath is the path of an object in the JSON API.
func ObjectPath(bucket, name string) string {
	return "/storage/v1/b/" + url.PathEscape(bucket) + "/o/" + url.PathEscape(name)
}

// Retry repeats a call for as long as it fails because the server is away, for up to five minutes.
// The call must return the errors of Do and of the answer's body, which it may wrap.
func (c *Client) Retry(ctx context.Context, call func() error) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval = 50 * time.Millisecond
	pauses.MaxInterval = 5 * time.Second
	var firstFailure time.Time // This is not the start of the call, which may be a long transfer.
	for {
		err := call()
		if _, isOutage := errors.AsType[outageError](err); !isOutage {
			return err
		}
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		if time.Since(firstFailure) > c.outageTimeout {
			return fmt.Errorf("the node could not reach the server for %v: %w", c.outageTimeout, err)
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Do sends a request once. Its URL is only a path and a query. An answer with a status of 400 or
// more is returned as an error, which is a *Refusal unless Retry would try again.
func (c *Client) Do(original *http.Request) (*http.Response, error) {
	turn := c.forwarder.failures.Load()
	server := c.forwarder.servers[turn%uint64(len(c.forwarder.servers))]
	target, err := url.Parse(server.URL.String() + original.URL.RequestURI())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(original.Context())
	stall := time.AfterFunc(c.stallTimeout, func() { cancel(errStalled) })
	moved := func() { stall.Reset(c.stallTimeout) }
	finish := func() {
		stall.Stop()
		cancel(nil)
	}
	outage := func(err error) error {
		if original.Context().Err() != nil {
			return context.Cause(original.Context())
		}
		c.forwarder.failures.CompareAndSwap(turn, turn+1)
		return outageError{cmp.Or(context.Cause(ctx), err)}
	}

	request := original.Clone(ctx)
	request.URL = target
	request.Host = ""
	request.Header.Set("Authorization", "Bearer "+c.token)
	if request.Body != nil && request.Body != http.NoBody {
		request.Body = &watchedBody{ReadCloser: request.Body, moved: moved, failed: func(err error) error { return sourceError{err} }}
	}
	response, err := server.Transport.RoundTrip(request)
	if err != nil {
		defer finish()
		if own, isOwn := errors.AsType[sourceError](err); isOwn {
			return nil, own.error
		}
		return nil, outage(err)
	}
	if response.StatusCode >= http.StatusBadRequest {
		defer finish()
		refusal, isFinal := readRefusal(response)
		if !isFinal {
			return nil, outage(errors.New(refusal.Message))
		}
		return nil, refusal
	}
	response.Body = &watchedBody{ReadCloser: response.Body, moved: moved, failed: outage, closed: finish}
	return response, nil
}

// readRefusal reads and closes an answer. One without a message is a proxy's, which speaks for a server that is away.
func readRefusal(response *http.Response) (refusal *Refusal, isFinal bool) {
	defer response.Body.Close()
	var body struct{ Error struct{ Message string } }
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusalBytes))
	_ = json.Unmarshal(text, &body)
	status := response.StatusCode
	refusal = &Refusal{Status: status, Message: cmp.Or(body.Error.Message, "the server answered "+response.Status)}
	switch status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return refusal, false
	case http.StatusRequestEntityTooLarge:
		return refusal, true
	}
	return refusal, body.Error.Message != ""
}

// sourceError is a failure to read what a request was to send.
type sourceError struct{ error }

// watchedBody reports on the reads of a request's or an answer's body.
type watchedBody struct {
	io.ReadCloser
	moved  func()
	failed func(error) error
	closed func() // may be nil
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.moved()
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.failed(err)
	}
	return n, err
}

func (b *watchedBody) Close() error {
	if b.closed != nil {
		defer b.closed()
	}
	return b.ReadCloser.Close()
}

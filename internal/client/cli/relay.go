package cli

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/candor-batch/candor/internal/client/connect"
)

// relay takes another program's requests to the servers. While none is there, as
// during a restart, it holds a request back for as long as that is safe.
type relay struct{ sender *sender }

// continueTimeout is how long a body waits for "100 Continue", if its program has asked for that.
// A server that refuses such a request does not read the body, so sending it could lose the answer.
const continueTimeout = 30 * time.Second

// relay returns a relay to the same servers, with transports of its own that adjust has changed.
func (s *sender) relay(adjust func(*http.Transport, server)) relay {
	copied := &sender{}
	for _, each := range s.servers {
		transport := each.transport.(*http.Transport).Clone()
		transport.ResponseHeaderTimeout = 0 // Copying an object may take long, and the program has its own timeouts.
		transport.ExpectContinueTimeout = continueTimeout
		transport.DisableCompression = true
		transport.MaxIdleConnsPerHost = 64
		transport.IdleConnTimeout = time.Minute
		transport.Protocols = new(http.Protocols)
		if transport.TLSClientConfig != nil {
			transport.TLSClientConfig.NextProtos = nil
		}
		transport.TLSNextProto = nil
		adjust(transport, each)
		each.transport = transport
		copied.servers = append(copied.servers, each)
	}
	return relay{copied}
}

// forREST gives each transfer a connection of its own.
func forREST(transport *http.Transport, _ server) { transport.Protocols.SetHTTP1(true) }

func forGRPC(transport *http.Transport, to server) {
	transport.Protocols.SetHTTP2(true)
	transport.Protocols.SetUnencryptedHTTP2(true)
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: 30 * time.Second} // All calls share one connection, so a dead one must be noticed.
	if transport.Proxy != nil && !to.hasTLS() {
		transport.DialContext = connect.DialThrough(transport.Proxy)
		transport.Proxy = nil
	}
}

func (r relay) RoundTrip(original *http.Request) (*http.Response, error) {
	request := original.Clone(original.Context())
	if err := makeResendable(request); err != nil {
		return nil, err
	}
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval = 50 * time.Millisecond
	pauses.MaxInterval = time.Second
	return backoff.Retry(request.Context(), func() (*http.Response, error) {
		response, err := r.sender.Do(request)
		if err != nil && !maySendAgain(request, err) {
			return nil, backoff.Permanent(err)
		}
		return response, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(reconnectTimeout))
}

// maySendAgain goes by the last server that was tried, since the sender moves on from one only when that is safe.
func maySendAgain(request *http.Request, err error) bool {
	if joined, ok := errors.Unwrap(err).(interface{ Unwrap() []error }); ok {
		failures := joined.Unwrap()
		err = failures[len(failures)-1]
	}
	return neverSent(err) || request.Method == http.MethodGet && cutOff(err)
}

// maxHeldBytes is the largest body that is held in memory. A larger one is streamed.
const maxHeldBytes = 1 << 20

var errBodySpent = errors.New("the connection broke after the request had begun")

// makeResendable gives a request a GetBody. That of a streamed body works only until its first byte has been read.
func makeResendable(request *http.Request) error {
	switch {
	case request.Body == nil || request.Body == http.NoBody:
	case request.ContentLength > 0 && request.ContentLength <= maxHeldBytes:
		held := make([]byte, request.ContentLength)
		if _, err := io.ReadFull(request.Body, held); err != nil {
			return err
		}
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(held)), nil }
	default:
		stream := &streamedBody{source: request.Body}
		request.GetBody = func() (io.ReadCloser, error) {
			if stream.hasBegun.Load() {
				return nil, errBodySpent
			}
			return stream, nil
		}
	}
	return nil
}

// streamedBody stays open when a transport that could not connect closes it.
type streamedBody struct {
	source   io.ReadCloser
	hasBegun atomic.Bool
}

func (b *streamedBody) Read(p []byte) (int, error) {
	b.hasBegun.Store(true)
	return b.source.Read(p)
}

func (b *streamedBody) Close() error {
	if !b.hasBegun.Load() {
		return nil
	}
	return b.source.Close()
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/candor-batch/candor/internal/shared/datadir"
)

// sender takes requests to whichever of the servers answers. It follows no
// redirect, which could lead the token elsewhere.
type sender struct {
	servers []server
	current atomic.Int64 // the index of the server to try first
	probed  sync.Once
}

type server struct {
	url       string // without a slash at its end
	token     string
	folder    datadir.Dir // if set, the server is this folder's, and its token is there
	transport http.RoundTripper
}

func (s server) hasTLS() bool { return strings.HasPrefix(strings.ToLower(s.url), "https:") }

func newTransport() *http.Transport {
	return &http.Transport{
		DialContext:           (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout:   10 * time.Second,
		ResponseHeaderTimeout: longPoll + 15*time.Second,
		ForceAttemptHTTP2:     true,
		MaxIdleConnsPerHost:   parallelDownloads,
	}
}

// Do tries the servers in turn. It moves on to the next only when that cannot do
// the work twice: the request is idempotent, or it was never sent.
func (s *sender) Do(request *http.Request) (*http.Response, error) {
	idempotent := request.Method == http.MethodGet || request.URL.Query().Has("requestId")
	s.probed.Do(func() { s.skipUnresponsive(request.Context()) })
	var failures []error
	first := int(s.current.Load())
	for i := range s.servers {
		at := (first + i) % len(s.servers)
		response, err := s.servers[at].send(request)
		if err == nil && !isUnavailableStatus(response.StatusCode) {
			return response, nil
		}
		s.current.Store(int64((at + 1) % len(s.servers))) // A caller who has given up may have met a frozen server.
		if err != nil && request.Context().Err() != nil {
			return nil, err
		}
		safeToResend := idempotent || neverSent(err)
		last := i == len(s.servers)-1 || !safeToResend
		if err == nil {
			if last {
				return response, nil
			}
			_ = response.Body.Close()
			err = fmt.Errorf("%s answered %s: %w", s.servers[at].url, response.Status, errUnavailable)
		}
		failures = append(failures, err)
		if last {
			break
		}
	}
	return nil, &connectionError{errors.Join(failures...)}
}

// probeTimeout is how long a server has to answer a probe before another is tried first.
const probeTimeout = 2 * time.Second

// skipUnresponsive moves past the servers that do not answer a probe. A frozen server
// would accept the first request and never answer it. The last server is not probed,
// since there is no other left to try.
func (s *sender) skipUnresponsive(ctx context.Context) {
	for at := range len(s.servers) - 1 {
		if s.servers[at].responds(ctx) {
			return
		}
		s.current.Store(int64(at + 1))
	}
}

func (s server) responds(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	probe, _ := http.NewRequestWithContext(ctx, http.MethodGet, "/healthz", nil) // These constants cannot fail.
	response, err := s.send(probe)
	if err != nil {
		return false
	}
	_ = response.Body.Close()
	return true
}

var (
	errStopped     = errors.New("has stopped")
	errUnavailable = errors.New("it is not ready")
)

// isUnavailableStatus reports whether a status is one that a server, or a proxy, gives while it cannot serve.
func isUnavailableStatus(status int) bool {
	return status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout
}

func neverSent(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return (ok && failure.Op == "dial") || errors.Is(err, errStopped)
}

func (s server) send(original *http.Request) (*http.Response, error) {
	if s.folder != "" {
		// This is checked for each request: a wait can outlive the server, and whoever
		// takes its port then must not get the token.
		if own, running := s.folder.ServerURL(); !running || own != s.url {
			return nil, fmt.Errorf("the server of %s %w", s.folder, errStopped)
		}
		// If the folder has no token, the request goes without one and the server decides.
		s.token, _ = s.folder.Read(datadir.AdminToken)
	}
	target, err := url.Parse(s.url + original.URL.RequestURI())
	if err != nil {
		return nil, err
	}
	request := original.Clone(original.Context())
	request.URL = target
	request.Host = ""
	if original.GetBody != nil {
		request.Body, err = original.GetBody()
		if err != nil {
			return nil, err
		}
	}
	if s.token != "" {
		request.Header.Set("Authorization", "Bearer "+s.token)
	}
	return s.transport.RoundTrip(request)
}

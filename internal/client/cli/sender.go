package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/candor-batch/candor/internal/shared/datadir"
)

// sender takes requests to whichever of the servers answers. It follows no
// redirect, which could lead the token elsewhere.
type sender struct {
	servers []server
	current atomic.Int64 // the one to try first
	chosen  sync.Once
}

type server struct {
	url       string // without a slash at its end
	token     string
	folder    datadir.Dir // if set, the server is this folder's, and its token is there
	transport http.RoundTripper
}

func newTransport() *http.Transport {
	return &http.Transport{
		DialContext:           (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout:   10 * time.Second,
		ResponseHeaderTimeout: longPoll + 15*time.Second,
		ForceAttemptHTTP2:     true,
	}
}

// Do moves on to the next server if that cannot do the request's work twice.
func (s *sender) Do(request *http.Request) (*http.Response, error) {
	repeatable := request.Method == http.MethodGet || request.URL.Query().Has("requestId")
	s.chosen.Do(func() { s.passOverSilent(request.Context()) })
	var failures []error
	first := int(s.current.Load())
	for i := range s.servers {
		at := (first + i) % len(s.servers)
		response, err := s.servers[at].send(request)
		switch {
		case err != nil && request.Context().Err() != nil:
			return nil, err
		case err == nil && !turnedAway(response.StatusCode):
			return response, nil
		}
		s.current.Store(int64((at + 1) % len(s.servers)))
		last := i == len(s.servers)-1 || (!repeatable && !neverSent(err))
		if err == nil {
			if last {
				return response, nil
			}
			_ = response.Body.Close()
			err = fmt.Errorf("%s answered %s: %w", s.servers[at].url, response.Status, errTurnedAway)
		}
		if failures = append(failures, err); last {
			break
		}
	}
	return nil, &connectionError{errors.Join(failures...)}
}

// probePatience is how long a server may be silent before another is tried first.
const probePatience = 2 * time.Second

// passOverSilent keeps the first request from a frozen server, which would take it and never answer.
func (s *sender) passOverSilent(ctx context.Context) {
	for at := 0; at < len(s.servers)-1 && s.servers[at].isSilent(ctx); at++ {
		s.current.Store(int64(at + 1))
	}
}

func (s server) isSilent(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, probePatience)
	defer cancel()
	probe, _ := http.NewRequestWithContext(ctx, http.MethodGet, "/healthz", nil) // a valid constant
	response, err := s.send(probe)
	if err == nil {
		_ = response.Body.Close()
	}
	return err != nil
}

var (
	errStopped    = errors.New("has stopped")
	errTurnedAway = errors.New("it is not ready")
)

// turnedAway reports an answer that a server, or a proxy, gives while it cannot serve.
func turnedAway(status int) bool {
	return status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout
}

func neverSent(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return (ok && failure.Op == "dial") || errors.Is(err, errStopped)
}

func (s server) send(original *http.Request) (response *http.Response, err error) {
	if s.folder != "" {
		// Asked each time: a wait can outlive the server, and anyone may then take its port.
		if own, running := s.folder.ServerURL(); !running || own != s.url {
			return nil, fmt.Errorf("the server of %s %w", s.folder, errStopped)
		}
		// A server that keeps no token there will say itself whether it wants one.
		s.token, _ = s.folder.Read(datadir.AdminToken)
	}
	request := original.Clone(original.Context())
	if request.URL, err = url.Parse(s.url + original.URL.RequestURI()); err != nil {
		return nil, err
	}
	request.Host = ""
	if original.GetBody != nil {
		if request.Body, err = original.GetBody(); err != nil {
			return nil, err
		}
	}
	if s.token != "" {
		request.Header.Set("Authorization", "Bearer "+s.token)
	}
	return s.transport.RoundTrip(request)
}

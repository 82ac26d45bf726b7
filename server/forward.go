package server

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/server/agentapi"
	"github.com/candor-batch/candor/server/auth"
	"github.com/candor-batch/candor/server/rest"
)

const (
	// forwardedHeader marks a request that has been forwarded, so that it cannot go round in a loop.
	forwardedHeader = "Candor-Forwarded"
	// leaderTimeout is how long a request waits for a leader that answers.
	leaderTimeout       = 8 * time.Second
	leaderRetryInterval = 20 * time.Millisecond
)

var errNoLeader = errors.New("none has been elected, or the database is away")

// forwarder passes the requests that need the engine on to the server that leads.
type forwarder struct {
	engine     *engine.Engine
	guard      *auth.Guard
	router     *rest.Router
	rest, grpc *http.Transport
	// ordinary is apart from the router's limiter, so that requests which wait for a
	// leader cannot crowd out those that this server can answer by itself.
	ordinary rest.Limiter
}

// newForwarder trusts the certificates, which are in PEM, besides the system's.
func newForwarder(e *engine.Engine, guard *auth.Guard, router *rest.Router, certificates []byte) *forwarder {
	f := &forwarder{engine: e, guard: guard, router: router, ordinary: rest.NewLimiter(rest.MaxOrdinary)}
	f.rest = &http.Transport{
		DialContext: (&net.Dialer{Timeout: time.Second}).DialContext, TLSClientConfig: tlsTrusting(certificates),
		MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute,
	}
	f.grpc = f.rest.Clone()
	f.grpc.Protocols = new(http.Protocols)
	f.grpc.Protocols.SetHTTP2(true)
	f.grpc.Protocols.SetUnencryptedHTTP2(true)
	return f
}

// tlsTrusting returns nil, which stands for the defaults, if there is nothing to add to them.
func tlsTrusting(certificates []byte) *tls.Config {
	if len(certificates) == 0 {
		return nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil || !roots.AppendCertsFromPEM(certificates) {
		return nil
	}
	return &tls.Config{RootCAs: roots}
}

// forwardREST is a rest.Router's Forward.
func (f *forwarder) forwardREST(route *rest.Route, w http.ResponseWriter, r *http.Request) (answered bool) {
	return f.forward(route, f.rest, w, r)
}

// forwardGRPC forwards the gRPC calls that need the engine, and passes all else to next.
func (f *forwarder) forwardGRPC(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route := f.router.RouteOfRPC(r.URL.Path)
		if route != nil && f.forward(route, f.grpc, w, r) {
			return
		}
		next.ServeHTTP(w, r)
	})
}

// forward reports false if this server is to answer: because any server can, or because it leads.
func (f *forwarder) forward(route *rest.Route, transport http.RoundTripper, w http.ResponseWriter, r *http.Request) (answered bool) {
	if route.ServedBy == rest.AnyServer || f.engine.Leading() {
		return false
	}
	// Requests of the other classes last, and would use up this limit. The leader applies its own to them.
	if route.Load == rest.Ordinary {
		if err := f.ordinary.Acquire(); err != nil {
			f.router.WriteError(w, r, err)
			return true
		}
		defer f.ordinary.Release()
	}
	deadline := time.Now().Add(leaderTimeout)
	for !f.engine.Leading() {
		mayRetry, err := f.send(route, transport, w, r)
		if err == nil {
			return true
		}
		outOfTime := time.Now().After(deadline) || r.Context().Err() != nil
		if !mayRetry || outOfTime {
			f.router.WriteError(w, r, model.Unavailable.Errorf("the server that schedules cannot be reached: %v; try again", err))
			return true
		}
		time.Sleep(leaderRetryInterval)
	}
	return false
}

// send makes one try. A request may be sent again only if that cannot make its change twice.
func (f *forwarder) send(route *rest.Route, transport http.RoundTripper, w http.ResponseWriter, r *http.Request) (mayRetry bool, err error) {
	lead := f.engine.Leader()
	if lead == nil {
		return true, errNoLeader
	}
	if r.Header.Get(forwardedHeader) != "" {
		return false, errors.New("its address, " + lead.URL + ", leads to another server; give each its own --peer-url")
	}
	target, err := url.Parse(lead.URL)
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	// A frozen leader would never answer, so the request ends with that leader's term.
	stopWatching := context.AfterFunc(lead.Over, cancel)
	defer stopWatching()
	sent := r.WithContext(ctx)
	sent.Body = io.NopCloser(r.Body) // a further try needs it open

	var failure error
	proxy := &httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(p *httputil.ProxyRequest) {
			p.SetURL(target)
			p.Out.Host = r.Host
			p.Out.URL.RawQuery = r.URL.RawQuery
			p.Out.Header.Set(forwardedHeader, "1")
			p.Out.Header.Set(rest.RequestIDHeader, w.Header().Get(rest.RequestIDHeader))
			if f.vouchesFor(route, r) {
				p.Out.Header.Set("Authorization", "Bearer "+lead.Token)
			}
		},
		ModifyResponse: func(answer *http.Response) error {
			answer.Header.Del(rest.RequestIDHeader) // this server has set it already
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) { failure = err },
	}
	proxy.ServeHTTP(w, sent)
	return r.Method == http.MethodGet || isDialError(failure), failure
}

// vouchesFor reports whether a request has rights here that the leader could not verify. Each
// data folder has an admin's token of its own, and each server has its own local node's socket.
func (f *forwarder) vouchesFor(route *rest.Route, r *http.Request) bool {
	if route.TrustsLocalNode && agentapi.IsTrusted(r.Context()) {
		return true
	}
	return f.guard.IsOwnAdmin(auth.Bearer(r.Header))
}

func isDialError(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial"
}

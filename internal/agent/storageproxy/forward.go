package storageproxy

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync/atomic"

	"github.com/candor-batch/candor/internal/agent/link"
)

// Upstream says how a node reaches its servers.
type Upstream struct {
	Server    string // as in the agent's settings
	Authority []byte // the certificates to trust, in PEM; empty for the system's
}

// Forwarder passes storage calls on to a node's servers.
type Forwarder struct {
	servers []*link.Route
	// failures picks the server to ask: each failure moves on to the next.
	failures atomic.Uint64
}

// NewForwarder checks the settings. It connects only when there is a call to pass on.
func NewForwarder(upstream Upstream) (*Forwarder, error) {
	servers, err := link.Routes(upstream.Server, upstream.Authority)
	if err != nil {
		return nil, err
	}
	return &Forwarder{servers: servers}, nil
}

// Forward passes a call on with a token in place of its own credentials. While no server
// answers, the caller gets a status that Google's clients retry.
func (f *Forwarder) Forward(w http.ResponseWriter, r *http.Request, token string) {
	turn := f.failures.Load()
	server := f.servers[turn%uint64(len(f.servers))]
	proxy := httputil.ReverseProxy{
		Transport: server.Transport,
		ErrorLog:  quiet,
		Rewrite: func(p *httputil.ProxyRequest) {
			p.SetURL(server.URL)
			// The local node's socket takes a request with these headers for a task's, and lets it reach only storage.
			p.SetXForwarded()
			if server.IsLocal { // Any other may be behind a load balancer, which needs the server's own name.
				p.Out.Host = p.In.Host
			}
			p.Out.URL.RawQuery = p.In.URL.RawQuery
			p.Out.Header.Del("Upgrade")
			p.Out.Header.Set("Authorization", "Bearer "+token)
		},
		ModifyResponse: func(answer *http.Response) error {
			keepUploadHere(answer, r)
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			f.failures.CompareAndSwap(turn, turn+1)
			refuse(w, http.StatusServiceUnavailable, "backendError", "The node cannot reach Candor's server: %v", err)
		},
	}
	proxy.ServeHTTP(w, r)
}

// quiet drops the complaints of net/http, which any task could provoke at will.
var quiet = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)

// keepUploadHere makes the address of a resumable upload lead to where its first request went.
func keepUploadHere(answer *http.Response, r *http.Request) {
	location, err := url.Parse(answer.Header.Get("Location"))
	if err != nil || !location.Query().Has("upload_id") {
		return
	}
	location.Host = r.Host
	location.Scheme = "http"
	if r.TLS != nil {
		location.Scheme = "https"
	}
	answer.Header.Set("Location", location.String())
}

// refuse answers with an error in the form of Cloud Storage's.
func refuse(w http.ResponseWriter, status int, reason, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	detail := map[string]string{"domain": "global", "reason": reason, "message": message}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	body := map[string]any{"error": map[string]any{"code": status, "message": message, "errors": []any{detail}}}
	_ = json.NewEncoder(w).Encode(body) // Only a client that has gone makes this fail.
}

package connect

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/candor-batch/candor/internal/client/loopback"
)

// quiet keeps net/http's remarks out of the command's standard error. Clients get each error in its answer.
var quiet = log.New(io.Discard, "", 0)

const headerTimeout = time.Minute

// proxy is an HTTP proxy on loopback, for this process's user alone. It asks for no password:
// Java would not send one, and a job that prints its environment would publish it.
type proxy struct {
	address     *net.TCPAddr
	api         *api
	before      route
	onward      *httputil.ReverseProxy
	tlsConfig   *tls.Config
	intercepted *handoff
	servers     []*http.Server
}

type ownerCheckKey struct{}

func startProxy(api *api, tlsConfig *tls.Config, before route) (*proxy, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	p := &proxy{address: listener.Addr().(*net.TCPAddr), api: api, before: before, onward: before.reverseProxy(), tlsConfig: tlsConfig}
	p.intercepted = &handoff{address: p.address, conns: make(chan net.Conn), closed: make(chan struct{})}
	p.serve(listener, &http.Server{Handler: p, ConnContext: withOwnerCheck})
	p.serve(p.intercepted, &http.Server{Handler: http.HandlerFunc(p.serveIntercepted)})
	return p, nil
}

func (p *proxy) serve(listener net.Listener, server *http.Server) {
	server.ReadHeaderTimeout = headerTimeout
	server.ErrorLog = quiet
	p.servers = append(p.servers, server)
	go func() { _ = server.Serve(listener) }() // It ends only when it is closed.
}

func (p *proxy) close() {
	for _, server := range p.servers {
		_ = server.Close()
	}
}

func (p *proxy) url() string { return "http://" + p.address.String() }

// withOwnerCheck lets the requests of a connection share one check, which does not hold up the listener.
func withOwnerCheck(ctx context.Context, conn net.Conn) context.Context {
	check := func() (bool, error) { return loopback.IsFrom(conn, os.Geteuid()) }
	return context.WithValue(ctx, ownerCheckKey{}, sync.OnceValues(check))
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	isOwn, err := r.Context().Value(ownerCheckKey{}).(func() (bool, error))()
	switch {
	case err != nil:
		http.Error(w, "candor connect cannot tell whose connection this is: "+err.Error(), http.StatusForbidden)
	case !isOwn:
		w.Header().Set("Connection", "close")
		http.Error(w, "candor connect serves only the user who runs it", http.StatusForbidden)
	case r.Method == http.MethodConnect && isIntercepted(r.URL):
		p.intercept(w, canonicalHost(r.Host))
	case r.Method == http.MethodConnect:
		p.tunnel(w, r)
	case !r.URL.IsAbs() || r.Host == p.address.String():
		p.api.serveDirect(w, r)
	case r.URL.Scheme == "https" && isIntercepted(r.URL): // Some clients leave TLS to their proxy.
		p.serveIntercepted(w, r)
	default:
		p.onward.ServeHTTP(w, r)
	}
}

func isIntercepted(target *url.URL) bool {
	isHTTPS := target.Port() == "443" || target.Port() == ""
	return isHTTPS && slices.Contains(interceptedHosts, canonicalHost(target.Host))
}

func canonicalHost(hostAndPort string) string {
	return strings.ToLower((&url.URL{Host: hostAndPort}).Hostname())
}

func (p *proxy) intercept(w http.ResponseWriter, host string) {
	client, err := acceptTunnel(w)
	if err != nil {
		return
	}
	config := p.tlsConfig.Clone()
	if host == storageHost {
		config.NextProtos = []string{"http/1.1", "h2"} // HTTP/2 costs far more for each byte of a large transfer.
	}
	select {
	case p.intercepted.conns <- tls.Server(client, config):
	case <-p.intercepted.closed:
		_ = client.Close()
	}
}

func (p *proxy) serveIntercepted(w http.ResponseWriter, r *http.Request) {
	r.URL.Scheme = "https"
	r.URL.Host = r.Host
	switch serviceOf(canonicalHost(r.Host), r.URL.Path) {
	case candorService:
		p.api.forward.ServeHTTP(w, r)
	case tokenService:
		p.api.identity.ServeToken(w, r)
	case otherService:
		p.onward.ServeHTTP(w, r)
	}
}

func (p *proxy) tunnel(w http.ResponseWriter, r *http.Request) {
	target, err := p.before.dial(r.Context(), r.Host, r.Header)
	if refusal, ok := errors.AsType[*tunnelRefusal](err); ok {
		maps.Copy(w.Header(), http.Header{"Proxy-Authenticate": refusal.challenges})
		http.Error(w, err.Error(), refusal.status)
		return
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer target.Close()
	client, err := acceptTunnel(w)
	if err != nil {
		return
	}
	defer client.Close()
	var directions sync.WaitGroup
	directions.Go(func() { relay(target, client) })
	directions.Go(func() { relay(client, target) })
	directions.Wait()
}

// acceptTunnel answers a CONNECT, and returns the client's connection.
func acceptTunnel(w http.ResponseWriter) (net.Conn, error) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	if _, err := io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return withUnread(conn, buffered.Reader), nil
}

// handoff is a listener whose connections come from within this process.
type handoff struct {
	address net.Addr
	conns   chan net.Conn
	closed  chan struct{}
}

func (h *handoff) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (h *handoff) Addr() net.Addr { return h.address }

func (h *handoff) Close() error {
	close(h.closed) // http.Server closes a listener only once.
	return nil
}

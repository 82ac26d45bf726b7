// Package storageproxy is the endpoint on a node through which its tasks' gsutil and gcloud reach storage. It is internal to Candor.
//
// A call for one of the server's buckets goes there with the attempt's token. Any other goes to Google with
// the credentials that it came with, so a job can use both. The endpoint belongs to the supervisor, and an
// attempt costs it one entry in a map.
package storageproxy

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/candor-batch/candor/internal/shared/gateway"
)

const (
	// Loopback is the host at which scripts reach the endpoint.
	Loopback = "127.0.0.1"
	// maxConnections bounds the descriptors that the callers of one port can take from the supervisor. Further ones wait.
	maxConnections = 1024
	headerTimeout  = 30 * time.Second
	idleTimeout    = 30 * time.Second
)

// Endpoint serves all attempts of a supervisor.
type Endpoint struct {
	forwarder *Forwarder
	google    *url.URL
	toGoogle  func() *http.Transport // reads the public authorities at its first call
	machine   *machine
	server    *http.Server
	grants    sync.Map // of *Grant, by key

	mu    sync.Mutex
	sites map[string]*Site // by host
}

// Site is the endpoint at one address of the node. It has a port for plain HTTP, and one for gsutil, which insists on HTTPS.
type Site struct {
	endpoint      *Endpoint
	plain, secure string // each as HOST:PORT
	authority     *gateway.Authority
}

// New prepares an endpoint. It listens nowhere until Site is called.
func New(upstream Upstream) (*Endpoint, error) {
	forwarder, err := NewForwarder(upstream)
	if err != nil {
		return nil, err
	}
	e := &Endpoint{
		forwarder: forwarder,
		google:    &url.URL{Scheme: "https", Host: "storage.googleapis.com"},
		toGoogle:  sync.OnceValue(newGoogleTransport),
		machine:   thisMachine(),
		sites:     map[string]*Site{},
	}
	e.server = e.newServer(nil)
	return e, nil
}

// newServer returns a server for ports that only one attempt can reach, or that all can if owner is nil.
func (e *Endpoint) newServer(owner *Grant) *http.Server {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { e.serve(w, r, owner) })
	return &http.Server{Handler: handler, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, ErrorLog: quiet}
}

// Close ends all connections.
func (e *Endpoint) Close() { _ = e.server.Close() }

// Site returns the endpoint at one of the node's IP addresses, and begins to listen there if it does not yet.
func (e *Endpoint) Site(host string) (*Site, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if site := e.sites[host]; site != nil {
		return site, nil
	}
	authority, err := gateway.NewAuthority(host)
	if err != nil {
		return nil, err
	}
	anyPort := net.JoinHostPort(host, "0")
	site := &Site{endpoint: e, plain: anyPort, secure: anyPort, authority: authority}
	plain, secure, err := site.listen()
	if err != nil {
		return nil, err
	}
	site.plain = plain.Addr().String()
	site.secure = secure.Addr().String()
	site.serve(e.server, plain, secure)
	e.sites[host] = site
	return site, nil
}

// ListenAgain opens the site's ports in the network namespace of the calling thread, until stop is called.
// That namespace must be the owner's alone.
func (s *Site) ListenAgain(owner *Grant) (stop func(), err error) {
	plain, secure, err := s.listen()
	if err != nil {
		return nil, err
	}
	server := s.endpoint.newServer(owner)
	s.serve(server, plain, secure)
	return func() {
		_ = server.Close()
		// The server may not have begun to use them.
		_ = plain.Close()
		_ = secure.Close()
	}, nil
}

func (s *Site) listen() (plain, secure net.Listener, err error) {
	plain, err = net.Listen("tcp", s.plain)
	if err != nil {
		return nil, nil, fmt.Errorf("open the storage endpoint: %w", err)
	}
	secure, err = net.Listen("tcp", s.secure)
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("open the storage endpoint: %w", err), plain.Close())
	}
	return netutil.LimitListener(plain, maxConnections), netutil.LimitListener(secure, maxConnections), nil
}

func (s *Site) serve(server *http.Server, plain, secure net.Listener) {
	config := s.authority.TLSConfig()
	config.NextProtos = []string{"http/1.1"}
	for _, listener := range []net.Listener{plain, tls.NewListener(secure, config)} {
		go server.Serve(listener) //nolint:errcheck // It returns only when the listener is closed.
	}
}

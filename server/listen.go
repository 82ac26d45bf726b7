package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/server/rest"
)

// port is the server's one network listener.
type port struct {
	net.Listener
	url string // as seen from this machine
}

func listen(c *Config) (*port, error) {
	var secure *tls.Config
	if c.TLSCert != "" {
		certificate, err := readKeyPair(c.TLSCert, c.TLSKey)
		if err != nil {
			return nil, fmt.Errorf("read the TLS certificate: %w", err)
		}
		secure = &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2", "http/1.1"}}
	}
	address, err := net.ResolveTCPAddr("tcp", c.Listen)
	if err != nil {
		return nil, fmt.Errorf("--listen must be HOST:PORT: %w", err)
	}
	if c.NoAuth && !address.IP.IsLoopback() {
		return nil, fmt.Errorf("--no-auth would let anyone who reaches %s run commands here; it works on loopback only", c.Listen)
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: stop what uses that address, or choose another --listen", err)
	}
	host, _, _ := net.SplitHostPort(c.Listen) // It has been resolved, so it is valid.
	if address.IP == nil || address.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	host = net.JoinHostPort(host, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	if secure != nil {
		return &port{tls.NewListener(listener, secure), "https://" + host}, nil
	}
	return &port{listener, "http://" + host}, nil
}

// shutdownTimeout is how long requests get to end. Long polls end at once.
const shutdownTimeout = 5 * time.Second

// serveHTTP serves until ctx ends.
func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler, logger *slog.Logger) error {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog:    slog.NewLogLogger(logger.Handler(), slog.LevelDebug),
		Protocols:   new(http.Protocols),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if server.Shutdown(stopping) != nil {
		return server.Close()
	}
	return nil
}

// forThisMachine keeps web pages from using a server that asks for no token,
// whether they call its address or have their own name resolve to it.
func forThisMachine(router *rest.Router, next http.Handler) http.Handler {
	crossOrigin := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		isLocal := host == "localhost" || net.ParseIP(host).IsLoopback()
		if !isLocal || crossOrigin.Check(r) != nil {
			router.WriteError(w, r, model.PermissionDenied.Errorf("with --no-auth, the server answers only to localhost, and to no other site's page"))
			return
		}
		next.ServeHTTP(w, r)
	})
}

package connect

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	socks "golang.org/x/net/proxy"
)

// route returns the proxy through which a client used to reach a URL, or nil if it went there directly.
type route func(target *url.URL) (*url.URL, error)

const dialTimeout = 30 * time.Second

// DialThrough returns a dial function that tunnels through the proxy that an http.Transport
// would choose for a plain HTTP server. HTTP/2 without TLS has no other way through a proxy.
func DialThrough(choose func(*http.Request) (*url.URL, error)) func(ctx context.Context, network, address string) (net.Conn, error) {
	var plain route = func(target *url.URL) (*url.URL, error) {
		return choose(&http.Request{URL: &url.URL{Scheme: "http", Host: target.Host}})
	}
	return func(ctx context.Context, _, address string) (net.Conn, error) {
		conn, err := plain.dial(ctx, address, nil)
		if err != nil {
			return nil, &net.OpError{Op: "dial", Net: "tcp", Err: err}
		}
		return conn, nil
	}
}

// reverseProxy passes whole requests on along the route, unchanged.
func (r route) reverseProxy() *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) { request.Out.URL.RawQuery = request.In.URL.RawQuery },
		Transport: &http.Transport{
			Proxy:              func(request *http.Request) (*url.URL, error) { return r(request.URL) },
			DialContext:        (&net.Dialer{Timeout: dialTimeout}).DialContext,
			IdleConnTimeout:    time.Minute,
			DisableCompression: true,
		},
		ErrorLog: quiet,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, err.Error(), http.StatusBadGateway)
		},
	}
}

// dial connects to HOST:PORT along the route. An HTTP proxy is sent the given headers.
func (r route) dial(ctx context.Context, address string, header http.Header) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	via, err := r(&url.URL{Scheme: "https", Host: address})
	switch {
	case err != nil:
		return nil, err
	case via == nil:
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	case strings.HasPrefix(via.Scheme, "socks"):
		dialer, err := socks.FromURL(via, socks.Direct)
		if err != nil {
			return nil, err
		}
		return dialer.(socks.ContextDialer).DialContext(ctx, "tcp", address)
	}
	conn, err := dialProxy(ctx, via)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	tunnel, err := requestTunnel(conn, via.User, address, header)
	if err != nil {
		_ = conn.Close()
	}
	return tunnel, err
}

func dialProxy(ctx context.Context, via *url.URL) (net.Conn, error) {
	if via.Scheme == "https" {
		return new(tls.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), "443")))
	}
	return new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), "80")))
}

// tunnelRefusal is the answer of a proxy that will not open a tunnel.
type tunnelRefusal struct {
	status     int
	challenges []string
}

func (e *tunnelRefusal) Error() string {
	return fmt.Sprintf("the proxy answered %d %s", e.status, http.StatusText(e.status))
}

func requestTunnel(conn net.Conn, user *url.Userinfo, address string, header http.Header) (net.Conn, error) {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if header != nil {
		request.Header = header.Clone()
	}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(conn)
	answer, err := http.ReadResponse(reader, request)
	if err != nil {
		return nil, err
	}
	if answer.StatusCode/100 != 2 {
		return nil, &tunnelRefusal{status: answer.StatusCode, challenges: answer.Header.Values("Proxy-Authenticate")}
	}
	return withUnread(conn, reader), nil
}

// withUnread returns a connection that first yields what a reader has buffered of it.
func withUnread(conn net.Conn, reader *bufio.Reader) net.Conn {
	unread, _ := reader.Peek(reader.Buffered()) // That much is there.
	if len(unread) == 0 {
		return conn
	}
	return &prefixedConn{Conn: conn, reader: io.MultiReader(bytes.NewReader(unread), conn)}
}

type prefixedConn struct {
	net.Conn
	reader io.Reader
}

func (c *prefixedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
func (c *prefixedConn) CloseWrite() error          { return closeWrite(c.Conn) }

// relay copies one direction of a tunnel. After a clean end, the other direction goes on.
func relay(to, from net.Conn) {
	if _, err := io.Copy(to, from); err != nil {
		_ = to.Close()
		return
	}
	_ = closeWrite(to)
}

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}

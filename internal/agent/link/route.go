package link

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/internal/shared/textfile"
)

// Route is how HTTP requests reach one server.
type Route struct {
	URL       *url.URL
	Transport *http.Transport
	IsLocal   bool // it leads to the Unix socket of the server that has started this node
	address   string
}

// ReadAuthority returns the certificates in a file, or nothing if the path is empty.
func ReadAuthority(caFile string) ([]byte, error) {
	if caFile == "" {
		return nil, nil
	}
	text, err := textfile.Read(caFile)
	if err != nil {
		return nil, fmt.Errorf("read the certificates to trust: %w", err)
	}
	pem := []byte(text)
	if !x509.NewCertPool().AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no certificate in PEM form", caFile)
	}
	return pem, nil
}

// Routes checks addresses as Parse does. With an authority, only its certificates are trusted.
func Routes(addresses string, authority []byte) ([]*Route, error) {
	list := strings.FieldsFunc(addresses, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if len(list) == 0 || strings.HasPrefix(addresses, "unix:") { // A path may hold a comma.
		list = []string{addresses}
	}
	routes := make([]*Route, len(list))
	for i, address := range list {
		route, err := newRoute(address, authority)
		if err != nil {
			return nil, err
		}
		routes[i] = route
	}
	return routes, nil
}

func newRoute(address string, authority []byte) (*Route, error) {
	r := &Route{address: address, Transport: BulkTransport()}
	if path, isSocket := strings.CutPrefix(address, "unix:"); isSocket {
		r.IsLocal = true
		r.URL = &url.URL{Scheme: "http", Host: "localhost"}
		r.Transport.Proxy = nil
		r.Transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return datadir.Dir(filepath.Dir(path)).Dial(ctx, filepath.Base(path))
		}
		return r, nil
	}
	r.URL, _ = url.Parse(strings.TrimRight(address, "/"))
	if !isWebURL(r.URL) {
		return nil, fmt.Errorf("the server's address %q must be a URL such as http://HOST:8080 or https://HOST", address)
	}
	if len(authority) > 0 {
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(authority)
		r.Transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return r, nil
}

func isWebURL(u *url.URL) bool {
	return u != nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

// BulkTransport returns a transport for many parallel transfers, which passes their bytes on as they are.
func BulkTransport() *http.Transport {
	const connectTimeout = 10 * time.Second
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
		DisableCompression:  true,
		MaxIdleConnsPerHost: 32,
		IdleConnTimeout:     30 * time.Second,
	}
}

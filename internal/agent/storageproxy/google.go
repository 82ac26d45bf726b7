package storageproxy

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"

	"github.com/candor-batch/candor/internal/agent/link"
)

func newGoogleTransport() *http.Transport {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(publicAuthorities())
	transport := link.BulkTransport()
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	transport.Proxy = proxyFor
	return transport
}

// passToGoogle sends a request on with the credentials that it came with.
func (e *Endpoint) passToGoogle(w http.ResponseWriter, r *http.Request, grant *Grant, buckets []string) {
	if r.URL.Path == batchPath {
		if err := cleanBatch(r, grant.Key); err != nil {
			refuse(w, http.StatusBadRequest, "invalid", "The batch cannot be read: %v", err)
			return
		}
	}
	proxy := httputil.ReverseProxy{
		Transport: e.toGoogle(),
		ErrorLog:  quiet,
		Rewrite: func(p *httputil.ProxyRequest) {
			p.SetURL(e.google)
			p.Out.URL.RawQuery = p.In.URL.RawQuery
			p.Out.Header.Del("Upgrade")
		},
		ModifyResponse: func(answer *http.Response) error {
			keepUploadHere(answer, r)
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			failure, _ := errors.AsType[*net.OpError](err)
			isCutOff := failure != nil && failure.Op == "dial"
			// Without Google's credentials this is most likely a mistaken name, which clients would retry for minutes.
			if isCutOff && len(buckets) > 0 && r.Header.Get("Authorization") == "" {
				refuse(w, http.StatusForbidden, "forbidden", "The bucket %q is not among those that Candor serves to this task (%s), and Google cannot be reached: %v",
					buckets[0], strings.Join(grant.access.Buckets, ", "), err)
				return
			}
			refuse(w, http.StatusServiceUnavailable, "backendError", "The node cannot reach Google: %v", err)
		},
	}
	proxy.ServeHTTP(w, r)
}

// cleanBatch overwrites an attempt's key in a batch, whose calls have headers of their own.
func cleanBatch(r *http.Request, key string) error {
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxBatchPeek))
	if err != nil {
		return err
	}
	body = bytes.ReplaceAll(body, []byte(key), bytes.Repeat([]byte("-"), len(key)))
	r.Body = io.NopCloser(bytes.NewReader(body))
	return nil
}

// proxyFor returns the proxy through which a request goes to Google: its task's, or else the node's.
func proxyFor(r *http.Request) (*url.URL, error) {
	grant := r.Context().Value(grantKey{}).(*Grant)
	if config := grant.proxy.Load(); config != nil {
		return config.ProxyFunc()(r.URL)
	}
	return http.ProxyFromEnvironment(r)
}

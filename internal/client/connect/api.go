package connect

import (
	"bytes"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/shared/gateway"
	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

const (
	storageHost = "storage.googleapis.com"
	tokenHost   = "oauth2.googleapis.com"
	// sharedHost has many APIs. Older clients look for storage and tokens there.
	sharedHost = "www.googleapis.com"
)

var (
	candorHosts      = []string{"batch.googleapis.com", "logging.googleapis.com", storageHost}
	interceptedHosts = slices.Concat(candorHosts, []string{tokenHost, sharedHost})

	storagePath     = lazyregexp.New(`^(/upload|/resumable/upload|/download|/batch)?/storage/v1(/|$)`)
	sharedTokenPath = lazyregexp.New(`^/oauth2/v\d/token$`)
)

// service is who answers a request to an intercepted host.
type service int

const (
	otherService service = iota
	candorService
	tokenService
)

func serviceOf(host, path string) service {
	switch {
	case slices.Contains(candorHosts, host), host == sharedHost && storagePath.MatchString(path):
		return candorService
	case host == tokenHost && path == "/token", host == sharedHost && sharedTokenPath.MatchString(path):
		return tokenService
	}
	return otherService
}

// api takes the clients' calls to Candor, without the credentials that they came with.
type api struct {
	server   Server
	identity gateway.Identity
	forward  *httputil.ReverseProxy
}

func newAPI(server Server, identity gateway.Identity) *api {
	a := &api{server: server, identity: identity}
	a.forward = &httputil.ReverseProxy{Rewrite: rewrite, Transport: a, ErrorLog: quiet, ErrorHandler: writeFailure}
	return a
}

// serveDirect serves a client that has the proxy's own address as its endpoint. A web page
// could make the user's browser call that address, so the request needs the stand-in token.
func (a *api) serveDirect(w http.ResponseWriter, r *http.Request) {
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+a.identity.Token)) != 1 {
		writeError(w, http.StatusUnauthorized, "UNAUTHENTICATED", "this address takes only the token that candor connect gave to its command")
		return
	}
	r.URL.Scheme = "http"
	a.forward.ServeHTTP(w, r)
}

var (
	credentialHeaders    = []string{"Authorization", "Cookie", "X-Goog-Api-Key", "X-Goog-Iam-Authorization-Token"}
	credentialParameters = []string{"access_token", "oauth_token", "key"}
)

func rewrite(r *httputil.ProxyRequest) {
	for _, name := range credentialHeaders {
		r.Out.Header.Del(name)
	}
	parameters := slices.DeleteFunc(strings.Split(r.In.URL.RawQuery, "&"), func(parameter string) bool {
		name, _, _ := strings.Cut(parameter, "=")
		return slices.Contains(credentialParameters, name)
	})
	r.Out.URL.RawQuery = strings.Join(parameters, "&")
	// The server builds its links from this. Host has to be the server's own, since proxies on the way route by it.
	r.Out.Header.Set("Forwarded", fmt.Sprintf("proto=%s;host=%q", r.In.URL.Scheme, r.In.Host))
}

func isGRPC(r *http.Request) bool {
	return strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc")
}

func (a *api) RoundTrip(r *http.Request) (*http.Response, error) {
	if isGRPC(r) {
		return a.server.GRPC.RoundTrip(r)
	}
	if strings.HasPrefix(r.URL.Path, "/batch/") && r.Body != nil {
		batch, err := withoutCredentials(r.Body)
		if err != nil {
			return nil, err
		}
		r = r.Clone(r.Context())
		r.Body = io.NopCloser(bytes.NewReader(batch))
	}
	return a.server.REST.RoundTrip(r)
}

// maxBatchBytes is Google's limit on a batch of storage calls.
const maxBatchBytes = 10 << 20

var (
	errBatchTooLarge  = errors.New("a batch may have at most 10 MiB")
	authorizationLine = lazyregexp.New(`(?im)^authorization:[^\r\n]*`)
)

// withoutCredentials reads a batch, whose calls may each have a token. It overwrites
// those with a header of the same length, since each part may state its size.
func withoutCredentials(body io.Reader) ([]byte, error) {
	batch, err := io.ReadAll(io.LimitReader(body, maxBatchBytes+1))
	if err != nil {
		return nil, err
	}
	if len(batch) > maxBatchBytes {
		return nil, errBatchTooLarge
	}
	return authorizationLine.ReplaceAllFunc(batch, func(line []byte) []byte {
		const filler = "X-Withheld: "
		return append([]byte(filler), bytes.Repeat([]byte("-"), len(line)-len(filler))...)
	}), nil
}

// writeFailure reports a call that got no answer, in the form that makes Google's clients try again.
func writeFailure(w http.ResponseWriter, r *http.Request, err error) {
	message := "candor connect cannot reach the server: " + err.Error()
	switch {
	case errors.Is(err, errBatchTooLarge):
		writeError(w, http.StatusBadRequest, "INVALID_ARGUMENT", err.Error())
	case isGRPC(r):
		const unavailable = "14"
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set("Grpc-Status", unavailable)
		w.Header().Set("Grpc-Message", url.PathEscape(message))
	default:
		writeError(w, http.StatusServiceUnavailable, "UNAVAILABLE", message)
	}
}

func writeError(w http.ResponseWriter, code int, status, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(map[string]any{"error": map[string]any{"code": code, "status": status, "message": message}})
}

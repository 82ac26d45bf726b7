package storageapi

import (
	"cmp"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/server/auth"
)

// Beside returns a handler that takes the requests for storage, and passes all else on to a handler that has the given routes.
func (a *API) Beside(other http.Handler, routes chi.Routes) http.Handler {
	taken := map[string]bool{}
	for _, route := range routes.Routes() {
		taken[firstSegment(route.Pattern)] = true
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isJSONPath(sentPath(r.URL)) || a.isForXML(r, taken, routes) {
			a.ServeHTTP(w, r)
		} else {
			other.ServeHTTP(w, r)
		}
	})
}

func firstSegment(path string) string { return model.BucketOf(strings.TrimPrefix(path, "/")) }

// isForXML tells /BUCKET/OBJECT from the server's other routes, whose first segments are taken, and from mistakes in those.
func (a *API) isForXML(r *http.Request, taken map[string]bool, routes chi.Routes) bool {
	bucket := firstSegment(r.URL.Path)
	isStorageHost := strings.HasPrefix(originOf(r).Host, "storage.")
	if !taken[bucket] {
		_, isProjects := model.ProjectOfBucket(bucket)
		isGooglesClient := r.Header.Get("X-Goog-Api-Client") != ""
		return isStorageHost || isProjects || isGooglesClient || a.isCallersBucket(r, bucket)
	}
	if !isStorageHost && !a.isServed(bucket) {
		return false
	}
	if routes.Match(chi.NewRouteContext(), r.Method, r.URL.Path) {
		// The server's own name may begin with "storage." too.
		return isStorageHost && a.isCallersBucket(r, bucket)
	}
	return isStorageHost || a.isCallersBucket(r, bucket)
}

// isCallersBucket looks at the caller's rights too, so that the form of an error tells nobody else that a bucket exists.
func (a *API) isCallersBucket(r *http.Request, bucket string) bool {
	if !a.isServed(bucket) {
		return false
	}
	caller, err := a.Authorize(r.Context(), auth.Bearer(r.Header), trust.ReadObjects, "")
	if err != nil {
		return false
	}
	_, err = caller.BucketAccess(a.Config(), bucket)
	return err == nil
}

var hostForm = regexp.MustCompile(`^[\w.:\[\]-]+$`)

// originOf returns the scheme and host under which the client knows the server. It believes what
// a proxy says, because the links that are made from it go to this client alone.
func originOf(r *http.Request) *url.URL {
	first := func(name string) string {
		value, _, _ := strings.Cut(r.Header.Get(name), ",")
		return strings.TrimSpace(value)
	}
	origin := &url.URL{Scheme: "http", Host: r.Host}
	if r.TLS != nil {
		origin.Scheme = "https"
	}
	var forwarded map[string]string
	if element := first("Forwarded"); element != "" {
		_, forwarded, _ = mime.ParseMediaType("forwarded;" + element) // It has the syntax of a media type's parameters.
	}
	if scheme := strings.ToLower(cmp.Or(forwarded["proto"], first("X-Forwarded-Proto"))); scheme == "http" || scheme == "https" {
		origin.Scheme = scheme
	}
	if host := cmp.Or(forwarded["host"], first("X-Forwarded-Host")); hostForm.MatchString(host) {
		origin.Host = host
	}
	return origin
}

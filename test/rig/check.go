package rig

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/go-chi/chi/v5"

	"github.com/candor-batch/candor/openapi"
)

// Document returns openapi.yaml, parsed.
var Document = sync.OnceValue(func() *openapi3.T { return Must(openapi.Load()) })

var paths = sync.OnceValue(func() *chi.Mux {
	mux := chi.NewMux()
	for path, item := range Document().Paths.Map() {
		for method := range item.Operations() {
			mux.Method(method, path, http.NotFoundHandler())
		}
	}
	return mux
})

// validatingProxy returns the URL of a proxy that fails the test for any answer of
// the server that openapi.yaml does not describe.
func validatingProxy(t testing.TB, server string) string {
	target := Must(url.Parse(server))
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Transport: &http.Transport{DisableKeepAlives: true}, FlushInterval: -1,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.URL.RawQuery = r.In.URL.RawQuery
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		ModifyResponse: func(response *http.Response) error {
			request := response.Request
			path := paths().Find(chi.NewRouteContext(), request.Method, request.URL.EscapedPath())
			isJSON := strings.HasPrefix(response.Header.Get("Content-Type"), "application/json")
			enumsAsNumbers := strings.Contains(request.URL.RawQuery, "enum-encoding") // The document has only their names.
			if path == "" || !isJSON || enumsAsNumbers {
				return nil
			}
			body, err := io.ReadAll(response.Body)
			if err != nil {
				return err
			}
			response.Body = io.NopCloser(bytes.NewReader(body))
			item := Document().Paths.Value(path)
			input := &openapi3filter.ResponseValidationInput{
				Status: response.StatusCode, Header: response.Header, Options: &openapi3filter.Options{IncludeResponseStatus: true},
				RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, Route: &routers.Route{
					Spec: Document(), Path: path, PathItem: item, Method: request.Method, Operation: item.GetOperation(request.Method),
				}},
			}
			if err := openapi3filter.ValidateResponse(request.Context(), input.SetBodyBytes(body)); err != nil {
				t.Errorf("the answer to %s %s is not as openapi.yaml says: %.1500s", request.Method, request.URL.Path, err)
			}
			return nil
		},
	})
	t.Cleanup(func() {
		proxy.CloseClientConnections()
		proxy.Close()
	})
	return proxy.URL
}

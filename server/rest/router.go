// Package rest serves the operations of openapi.yaml: it routes, checks the
// token and the request, and writes answers and errors. It is internal to Candor.
package rest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/routers"
	"github.com/go-chi/chi/v5"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/server/auth"
)

// Router holds the declared routes, and serves them over REST. It takes each route's
// method and path from the document, so no route can be missing from that.
type Router struct {
	Mux *chi.Mux
	Doc *openapi3.T
	// Forward, if set, may have another server answer a request.
	Forward func(route *Route, w http.ResponseWriter, r *http.Request) (answered bool)

	guard      *auth.Guard
	logger     *slog.Logger
	documented map[string]*routers.Route // by operation id
	declared   map[string]*Route         // by operation id
	byRPC      map[string]*Route

	ordinary, longLived Limiter
	// anonymous is for routes that need no token, so that their callers cannot crowd out the others.
	anonymous Limiter
}

// NewRouter returns a router that serves nothing yet.
func NewRouter(doc *openapi3.T, guard *auth.Guard, logger *slog.Logger) *Router {
	r := &Router{
		Mux: chi.NewRouter(), Doc: doc, guard: guard, logger: logger,
		documented: map[string]*routers.Route{}, declared: map[string]*Route{}, byRPC: map[string]*Route{},
		ordinary: NewLimiter(MaxOrdinary), longLived: NewLimiter(maxLongLived), anonymous: NewLimiter(MaxOrdinary),
	}
	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			r.documented[operation.OperationID] = &routers.Route{Spec: doc, Path: path, PathItem: item, Method: method, Operation: operation}
		}
	}
	r.Mux.NotFound(r.noRoute)
	r.Mux.MethodNotAllowed(r.noRoute)
	return r
}

// Add serves routes. It panics on a faulty declaration, so that any test which starts a server finds it.
func (r *Router) Add(routes []Route) {
	for i := range routes {
		route := &routes[i]
		if err := r.checkDeclaration(route); err != nil {
			panic(err)
		}
		r.declared[route.Operation] = route
		if route.RPC != "" {
			r.byRPC[route.RPC] = route
		}
		documented := r.documented[route.Operation]
		r.Mux.Method(documented.Method, documented.Path, &endpoint{router: r, route: route, documented: documented, queryNames: queryNames(documented)})
	}
}

func (r *Router) checkDeclaration(route *Route) error {
	switch {
	case r.documented[route.Operation] == nil:
		return fmt.Errorf("openapi.yaml has no operation %q", route.Operation)
	case r.declared[route.Operation] != nil || r.byRPC[route.RPC] != nil:
		return fmt.Errorf("the route %s or its RPC is declared twice", route.Operation)
	case route.Rule == "" || route.Handler == nil:
		return fmt.Errorf("the route %s needs a Rule and a Handler", route.Operation)
	}
	return nil
}

// Routes returns the declarations by their operation ids. The map must not be changed.
func (r *Router) Routes() map[string]*Route { return r.declared }

// RouteOfRPC returns the route that declares a gRPC method, or nil.
func (r *Router) RouteOfRPC(fullMethod string) *Route { return r.byRPC[fullMethod] }

// Limiter returns the one that a route's requests count against, over REST and gRPC alike.
func (r *Router) Limiter(route *Route) Limiter {
	switch {
	case route.Load == Unlimited:
		return nil
	case route.Load == LongLived:
		return r.longLived
	case route.Rule == trust.Anyone:
		return r.anonymous
	}
	return r.ordinary
}

// Audit records a call that has succeeded, if its route is one that is audited.
func (r *Router) Audit(ctx context.Context, route *Route, caller trust.Caller, target, detail string) {
	onlyReads := r.documented[route.Operation].Method == http.MethodGet || route.Rule == trust.Read
	if !onlyReads && !route.Unaudited {
		r.guard.Audit(ctx, caller, route.Operation, target, detail)
	}
}

// noRoute asks for a token first, as a route would.
func (r *Router) noRoute(w http.ResponseWriter, req *http.Request) {
	_, err := r.guard.Authorize(req.Context(), auth.Bearer(req.Header), trust.Read, "")
	if err == nil {
		err = model.NotFound.Errorf("there is no route %s %s; /openapi.json lists them", req.Method, req.URL.EscapedPath())
	}
	r.WriteError(w, req, err)
}

// endpoint serves one route over REST.
type endpoint struct {
	router     *Router
	route      *Route
	documented *routers.Route
	queryNames map[string]string
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, raw *http.Request) {
	err := e.forwardOrServe(e.route, w, raw)
	if errors.Is(err, ErrForLeader) {
		forLeader := *e.route
		forLeader.ServedBy = Leader
		err = e.forwardOrServe(&forLeader, w, raw)
	}
	if err != nil {
		e.router.WriteError(w, raw, err)
	}
}

func (e *endpoint) forwardOrServe(route *Route, w http.ResponseWriter, raw *http.Request) error {
	if forward := e.router.Forward; forward != nil && forward(route, w, raw) {
		return nil
	}
	return e.serve(w, raw)
}

func (e *endpoint) serve(w http.ResponseWriter, raw *http.Request) error {
	limiter := e.router.Limiter(e.route)
	if err := limiter.Acquire(); err != nil {
		return err
	}
	defer limiter.Release()

	req := &Request{Request: raw, Writer: w, Logger: e.router.logger, Token: auth.Bearer(raw.Header), documented: e.documented, path: pathValues(raw)}
	caller, err := e.router.guard.Authorize(raw.Context(), req.Token, e.route.Rule, req.Path("project"))
	if err != nil {
		return err
	}
	req.Caller = caller
	if err := req.checkParameters(e.queryNames); err != nil {
		return err
	}
	answer, err := e.route.Handler(req)
	if err != nil {
		return err
	}
	_, target, _ := strings.Cut(raw.URL.Path, "/v1/")
	e.router.Audit(raw.Context(), e.route, caller, target, req.Detail)
	return write(w, answer)
}

func pathValues(r *http.Request) map[string]string {
	found := chi.RouteContext(r.Context()).URLParams
	values := make(map[string]string, len(found.Keys))
	for i, key := range found.Keys {
		value := found.Values[i]
		// chi matches the raw path only if that differs from the decoded one.
		if r.URL.RawPath != "" {
			value, _ = url.PathUnescape(value) // net/http has refused a bad escape
		}
		values[key] = value
	}
	return values
}

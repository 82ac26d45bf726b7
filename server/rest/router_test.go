package rest

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/server/auth"
)

const adminToken = "cdr_admin"

// newRouter knows one operation for each id, at the path /ID.
func newRouter(ids ...string) *Router {
	doc := &openapi3.T{}
	for _, id := range ids {
		doc.AddOperation("/"+id, http.MethodGet, &openapi3.Operation{OperationID: id})
	}
	guard := auth.NewGuard(auth.Options{AdminToken: adminToken, Rate: auth.DefaultRate})
	return NewRouter(doc, guard, slog.New(slog.DiscardHandler))
}

func answerEmpty(*Request) (any, error) { return Empty, nil }

func statusOf(router *Router, id string) int {
	request := httptest.NewRequest(http.MethodGet, "/"+id, nil)
	request.Header.Set("Authorization", "Bearer "+adminToken)
	answer := httptest.NewRecorder()
	router.Mux.ServeHTTP(answer, request)
	return answer.Code
}

func TestAFaultyDeclarationStopsTheServer(t *testing.T) {
	first := Route{Operation: "first", RPC: "/Service/First", Rule: trust.Read, Handler: answerEmpty}
	for _, c := range []struct {
		second Route
		says   string
	}{
		{Route{Operation: "undocumented", Rule: trust.Read, Handler: answerEmpty}, "openapi.yaml has no operation"},
		{Route{Operation: "first", Rule: trust.Read, Handler: answerEmpty}, "declared twice"},
		{Route{Operation: "second", RPC: first.RPC, Rule: trust.Read, Handler: answerEmpty}, "declared twice"},
		{Route{Operation: "second", Handler: answerEmpty}, "needs a Rule"},
		{Route{Operation: "second", Rule: trust.Read}, "a Handler"},
	} {
		t.Run(c.says, func(t *testing.T) {
			defer func() {
				err, _ := recover().(error)
				if err == nil || !strings.Contains(err.Error(), c.says) {
					t.Errorf("got %v", err)
				}
			}()
			newRouter("first", "second").Add([]Route{first, c.second})
		})
	}
}

func TestOverloadInOneClassLeavesTheOthersAlone(t *testing.T) {
	routes := []Route{
		{Operation: "ordinary", Rule: trust.Read, Handler: answerEmpty},
		{Operation: "anonymous", Rule: trust.Anyone, Handler: answerEmpty},
		{Operation: "longLived", Rule: trust.Read, Load: LongLived, Handler: answerEmpty},
		{Operation: "probe", Rule: trust.Anyone, Load: Unlimited, Handler: answerEmpty},
	}
	for _, crowded := range routes {
		router := newRouter("ordinary", "anonymous", "longLived", "probe")
		router.Add(routes)
		for range maxLongLived {
			_ = router.Limiter(&crowded).Acquire() // it fails once the class is full
		}
		for _, route := range routes {
			want := http.StatusOK
			if route.Operation == crowded.Operation && route.Load != Unlimited {
				want = http.StatusServiceUnavailable
			}
			if got := statusOf(router, route.Operation); got != want {
				t.Errorf("%s while %s is crowded: got %d, want %d", route.Operation, crowded.Operation, got, want)
			}
		}
	}
}

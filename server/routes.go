package server

import (
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/server/rest"
)

// routes declares the routes that are about this server itself.
func (p *parts) routes(doc *openapi3.T) []rest.Route {
	return []rest.Route{
		{Operation: "checkHealth", Rule: trust.Anyone, ServedBy: rest.AnyServer, Load: rest.Unlimited, Handler: checkHealth},
		{
			Operation: "checkReadiness", RPC: grpc_health_v1.Health_Check_FullMethodName,
			Rule: trust.Anyone, ServedBy: rest.AnyServer, Load: rest.Unlimited, Handler: p.checkReadiness,
		},
		{Operation: "getOpenAPI", Rule: trust.Anyone, ServedBy: rest.AnyServer, Handler: serveDocument(doc)},
		{Operation: "examine", Rule: trust.Administer, ServedBy: rest.AnyServer, Handler: p.examine},
		{Operation: "makeBackup", Rule: trust.Administer, ServedBy: rest.AnyServer, Handler: p.makeBackup},
	}
}

func checkHealth(*rest.Request) (any, error) { return rest.Text("ok"), nil }

func (p *parts) checkReadiness(r *rest.Request) (any, error) {
	return rest.Text("ok"), p.isReady(r.Context())
}

func serveDocument(doc *openapi3.T) rest.Handler {
	encode := sync.OnceValues(doc.MarshalJSON)
	return func(*rest.Request) (any, error) {
		body, err := encode()
		return rest.JSON(body), err
	}
}

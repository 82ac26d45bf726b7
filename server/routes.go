package server

import (
	"sync"

	"github.com/candor-batch/candor/server/auth"
	"github.com/candor-batch/candor/server/rest"
)

func (p *parts) serviceRoutes(router *rest.Router) {
	router.Handle("checkHealth", auth.Anyone, func(*rest.Request) (any, error) { return rest.Text("ok"), nil })
	router.Handle("checkReadiness", auth.Anyone, func(r *rest.Request) (any, error) {
		return rest.Text("ok"), p.isReady(r.Context())
	})
	document := sync.OnceValues(router.Doc.MarshalJSON)
	router.Handle("getOpenAPI", auth.Anyone, func(*rest.Request) (any, error) {
		body, err := document()
		return rest.JSON(body), err
	})
}

func (p *parts) operatorRoutes(router *rest.Router) {
	router.Handle("examine", auth.Administer, p.examine)
	router.Handle("makeBackup", auth.Administer, p.makeBackup)
}

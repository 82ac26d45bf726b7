package candorapi

import (
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

func (a *API) listFilterValues(r *rest.Request) (any, error) {
	values, err := a.Store.FilterValues(r.Context(), r.Caller.Narrow(store.AnyScope))
	return object{"projects": values.Projects, "queues": values.Queues, "owners": values.Owners}, err
}

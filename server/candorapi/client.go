package candorapi

import (
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/server/rest"
)

func (a *API) renewJob(r *rest.Request) (any, error) {
	return a.Jobs.Renew(r.Context(), r.Caller, r.JobName())
}

func (a *API) endJob(r *rest.Request) (any, error) {
	var body model.ClientEnd
	if err := r.Decode(&body); err != nil {
		return nil, err
	}
	return a.Jobs.End(r.Context(), r.Caller, r.JobName(), body)
}

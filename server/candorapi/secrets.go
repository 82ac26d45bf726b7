package candorapi

import (
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/server/rest"
)

func (a *API) listSecrets(r *rest.Request) (any, error) {
	secrets, err := a.Store.Secrets(r.Context(), r.Path("project"))
	return object{"secrets": listed(secrets)}, err
}

func (a *API) setSecret(r *rest.Request) (any, error) {
	if err := jobspec.CheckScope("the project", r.Path("project")); err != nil {
		return nil, err
	}
	var body struct{ Value []byte }
	if err := r.Decode(&body); err != nil {
		return nil, err
	}
	return a.Vault.Set(r.Context(), r.Path("project"), r.Path("secret"), body.Value)
}

func (a *API) deleteSecret(r *rest.Request) (any, error) {
	return rest.Empty, a.Store.DeleteSecret(r.Context(), r.Path("project"), r.Path("secret"))
}

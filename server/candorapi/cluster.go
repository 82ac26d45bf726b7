package candorapi

import (
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/clusterfile"
	"github.com/candor-batch/candor/server/auth"
	"github.com/candor-batch/candor/server/rest"
)

func (a *API) applyCluster(r *rest.Request) (any, error) {
	text, err := r.Bytes(clusterfile.MaxBytes)
	if err != nil {
		return nil, err
	}
	file, err := clusterfile.Read(text)
	if err != nil {
		return nil, err
	}
	changes, err := a.Engine.Apply(r.Context(), file)
	for _, change := range changes {
		if change.Action != model.ActionUnchanged {
			r.Detail += change.Action + " " + change.Kind + " " + change.Name + "; "
		}
	}
	r.Detail = strings.TrimSuffix(r.Detail, "; ")
	return object{"changes": changes}, err
}

func (a *API) removeClusterEntry(r *rest.Request) (any, error) {
	change := model.ConfigChange{Action: model.ActionRemoved}
	if err := r.Decode(&change); err != nil {
		return nil, err
	}
	r.Detail = change.Kind + " " + change.Name
	return object{"changes": []model.ConfigChange{change}}, a.Engine.Remove(r.Context(), change.Kind, change.Name)
}

func (a *API) listQueues(r *rest.Request) (any, error) {
	queues, err := a.Engine.Queues(r.Context())
	return object{"queues": slices.DeleteFunc(queues, func(q model.QueueStatus) bool { return q.Hidden && !r.Bool("hidden") })}, err
}

func (a *API) listQuotas(r *rest.Request) (any, error) {
	own, err := a.Engine.Quotas(r.Context())
	if err != nil {
		return nil, err
	}
	own = slices.DeleteFunc(own, func(q model.QuotaStatus) bool { return !r.Caller.Sees(q.Project) })
	ofPools, warnings := a.Machines.Quotas(r.Context())
	return object{"quotas": listed(append(own, ofPools...)), "warnings": listed(warnings)}, nil
}

func (a *API) listReservations(r *rest.Request) (any, error) {
	own, err := a.Engine.Reservations(r.Context())
	if err != nil {
		return nil, err
	}
	own = slices.DeleteFunc(own, func(v model.ReservationStatus) bool {
		return !r.Caller.Sees(v.Project) && !slices.Contains(v.SharedWith, r.Caller.Project)
	})
	ofPools, warnings := a.Machines.Reservations(r.Context())
	all := listed(append(own, ofPools...))
	for i := range all {
		all[i].Jobs = listed(slices.DeleteFunc(all[i].Jobs, func(job string) bool { return !seesJob(r.Caller, job) }))
	}
	return object{"reservations": all, "warnings": listed(warnings)}, nil
}

func seesJob(caller auth.Caller, name string) bool {
	return caller.SeesAll() || strings.HasPrefix(name, "projects/"+caller.Project+"/")
}

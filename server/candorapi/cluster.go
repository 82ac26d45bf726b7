package candorapi

import (
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/clusterfile"
	"github.com/candor-batch/candor/server/rest"
)

func (a *API) getCluster(*rest.Request) (any, error) { return a.Engine.Config(), nil }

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
	if err != nil {
		return nil, err
	}
	r.Detail = describeChanges(changes)
	return object{"changes": changes}, nil
}

func describeChanges(changes []model.ConfigChange) string {
	var described []string
	for _, change := range changes {
		if change.Action != model.ActionUnchanged {
			described = append(described, change.Action+" "+change.Kind+" "+change.Name)
		}
	}
	return strings.Join(described, "; ")
}

func (a *API) editCluster(r *rest.Request) (any, error) {
	var edit model.ClusterEdit
	if err := r.Decode(&edit); err != nil {
		return nil, err
	}
	result, err := a.Engine.Edit(r.Context(), edit)
	if err != nil {
		return nil, err
	}
	r.Detail = result.Action + " " + result.Kind + " " + result.Name + ": " + edit.Command()
	return result, nil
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
	if err != nil {
		return nil, err
	}
	if !r.Bool("hidden") {
		queues = slices.DeleteFunc(queues, func(q model.QueueStatus) bool { return q.Hidden })
	}
	return object{"queues": queues}, nil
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
	own = slices.DeleteFunc(own, func(v model.ReservationStatus) bool { return !r.Caller.SeesReservation(v) })
	ofPools, warnings := a.Machines.Reservations(r.Context())
	all := listed(append(own, ofPools...))
	for i := range all {
		all[i].Jobs = listed(slices.DeleteFunc(all[i].Jobs, func(job string) bool { return !r.Caller.SeesJob(job) }))
	}
	return object{"reservations": all, "warnings": listed(warnings)}, nil
}

package engine

import (
	"context"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/clusterfile"
	"github.com/candor-batch/candor/store"
)

// Apply creates or updates what a cluster file names, all or nothing.
func (e *Engine) Apply(ctx context.Context, file model.ClusterConfig) ([]model.ConfigChange, error) {
	var changes []model.ConfigChange
	return do(ctx, e, func(t *term) (err error) {
		var merged model.ClusterConfig
		if merged, changes, err = clusterfile.Merge(*t.config, file); err == nil {
			t.configure(merged)
		}
		return err
	}, func(*term) []model.ConfigChange { return changes })
}

// Remove takes one entry out of the cluster file.
func (e *Engine) Remove(ctx context.Context, kind, name string) error {
	return e.change(ctx, func(t *term) error {
		rest, err := clusterfile.Remove(*t.config, kind, name)
		if err != nil {
			return err
		}
		t.admitStored()
		for _, j := range t.jobs {
			if d := &j.place.Demand; kind == "queue" && d.Queue == name || kind == "pool" && d.Pool == name {
				return model.FailedPrecondition.Errorf("%s %s still has jobs, such as %s; let them finish or cancel them", kind, name, j.name())
			}
		}
		t.configure(rest)
		return nil
	})
}

func (t *term) configure(config model.ClusterConfig) {
	t.config, t.stirred, t.poolsMoved = &config, true, true
	t.cluster.Configure(config)
	t.changes.SaveSetting(store.ClusterSetting, config)
	for _, j := range t.jobs {
		if !j.State.Finished() {
			t.setAlarms(j)
		}
	}
	t.recheckAll()
}

// Queues says what each queue holds, and what most of its jobs wait for.
func (e *Engine) Queues(ctx context.Context) ([]model.QueueStatus, error) {
	return do(ctx, e, nil, func(t *term) []model.QueueStatus {
		reasons := map[string]map[model.Code]int{}
		for _, j := range t.jobs {
			if queue := j.place.Demand.Queue; j.Reason != "" && j.Tasks.Live() == 0 {
				if reasons[queue] == nil {
					reasons[queue] = map[model.Code]int{}
				}
				reasons[queue][model.Code(j.Reason)]++
			}
		}
		queues := t.cluster.Queues(t.now)
		for i := range queues {
			q := &queues[i]
			for code, jobs := range reasons[q.Name] {
				if jobs > q.BlockedJobs || jobs == q.BlockedJobs && code < q.CommonestBlocker {
					q.CommonestBlocker, q.BlockedJobs = code, jobs
				}
			}
		}
		return queues
	})
}

// Quotas says what is charged to the cluster file's quotas.
func (e *Engine) Quotas(ctx context.Context) ([]model.QuotaStatus, error) {
	return do(ctx, e, nil, func(t *term) []model.QuotaStatus { return t.cluster.Quotas() })
}

// Reservations says how the reservations of own nodes are used.
func (e *Engine) Reservations(ctx context.Context) ([]model.ReservationStatus, error) {
	return do(ctx, e, nil, func(t *term) []model.ReservationStatus { return t.cluster.Reservations() })
}

// Load is what the engine holds, in sums.
type Load struct {
	Waiting       map[model.Code]int // jobs with no task on a node, by their chief blocker
	Tasks         model.TaskCounts
	Jobs          int
	OldestWaiting time.Duration // among those that are neither held, early nor dependent
}

// Load adds it up.
func (e *Engine) Load(ctx context.Context) (Load, error) {
	return do(ctx, e, nil, func(t *term) Load {
		l := Load{Waiting: map[model.Code]int{}, Jobs: len(t.jobs)}
		for _, j := range t.jobs {
			l.Tasks.Pending, l.Tasks.Assigned, l.Tasks.Running = l.Tasks.Pending+j.Tasks.Pending, l.Tasks.Assigned+j.Tasks.Assigned, l.Tasks.Running+j.Tasks.Running
			if j.Tasks.Live() > 0 {
				continue
			}
			if l.Waiting[model.Code(j.Reason)]++; !j.Held && j.place.Demand.BeginTime.IsZero() && len(j.place.Demand.After) == 0 {
				l.OldestWaiting = max(l.OldestWaiting, t.now.Sub(j.created))
			}
		}
		return l
	})
}

package sched_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

// follow does to the real cluster what a remedy says, as its users would, and
// returns the job or the one that was submitted in its place.
func (w *world) follow(j *sched.Job, remedy sched.Remedy) *sched.Job {
	resubmits := slices.ContainsFunc(remedy.Fixes, sched.Fix.Resubmits)
	if resubmits {
		old := j
		j = &sched.Job{Name: j.Name, Owner: j.Owner, Demand: j.Demand, Pending: j.Pending, Held: j.Held, Early: j.Early, Awaits: j.Awaits}
		j.Demand.PerTask, j.Demand.NodeSelector = j.Demand.PerTask.Clone(), maps.Clone(j.Demand.NodeSelector)
		old.Pending = 0
		w.update(old)
		defer w.submit(j)
	} else {
		defer w.Update(j)
	}
	for _, f := range remedy.Fixes {
		before := j.Demand
		changeJob(j, f)
		if f.ChangesJob() && !resubmits {
			updated := j.Demand
			j.Demand = before
			w.Change(j, updated, w.now)
		}
		w.configure(func(c *config) { w.changeConfig(c, j, f) })
		w.changeNodes(j, f)
	}
	return j
}

func changeJob(j *sched.Job, f sched.Fix) {
	switch d := &j.Demand; f.Kind {
	case sched.Release:
		j.Held = false
	case sched.LowerRequest:
		d.PerTask.Set(f.Key, f.To)
	case sched.ShortenRun:
		d.MaxRunDuration = model.Duration(f.To)
	case sched.MoveToQueue:
		d.Queue = f.Name
		d.OtherQueues = nil
	case sched.DropSelector:
		delete(d.NodeSelector, f.Key)
		if f.Key == "" {
			d.ExcludeNodes = nil
		}
	case sched.DropNodes:
		d.Nodes = nil
	case sched.DropRequiredNodes:
		d.RequiredNodes = nil
	case sched.DropConstraint:
		d.Constraint = ""
	case sched.DropExclusive:
		d.Exclusive = false
	case sched.DropTopology:
		d.TopologyKey = ""
	case sched.UseReservation:
		d.Reservation = f.Name
	case sched.DropDependency:
		j.Awaits = nil
	}
}

func (w *world) changeConfig(c *config, j *sched.Job, f sched.Fix) {
	switch q := w.queue(f.Name); f.Kind {
	case sched.OpenQueue:
		if q == nil {
			c.Queues = append(c.Queues, model.Queue{Name: f.Name})
		} else {
			q.State = model.QueueUp
		}
	case sched.RaiseQueueLimit:
		m, _ := model.MeasureOf(f.Key)
		q.Limits = maps.Clone(q.Limits)
		q.Limits[f.Key] = m.Amount(f.To)
	case sched.DropQueueRule:
		if f.Key == "" {
			q.Nodes = ""
		} else {
			q.NodeSelector = nil
		}
	case sched.RaiseQuota:
		m, _ := model.MeasureOf(f.Name)
		find(c.Quotas, func(q model.Quota) bool { return q.Project == j.Name.Project && q.Metric == f.Name }).Limit = m.Amount(f.To)
	case sched.ShareReservation:
		c.Reservations[0].SharedWith = append(slices.Clone(c.Reservations[0].SharedWith), j.Name.Project)
	case sched.RemoveReservation:
		c.Reservations = slices.DeleteFunc(c.Reservations, func(r model.Reservation) bool { return r.Name == f.Name })
	}
}

func (w *world) changeNodes(j *sched.Job, f sched.Fix) {
	switch d := &j.Demand; f.Kind {
	case sched.ResumeNode, sched.ReviveNode:
		w.node(f.Name).State = model.NodeReady
		w.node(f.Name).Paused = false
	case sched.ClearDevice:
		find(w.node(f.Name).Devices, func(d model.Device) bool { return d.ID == f.Key }).Healthy = true
	case sched.AddFeature:
		w.node(f.Name).Info.Features = []model.Feature{model.Feature(f.Key)}
	case sched.RaiseMaxTasks:
		w.node(f.Name).Info.MaxTasks = 1000
	case sched.JoinNodes:
		for range f.To {
			n := node(fmt.Sprint("n", len(w.nodes), "-", w.numbers), 0, npus(int(d.PerTask.Get(npu))))
			n.Info.CPUMilli, n.Info.MemoryMiB, n.Info.Features = d.PerTask.CPUMilli, d.PerTask.MemoryMiB, d.Features
			if d.TopologyKey != "" {
				label(d.TopologyKey, cmp.Or(f.Key, "new"))(n)
			}
			maps.Copy(n.Info.Labels, w.queue(d.Queue).NodeSelector)
			maps.Copy(n.Info.Labels, d.NodeSelector)
			w.join(n)
		}
		return
	default:
		return
	}
	w.NodeChanged(w.node(f.Name))
}

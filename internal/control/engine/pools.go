package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/candor-batch/candor/internal/control/poolapi"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// pools is one term as the provisioner sees it.
type pools struct{ term *term }

func (p pools) Changed() <-chan struct{} { return p.term.poolsChanged }

func (p pools) View(ctx context.Context) (poolapi.View, error) {
	var view poolapi.View
	if err := p.term.call(ctx, request{answer: func(t *term) { view = t.view() }}); err != nil {
		return poolapi.View{}, err
	}
	return view, nil
}

func (t *term) view() poolapi.View {
	view := poolapi.View{Pools: t.config.Pools, Nodes: map[string]poolapi.NodeUse{}}
	for _, j := range t.ofPools {
		if granted := j.place.Granted(); granted > 0 && !j.lostItsPool() {
			view.Needs = append(view.Needs, poolapi.Need{
				Job: j.Number, Name: j.name(), UID: j.uid, Demand: &j.place.Demand, Tasks: granted, AtOnce: min(j.place.AtOnce(), granted), Images: j.Images,
			})
		}
	}
	slices.SortFunc(view.Needs, func(a, b poolapi.Need) int {
		return cmp.Or(b.Demand.Priority-a.Demand.Priority, cmp.Compare(a.Job, b.Job))
	})
	for _, n := range t.nodes {
		if n.Job == 0 || !n.hasReported() {
			continue
		}
		use := poolapi.NodeUse{Job: n.Job, IsPod: n.Zone == "", State: n.State, Tasks: len(n.attempts)}
		if j := t.jobs[n.Job]; j != nil {
			use.Slots = n.place.Slots(&j.place.Demand)
		}
		view.Nodes[n.Name] = use
	}
	return view
}

func (p pools) Commit(ctx context.Context, u poolapi.Update) error {
	return p.term.call(ctx, request{change: func(t *term) error {
		for _, name := range u.Retire {
			if n := t.nodes[name]; n != nil && len(n.attempts) > 0 {
				return model.FailedPrecondition.Errorf("machine %s has been given a task", name)
			}
		}
		if u.Write != nil {
			u.Write(&t.changes)
		}
		for _, name := range u.Retire {
			if n := t.nodes[name]; n != nil {
				t.removeNode(n, "this machine is no longer needed")
			}
		}
		for name, outcome := range u.Gone {
			if n := t.nodes[name]; n != nil {
				t.endAll(n, outcome)
				t.removeNode(n, "this machine has been given up")
			}
		}
		for name, reason := range u.Drain {
			if n := t.nodes[name]; n != nil {
				n.DrainReason = reason
				t.touchNode(n)
				t.judge(n)
			}
		}
		for number, report := range u.Jobs {
			if j := t.liveJob(number); j != nil {
				t.takeReport(j, report)
			}
		}
		return nil
	}})
}

func (t *term) takeReport(j *job, report poolapi.JobReport) {
	j.ofPool = report.Blockers
	for _, description := range report.Events {
		t.addEvent(j, model.EventOperationalInfo, description)
	}
	for _, image := range report.Images {
		t.pinImage(j, image, "its first pod's node")
	}
	if j.State == model.JobQueued && slices.ContainsFunc(j.ofPool, func(b model.Blocker) bool { return b.Code == model.MachineStarting }) {
		t.setState(j, model.JobScheduled)
	}
	if f := report.Failure; f != nil && j.Tasks.Pending > 0 {
		t.failOnMachine(j, f)
		t.update(j)
		return
	}
	t.cluster.Update(&j.place) // so that its blockers are reviewed
}

// failOnMachine records a machine's fault as an attempt of the job's next task.
func (t *term) failOnMachine(j *job, f *poolapi.Failure) {
	next := j.takeTask()
	a := &attempt{job: j, Attempt: store.Attempt{Job: j.Number, Barrier: store.NoBarrier, Attempt: model.Attempt{
		Task: next.task, Number: next.number, Retry: next.retry, Node: f.Machine, Zone: f.Zone, AssignTime: t.now, State: model.TaskPending,
	}}}
	t.record(a, model.TaskFailed, f.Outcome, t.now)
	if len(f.Output) > 0 {
		t.changes.SaveAttempt(&a.Attempt) // before its log
		t.addLog(f.Machine, a.ID(), 1, &model.LogChunk{Stream: model.Stderr, Time: t.now, Data: f.Output})
	}
	t.abandon(j)
}

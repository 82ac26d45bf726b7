package jobs

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
	"github.com/candor-batch/candor/store"
)

func (e *fakeEngine) Signal(_ context.Context, job *store.Job, tasks []int, d model.Delivery, audit store.AuditEntry) error {
	return e.record("signal %v to tasks %v of %d by %s", d, tasks, job.Number, audit.User)
}

func (e *fakeEngine) Update(_ context.Context, changed *store.Submission, update engine.Update) error {
	stored := e.store.jobs[update.Job-1]
	stored.Demand = update.Demand
	stored.Spec = changed.Spec
	stored.Extras = changed.Extras
	stored.Labels = changed.Labels
	return e.record("update %d by %s: %s", update.Job, update.By, update.What)
}

func (e *fakeEngine) CancelAll(_ context.Context, cancels []engine.Operate) (int, error) {
	for _, cancel := range cancels {
		_ = e.record("cancel %d by %s", cancel.Operation.Job, cancel.By)
	}
	return len(cancels), nil
}

func lasting(d time.Duration) *model.Duration { return new(model.Duration(d)) }

func setting(fields jobspec.Update) Update { return Update{Update: fields} }

func TestAnUpdateIsHeldToTheRulesOfItsQueue(t *testing.T) {
	hour := file("maxRunDuration: 1h", "priority: 10")
	for name, c := range map[string]struct {
		caller  trust.Caller
		job     Reader
		update  Update
		event   string
		refusal string
	}{
		"a limit within the queue's":  {ada, hour, setting(jobspec.Update{MaxRunDuration: lasting(2 * time.Hour)}), "maxRunDuration from 1h to 2h", ""},
		"a limit above the queue's":   {root, hour, setting(jobspec.Update{MaxRunDuration: lasting(3 * time.Hour)}), "", "maxRunDuration of queue day"},
		"no limit":                    {ada, hour, setting(jobspec.Update{MaxRunDuration: lasting(0)}), "", "needs a time limit"},
		"no limit in another queue":   {ada, hour, setting(jobspec.Update{MaxRunDuration: lasting(0), Queue: new("free")}), "maxRunDuration from 1h to none, queue from day to free", ""},
		"a negative limit":            {ada, hour, setting(jobspec.Update{MaxRunDuration: lasting(-time.Hour)}), "", "must be from 0s"},
		"more time":                   {ada, hour, Update{ExtendBy: lasting(time.Minute)}, "maxRunDuration from 1h to 1h1m", ""},
		"less than the queue's limit": {ada, plain, Update{ExtendBy: lasting(-time.Hour)}, "maxRunDuration from 2h to 1h", ""},
		"less than no time":           {ada, hour, Update{ExtendBy: lasting(-time.Hour)}, "", "only 1h"},
		"more than no limit":          {ada, file("", "candor: {queue: free}"), Update{ExtendBy: lasting(time.Hour)}, "", "no time limit"},
		"the highest priority":        {ada, hour, setting(jobspec.Update{Priority: new(int64(50))}), "priority from 10 to 50", ""},
		"a priority above that":       {ada, hour, setting(jobspec.Update{Priority: new(int64(51))}), "", "maxPriority of queue day"},
		"an admin's priority":         {root, hour, setting(jobspec.Update{Priority: new(int64(99))}), "priority from 10 to 99", ""},
		"a priority out of range":     {root, hour, setting(jobspec.Update{Priority: new(int64(100))}), "", "from 0 to 99"},
		"a queue of shorter jobs":     {ada, hour, setting(jobspec.Update{Queue: new("short")}), "", "maxRunDuration of queue short"},
		"a queue of lower priorities": {ada, hour, setting(jobspec.Update{Queue: new("flat")}), "", "maxPriority of queue flat"},
		"one queue of two that fits":  {ada, hour, setting(jobspec.Update{Queue: new("short"), OtherQueues: []string{"free"}}), "queue from day to short or free", ""},
		"an unknown queue":            {ada, hour, setting(jobspec.Update{Queue: new("zz")}), "", "no queue"},
		"fewer tasks at once":         {ada, plain, setting(jobspec.Update{Parallelism: new(int64(1))}), "parallelism from 3 to 1", ""},
		"a name":                      {ada, fromSbatch, setting(jobspec.Update{Slurm: &slurmspec.Update{Name: new("x")}}), `name to "x"`, ""},
		"a name without sbatch":       {ada, plain, setting(jobspec.Update{Slurm: &slurmspec.Update{Name: new("x")}}), "", "sbatch"},
		"waiting for itself":          {ada, plain, setting(jobspec.Update{After: &[]jobspec.After{{Job: "1"}}}), "", "submitted before it"},
		"nothing":                     {ada, plain, Update{}, "", "nothing to change"},
	} {
		f := start(t)
		f.engine.config.Queues = []model.Queue{
			{Name: "day", Default: true, MaxRunDuration: model.Duration(2 * time.Hour), MaxPriority: new(50)},
			{Name: "short", MaxRunDuration: model.Duration(time.Minute)},
			{Name: "flat", MaxPriority: new(0)},
			{Name: "free"},
		}
		f.mustSubmit(ada, target, c.job)
		_, err := f.Update(f.ctx, c.caller, target, c.update)
		switch {
		case c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal) || f.engine.orders != nil):
			t.Errorf("%s: got %v and the orders %q; want a refusal with %q", name, err, f.engine.orders, c.refusal)
		case c.refusal == "" && !slices.Equal(f.engine.orders, []string{"update 1 by " + c.caller.User + ": " + c.event}):
			t.Errorf("%s: got %v and the orders %q; want %q", name, err, f.engine.orders, c.event)
		}
	}
}

func TestAnUpdatedSpecGivesTheUpdatedDemand(t *testing.T) {
	f := start(t)
	f.mustSubmit(ada, target, file("", "labels: {candor-queue: day}"))
	update := jobspec.Update{MaxRunDuration: lasting(time.Hour), Priority: new(int64(7)), Nice: new(int64(3)), Queue: new("night")}
	if _, err := f.Update(f.ctx, ada, target, setting(update)); err != nil {
		t.Fatal(err)
	}
	view, err := f.Get(f.ctx, ada, target)
	if err != nil {
		t.Fatal(err)
	}
	for source, d := range map[string]model.Demand{"spec": view.Spec.Demand(), "demand": view.Stored.Demand} {
		if d.MaxRunDuration != *update.MaxRunDuration || d.Priority != 7 || d.Nice != 3 || d.Queue != "night" {
			t.Errorf("the %s has %+v", source, d)
		}
	}
	if label := (store.Label{Scope: store.JobLabel, Key: "candor-queue", Value: "night"}); !slices.Contains(f.store.jobs[0].Labels, label) {
		t.Errorf("the labels are %v", f.store.jobs[0].Labels)
	}
	if !view.Stored.Demand.Confined {
		t.Error("the update has freed the job from its project's rules")
	}
}

func TestOnlyASignalIsSent(t *testing.T) {
	f := start(t)
	f.mustSubmit(ada, target, plain)
	for _, d := range []model.Delivery{{Signal: "USR3"}, {Signal: "0"}, {Signal: ""}, {Signal: "USR1", Step: "0"}} {
		if _, err := f.Signal(f.ctx, ada, target, nil, d); !errors.Is(err, model.InvalidArgument) {
			t.Errorf("%+v: got %v", d, err)
		}
	}
}

// Jobs ignores the filter. It gives two jobs on a page, and has every third job running.
func (s *fakeStore) Jobs(_ context.Context, q store.JobQuery, visit func(*store.Job)) (more bool, err error) {
	last := len(s.jobs)
	if q.After != nil {
		last = int(q.After.Number) - 1
	}
	for number := last; number > max(0, last-2); number-- {
		job := s.jobs[number-1].Job()
		if number%3 == 0 {
			job.State = model.JobRunning
		}
		visit(job)
	}
	return last > 2, nil
}

func TestAFilterCancelsWaitingJobsAndDependantsFirst(t *testing.T) {
	f := start(t)
	person := ada
	person.UnixUser = "ada"
	for i, owner := range []trust.Caller{bob, bob, bob, person, ada, ada, bob} {
		f.mustSubmit(owner, named(string(rune('a'+i))), plain)
	}
	result, err := f.CancelMatching(f.ctx, bob, "lab", "local", "labels.flow=x")
	want := []string{"cancel 7 by bob", "cancel 5 by bob", "cancel 2 by bob", "cancel 1 by bob", "cancel 6 by bob", "cancel 3 by bob"}
	if err != nil || !slices.Equal(f.engine.orders, want) {
		t.Fatalf("got %v and the orders %q", err, f.engine.orders)
	}
	if result.Cancelled != 6 || len(result.Stopping) != 2 || result.Refused != 1 || result.Refusals[0].Name != named("d").String() {
		t.Errorf("got %+v", result)
	}
}

func TestACancelByFilterNeedsAFilterAndASubmitter(t *testing.T) {
	f := start(t)
	f.mustSubmit(ada, target, plain)
	for _, c := range []struct {
		caller trust.Caller
		filter string
		want   error
	}{{ada, "", model.InvalidArgument}, {ada, " \t", model.InvalidArgument}, {ada, "()", model.InvalidArgument}, {viewer, "id=job", model.PermissionDenied}, {rival, "id=job", model.PermissionDenied}} {
		if _, err := f.CancelMatching(f.ctx, c.caller, "lab", "local", c.filter); !errors.Is(err, c.want) || f.engine.orders != nil {
			t.Errorf("%q as %s: got %v and the orders %q", c.filter, c.caller.User, err, f.engine.orders)
		}
	}
}

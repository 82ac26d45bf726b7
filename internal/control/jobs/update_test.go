package jobs

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
)

func errorOf[T any](_ T, err error) error { return err }

var target = named("job")

// verbs are all the ways to change a job, each with the order that the engine gets if bob does it.
var verbs = []struct {
	action trust.Action
	order  string
	do     func(*fixture, trust.Caller) error
}{
	{trust.Stop, "cancel 1 by bob", func(f *fixture, c trust.Caller) error { return errorOf(f.Cancel(f.ctx, c, target, "")) }},
	{trust.Stop, "delete 1 by bob", func(f *fixture, c trust.Caller) error { return errorOf(f.Delete(f.ctx, c, target, "", "")) }},
	{trust.Stop, "hold 1 true by bob", func(f *fixture, c trust.Caller) error { return errorOf(f.Hold(f.ctx, c, target)) }},
	{trust.Stop, "cancel tasks [0 2] of 1 by bob", func(f *fixture, c trust.Caller) error { return errorOf(f.CancelTasks(f.ctx, c, target, []int{0, 2})) }},
	{trust.Run, "hold 1 false by bob", func(f *fixture, c trust.Caller) error { return errorOf(f.Release(f.ctx, c, target)) }},
	{trust.Run, "retry 1 by bob with token 2", func(f *fixture, c trust.Caller) error { return errorOf(f.Retry(f.ctx, c, target)) }},
	{trust.Run, "requeue tasks [] of 1 by bob with token 2", func(f *fixture, c trust.Caller) error { return errorOf(f.Requeue(f.ctx, c, target, nil, false)) }},
	{trust.Change, "signal SIGUSR1 to tasks [1] of 1 by bob", func(f *fixture, c trust.Caller) error {
		return errorOf(f.Signal(f.ctx, c, target, []int{1}, model.Delivery{Signal: "10"}))
	}},
	{trust.Change, "update 1 by bob: maxRunDuration from none to 1s", func(f *fixture, c trust.Caller) error {
		return errorOf(f.Update(f.ctx, c, target, setting(jobspec.Update{MaxRunDuration: lasting(time.Second)})))
	}},
}

func TestEachVerbTellsTheEngineWhoAsked(t *testing.T) {
	for _, verb := range verbs {
		f := start(t)
		f.mustSubmit(ada, target, plain)
		if err := verb.do(f, bob); err != nil || !slices.Equal(f.engine.orders, []string{verb.order}) {
			t.Errorf("got %q, %v; want %q", f.engine.orders, err, verb.order)
		}
	}
}

func TestOnlyThoseWhoMayReachTheEngine(t *testing.T) {
	mayStop := []trust.Caller{root, lead, ada, bob}
	for kind, c := range map[string]struct {
		owner  trust.Caller
		read   Reader
		mayRun []trust.Caller
	}{
		"a member's job": {ada, plain, []trust.Caller{root, lead, ada, bob}},
		"a personal job": {ada, fromSbatch, []trust.Caller{root, lead, ada}},
		"an admin's job": {root, plain, []trust.Caller{root}},
	} {
		f := start(t)
		f.mustSubmit(c.owner, target, c.read)
		permitted := map[trust.Action][]trust.Caller{trust.Stop: mayStop, trust.Run: c.mayRun, trust.Change: c.mayRun}
		for _, verb := range verbs {
			for _, caller := range []trust.Caller{root, lead, ada, bob, viewer, rival} {
				f.engine.orders = nil
				err := verb.do(f, caller)
				may := slices.ContainsFunc(permitted[verb.action], func(c trust.Caller) bool { return c.User == caller.User })
				reachedEngine := len(f.engine.orders) > 0
				if reachedEngine != may || errors.Is(err, model.PermissionDenied) == may {
					t.Errorf("%s, as %s, like %q: got the orders %q and %v", kind, caller.User, verb.order, f.engine.orders, err)
				}
			}
		}
	}
}

func TestATaskPastTheLastIsNotFound(t *testing.T) {
	f := start(t)
	f.mustSubmit(ada, target, plain)
	for _, err := range []error{errorOf(f.Requeue(f.ctx, ada, target, []int{0, 3}, false)), errorOf(f.CancelTasks(f.ctx, ada, target, []int{3}))} {
		if !errors.Is(err, model.NotFound) || len(f.engine.orders) > 0 {
			t.Errorf("got %v and the orders %q", err, f.engine.orders)
		}
	}
}

func TestARepeatedDeletionFindsItsOperation(t *testing.T) {
	f := start(t)
	f.mustSubmit(ada, target, plain)
	requestID := uuid.NewString()
	cancellation, err := f.Cancel(f.ctx, ada, target, requestID)
	if err != nil {
		t.Fatal(err)
	}
	first, err := f.Delete(f.ctx, ada, target, "obsolete", requestID)
	if err != nil || first.Name == cancellation.Name || first.Message != "obsolete" {
		t.Fatalf("got %+v, %v after the cancellation %s", first, err, cancellation.Name)
	}
	f.store.jobs = nil
	again, err := f.Delete(f.ctx, ada, target, "obsolete", requestID)
	if err != nil || again.Name != first.Name || len(f.engine.orders) != 2 {
		t.Errorf("got %+v, %v and the orders %q", again, err, f.engine.orders)
	}
	if _, err := f.Delete(f.ctx, rival, target, "", requestID); !errors.Is(err, model.PermissionDenied) {
		t.Errorf("another project's repeat: got %v", err)
	}
}

func TestOnlyItsOwnerAndAdminsSeeAPersonalJobsEnvironment(t *testing.T) {
	f := start(t)
	requestID := uuid.NewString()
	if _, err := f.Submit(f.ctx, ada, target, requestID, fromSbatch); err != nil {
		t.Fatal(err)
	}
	showsKey := func(view *View, err error) bool {
		if err != nil {
			t.Fatal(err)
		}
		return strings.Contains(view.Spec.Batch.String(), "hunter2")
	}
	for caller, want := range map[*trust.Caller]bool{&ada: true, &lead: true, &root: true, &bob: false, &viewer: false} {
		if got := showsKey(f.Get(f.ctx, *caller, target)); got != want {
			t.Errorf("%s sees it: got %v", caller.User, got)
		}
	}
	if showsKey(f.Submit(f.ctx, bob, named(""), requestID, plain)) {
		t.Error("a colleague sees it by repeating the owner's request id")
	}
	for _, err := range []error{errorOf(f.Get(f.ctx, rival, target)), errorOf(f.Explain(f.ctx, rival, target))} {
		if !errors.Is(err, model.PermissionDenied) {
			t.Errorf("another project's admin: got %v", err)
		}
	}
}

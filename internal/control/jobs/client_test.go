package jobs

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
)

func (e *fakeEngine) Renew(_ context.Context, job int64) error { return e.record("renew %d", job) }

func (e *fakeEngine) End(_ context.Context, job int64, end model.ClientEnd, by string) error {
	return e.record("end %d with %d by %s", job, *end.ExitCode, by)
}

func TestOnlyTheOwnersRightsRenewOrEndAJobThatHasAClient(t *testing.T) {
	allocation := file("", "candor: {clientTimeout: 60s, slurm: {name: interactive, array: 0-2}}")
	for name, c := range map[string]struct {
		read    Reader
		caller  trust.Caller
		refusal error
		orders  []string
	}{
		"its owner":            {read: allocation, caller: ada, orders: []string{"renew 1", "end 1 with 3 by ada"}},
		"another member":       {read: allocation, caller: bob, refusal: model.PermissionDenied},
		"a viewer":             {read: allocation, caller: viewer, refusal: model.PermissionDenied},
		"a job with no client": {read: plain, caller: ada, refusal: model.FailedPrecondition},
	} {
		f := start(t)
		f.mustSubmit(ada, target, c.read)
		_, renewErr := f.Renew(f.ctx, c.caller, target)
		_, endErr := f.End(f.ctx, c.caller, target, model.ClientEnd{ExitCode: new(3)})
		if !errors.Is(renewErr, c.refusal) || !errors.Is(endErr, c.refusal) || !slices.Equal(f.engine.orders, c.orders) {
			t.Errorf("%s: got %v, %v and the orders %q", name, renewErr, endErr, f.engine.orders)
		}
	}
}

func TestAClientsSignalMustBeOneAndMustFailTheJob(t *testing.T) {
	f := start(t)
	f.mustSubmit(ada, target, file("", "candor: {clientTimeout: 60s}"))
	for _, end := range []model.ClientEnd{{ExitCode: new(1), Signal: "NONE"}, {ExitCode: new(0), Signal: "KILL"}, {Signal: "KILL"}} {
		if _, err := f.End(f.ctx, ada, target, end); !errors.Is(err, model.InvalidArgument) {
			t.Errorf("%+v: got %v", end, err)
		}
	}
}

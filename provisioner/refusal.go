package provisioner

import (
	"errors"
	"fmt"
	"slices"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/model"
)

// Refusal is the error of a call that a cloud has not carried out, or not answered.
type Refusal struct {
	Kind     RefusalKind
	Message  string // it includes the cloud's own words
	Resource string // the metric, for OverQuota
	// Event is added to a job that goes on after the refusal, and LastEvent to one that it fails.
	Event, LastEvent string
}

func (r *Refusal) Error() string { return r.Message }

// RefusalKind says what to do next.
type RefusalKind int

// The kinds of refusal.
const (
	Unanswered RefusalKind = iota // The call may have been carried out, so the same is sent again.
	OutOfStock                    // All jobs try other zones or kinds of machine, and this one later.
	OverQuota                     // All jobs leave this kind of machine alone in the whole region for a while.
	Busy                          // This job alone tries other zones or kinds, and this one later.
	Invalid                       // This job can never have this kind of machine in this zone.
	Forbidden                     // This job can have no machine until an admin acts.
	Misfit                        // No machine of the pool can hold the job's tasks.
)

// Misfitf makes a refusal of the kind Misfit.
func Misfitf(format string, args ...any) error {
	return &Refusal{Kind: Misfit, Message: fmt.Sprintf(format, args...)}
}

// refusalOf returns nil for no error. An error that is not a Refusal counts as Unanswered.
func refusalOf(err error) *Refusal {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal
	}
	return &Refusal{Message: err.Error()}
}

// blocker is what a job shows while it waits for the refusal to pass.
func (r *Refusal) blocker() model.Blocker {
	switch r.Kind {
	case OutOfStock:
		b := explain.Transient(model.CloudStockout, r.Message+" Candor tries again with back-off.")
		b.Fix = "allow more zones, or more machine types in allocationPolicy.instanceFlexibilityPolicy"
		return b
	case OverQuota:
		b := explain.Transient(model.QuotaExceeded, r.Message+" Candor tries again with back-off.")
		b.Resource = r.Resource
		return b
	case Forbidden:
		return explain.Stuck(model.NotPermitted, r.Message, model.ByAdmin, "give the server credentials with the permissions in docs/compute-engine.md")
	case Invalid, Misfit:
		return explain.Stuck(model.NeverFits, r.Message, model.ByOwner, "change the job's allocationPolicy or computeResource, and submit it again")
	default:
		return explain.Transient(model.MachineStarting, r.Message+" Candor tries again with back-off.")
	}
}

func refusalBlockers(refusals []*Refusal) (blockers []model.Blocker) {
	const most = 8
	for _, refusal := range refusals {
		b := refusal.blocker()
		// What one zone rules out for good does not matter while another may come free.
		if refusal.Kind == Invalid && slices.ContainsFunc(refusals, func(r *Refusal) bool { return r.Kind != Invalid }) {
			continue
		}
		if len(blockers) < most && !slices.ContainsFunc(blockers, func(other model.Blocker) bool { return other.Message == b.Message }) {
			blockers = append(blockers, b)
		}
	}
	return blockers
}

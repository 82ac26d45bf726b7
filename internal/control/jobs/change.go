package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/internal/spec/syntax"
	"github.com/candor-batch/candor/store"
)

// Update is a request to change a job.
type Update struct {
	jobspec.Update
	// ExtendBy adds to the time limit as it is now. It may be negative.
	ExtendBy *model.Duration `json:"extendBy"`
}

// updateTries bounds how often an update begins again because another has come first.
const updateTries = 20

// Update changes a job that has not ended, within the rules of its queues.
func (s *Service) Update(ctx context.Context, caller trust.Caller, name model.JobName, u Update) (model.JobSummary, error) {
	return s.update(ctx, caller, trust.Change, name, func(job *store.Job) error {
		for range updateTries {
			err := s.tryUpdate(ctx, caller, job.Number, u)
			if !errors.Is(err, engine.ErrOutdated) {
				return err
			}
		}
		return model.Unavailable.Errorf("job %s is being changed by others; try again", name.ID)
	})
}

func (s *Service) tryUpdate(ctx context.Context, caller trust.Caller, number int64, u Update) error {
	stored, err := s.store.JobByNumber(ctx, number, store.WithSpec)
	if err != nil {
		return err
	}
	spec, err := jobspec.Stored(stored.Spec, stored.Extras)
	if err != nil {
		return err
	}
	config := s.engine.Config()
	old := &stored.Demand
	if err := u.resolveExtension(old, config); err != nil {
		return err
	}
	changed := &store.Submission{Demand: *old}
	d := &changed.Demand
	if err := spec.Apply(&u.Update, d); err != nil {
		return err
	}
	what := u.describe(old, d, config)
	if what == "" {
		return model.InvalidArgument.Errorf("the update names nothing to change")
	}
	if err := u.checkQueues(caller, old, d, config); err != nil {
		return err
	}
	if u.After != nil {
		if err := s.numberDependencies(ctx, caller, stored, spec, d); err != nil {
			return err
		}
	}
	changed.Labels = labelsOf(spec)
	if err := encodeSpec(changed, spec); err != nil {
		return err
	}
	return s.engine.Update(ctx, changed, engine.Update{
		Job: number, Name: stored.Name, Demand: *d,
		SetsLimit: u.MaxRunDuration != nil, SetsAfter: u.After != nil, IsTrusted: caller.Trusted,
		What: what, By: caller.User, Audit: auditEntry(caller, "updateJob", stored, what),
	})
}

// timeLimit is a demand's own, or else its queue's. It is zero for none.
func timeLimit(d *model.Demand, config *model.ClusterConfig) model.Duration {
	if q := config.Queue(d.Queue); q != nil {
		return cmp.Or(d.MaxRunDuration, q.MaxRunDuration)
	}
	return d.MaxRunDuration
}

// resolveExtension turns ExtendBy into a MaxRunDuration.
func (u *Update) resolveExtension(d *model.Demand, config *model.ClusterConfig) error {
	if u.ExtendBy == nil {
		return nil
	}
	limit := timeLimit(d, config)
	switch {
	case u.MaxRunDuration != nil:
		return model.InvalidArgument.Errorf("extendBy: cannot stand beside maxRunDuration")
	case time.Duration(*u.ExtendBy) > syntax.MaxDuration:
		return model.InvalidArgument.Errorf("extendBy: %v", syntax.ErrDurationRange)
	case limit == 0:
		return model.FailedPrecondition.Errorf("the job has no time limit to add to or take from; give it a maxRunDuration")
	case limit+*u.ExtendBy <= 0:
		return model.InvalidArgument.Errorf("the job's time limit is only %s, so %s cannot be taken from it", limit.Exact(), (-*u.ExtendBy).Exact())
	}
	u.MaxRunDuration = new(limit + *u.ExtendBy)
	return nil
}

// checkQueues holds the changed values to the rules of the job's queues. The others may stay as an
// admin or an earlier cluster file has allowed them.
func (u *Update) checkQueues(caller trust.Caller, old, d *model.Demand, config *model.ClusterConfig) error {
	moves := u.Queue != nil
	var refusals []error
	for _, name := range d.Queues() {
		q := config.Queue(name)
		if q == nil && moves {
			return model.InvalidArgument.Errorf("queue: "+noQueue, name)
		}
		if q != nil && (moves || u.MaxRunDuration != nil) {
			refusals = append(refusals, u.checkTimeLimit(d, q))
		}
	}
	isTooLongForAll := len(refusals) > 0 && !slices.Contains(refusals, nil)
	if isTooLongForAll {
		return refusals[0]
	}
	if moves || d.Priority > old.Priority {
		return caller.CheckPriority(d, config)
	}
	return nil
}

func (u *Update) checkTimeLimit(d *model.Demand, q *model.Queue) error {
	asksForNone := u.MaxRunDuration != nil && *u.MaxRunDuration == 0
	switch {
	case q.MaxRunDuration == 0:
	case asksForNone:
		return model.FailedPrecondition.Errorf("the job needs a time limit, since the maxRunDuration of queue %s is %s", q.Name, q.MaxRunDuration.Exact())
	case d.MaxRunDuration > q.MaxRunDuration:
		return model.FailedPrecondition.Errorf("a time limit of %s is above %s, the maxRunDuration of queue %s", d.MaxRunDuration.Exact(), q.MaxRunDuration.Exact(), q.Name)
	}
	return nil
}

// numberDependencies finds the jobs that a job is to wait for. They must be older, which rules out a cycle.
func (s *Service) numberDependencies(ctx context.Context, caller trust.Caller, waiter *store.Job, spec *jobspec.Job, d *model.Demand) error {
	var mistakes syntax.Problems
	numbers, err := s.findDependencies(ctx, caller, waiter.Name, spec.JobReferences(), &mistakes)
	if err != nil {
		return err
	}
	for i := range d.After {
		dependency := &d.After[i]
		dependency.Number = numbers[dependency.Job]
		if dependency.Number >= waiter.Number {
			mistakes.Failf("after", "a job can wait only for jobs that were submitted before it, and %s was not", dependency.Job)
		}
	}
	if err := mistakes.Err(); err != nil {
		return err
	}
	return s.findParts(ctx, d)
}

// describe lists what an update sets, for the job's event. It is empty if the update names nothing.
func (u *Update) describe(old, d *model.Demand, config *model.ClusterConfig) string {
	var parts []string
	add := func(isSet bool, field string, from, to any) {
		if isSet {
			parts = append(parts, fmt.Sprintf("%s from %v to %v", field, from, to))
		}
	}
	add(u.MaxRunDuration != nil, "maxRunDuration", limitText(timeLimit(old, config)), limitText(d.MaxRunDuration))
	add(u.Priority != nil, "priority", old.Priority, d.Priority)
	add(u.Nice != nil, "nice", old.Nice, d.Nice)
	add(u.Queue != nil, "queue", queuesText(old), queuesText(d))
	add(u.Parallelism != nil, "parallelism", old.Parallelism, d.Parallelism)
	if u.BeginTime != nil {
		parts = append(parts, "beginTime to "+d.BeginTime.Format(time.RFC3339))
	}
	add(u.After != nil, "dependencies", dependenciesText(old), dependenciesText(d))
	if u.Slurm != nil {
		parts = append(parts, u.Slurm.Describe()...)
	}
	return strings.Join(parts, ", ")
}

func limitText(limit model.Duration) string {
	if limit == 0 {
		return "none"
	}
	return limit.Exact()
}

func queuesText(d *model.Demand) string {
	return strings.Join(d.Queues(), " or ")
}

func dependenciesText(d *model.Demand) string {
	switch len(d.After) {
	case 0:
		return "none"
	case 1:
		return "job " + d.After[0].Job
	}
	return strconv.Itoa(len(d.After)) + " jobs"
}

package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/lazyregexp"
	"github.com/candor-batch/candor/openapi/client"
)

const kill model.Signal = "KILL"

var stepNumber = lazyregexp.New(`^\d{1,9}$`)

// signalOptions are the options with which scancel sends a signal.
type signalOptions struct {
	name        string
	batch, full bool
	signal      model.Signal // read from name
}

// read checks the signal, and the ids of steps.
func (o *signalOptions) read(s *session, refs []ref) (err error) {
	o.signal, err = model.ParseSignal(cmp.Or(o.name, string(kill)))
	if err != nil {
		return s.fail("Unknown job signal: %s", o.name)
	}
	for _, r := range refs {
		if r.step != "" && !stepNumber.MatchString(r.step) {
			return fmt.Errorf("Invalid job id %d.%s", r.number, r.step)
		}
	}
	return nil
}

// cancels reports whether a job that is named without a step is cancelled, and not only sent a signal.
func (o *signalOptions) cancels(j *job) bool {
	killsOnlyScript := o.batch && !o.full && j.state == running
	return o.signal == kill && !killsOnlyScript
}

func (j *job) isAllocation() bool { return j.isFromSbatch() && !j.hasScript() }

// target is who gets the signal. A job that is not from sbatch has no steps, so there it goes as `candor signal` would send it.
func (o *signalOptions) target(j *job) client.SignalTarget {
	switch {
	case j.isAllocation(): // What holds its nodes is none of the user's processes.
		return client.SignalTargetSignalSteps
	case o.full:
		return client.SignalTargetSignalAll
	case o.batch:
		return client.SignalTargetSignalScript
	case j.isFromSbatch():
		return client.SignalTargetSignalSteps
	}
	return ""
}

// signalJobs signals those of some jobs that run. It returns the numbers of the jobs of which it has tried any part.
func (s *session) signalJobs(o *signalOptions, jobs []*job) (tried map[int64]bool, result error) {
	tried = map[int64]bool{}
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool { return j.state == pending })
	for _, parts := range byJob(jobs) {
		tried[parts[0].Number] = true
		if o.batch && !o.full && parts[0].isAllocation() {
			s.complain("Kill job error on job id %d: an allocation has no batch script", parts[0].Number)
			result = exit(1)
			continue
		}
		request := client.SignalRequest{Signal: string(o.signal), Target: o.target(parts[0])}
		result = cmp.Or(s.sendSignal(parts, request), result)
	}
	return tried, result
}

// complainOfUnsignalled reports the named jobs that have no running part.
func (s *session) complainOfUnsignalled(refs []ref, live []*job, tried map[int64]bool) (result error) {
	for _, r := range refs {
		switch {
		case tried[r.number]:
		case slices.ContainsFunc(live, func(j *job) bool { return j.Number == r.number }):
			s.complain("Kill job error on job id %d: Job can not be altered now, try again later", r.number)
			result = exit(exitPending)
		default:
			s.complain("Kill job error on job id %d: Invalid job id specified", r.number)
			result = exit(1)
		}
	}
	return result
}

// signalStep signals one step, in each job or element that a ref names. Without --signal that kills it.
func (s *session) signalStep(o *signalOptions, r ref, f *filter) error {
	jobs, err := s.jobs(query{refs: []ref{r}, steps: true})
	if err != nil {
		return err
	}
	lacksStep := func(j *job) bool {
		return !slices.ContainsFunc(j.steps(), func(step *jobStep) bool { return step.ID == r.step && step.state() == running })
	}
	jobs = slices.DeleteFunc(f.keep(jobs), func(j *job) bool { return j.state == pending || !j.isLive() })
	switch {
	case len(jobs) == 0:
		return nil // As for a job that has ended, there is nothing to do.
	case !jobs[0].isFromSbatch():
		return errors.New("Candor signals single steps only in the jobs of sbatch")
	case o.signal == kill && !slices.ContainsFunc(jobs, func(j *job) bool { return !lacksStep(j) }):
		s.complain("Kill job error on job step id %d: Invalid job id specified", r.number)
		return exit(exitNoSuchStep)
	}
	return s.sendSignal(jobs, client.SignalRequest{Signal: string(o.signal), Target: client.SignalTargetSignalSteps, Step: r.step})
}

// sendSignal signals some parts of one job, and complains if it cannot.
func (s *session) sendSignal(parts []*job, request client.SignalRequest) error {
	j := parts[0]
	request.Tasks = tasksOf(parts).String()
	_, err := client.Decode[struct{}](s.api.SignalJob(s.ctx, j.Project, j.Location, j.ID, request))
	switch {
	case err == nil:
		return nil
	case refusedAs(err, model.PermissionDenied):
		s.complain("Kill job error on job id %d: Access/permission denied", j.Number)
		return exit(exitDenied)
	}
	s.complain("Kill job error on job id %d: %v", j.Number, err)
	return exit(1)
}

package jobs

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

// readJob reads a job, and finds the numbers of the jobs that it waits for. The mistakes of its name,
// of its file and of what the file refers to all come back in one *jobspec.Error.
func (s *Service) readJob(ctx context.Context, caller trust.Caller, name model.JobName, read Reader) (*jobspec.Job, map[string]int64, error) {
	hasScope := CheckScope(name.Project, name.Location) == nil
	name, ofName := wellFormedName(name)
	job, err := read(name)
	var ofFile []jobspec.Problem
	if refusal, isOfFile := errors.AsType[*jobspec.Error](err); isOfFile {
		ofFile = refusal.Problems
	} else if err != nil {
		return nil, nil, err
	}
	if flawed, isReadable := errors.AsType[*jobspec.FlawedError](err); isReadable {
		job = flawed.Job
	}
	if job == nil {
		return nil, nil, &jobspec.Error{Problems: slices.Concat(ofName, ofFile)}
	}

	if err := s.engine.Refresh(ctx); err != nil {
		return nil, nil, err
	}
	var unknown syntax.Problems
	for _, queue := range append(job.OtherQueueReferences(), job.QueueReference()) {
		if queue.Name != "" && s.engine.Config().Queue(queue.Name) == nil {
			unknown.Failf(queue.Path, noQueue, queue.Name)
		}
	}
	if len(ofFile) == 0 { // No cloud is asked about a job that is refused anyway.
		if err := s.settleMachineTypes(ctx, name, job, &unknown); err != nil {
			return nil, nil, err
		}
	}
	var numbers map[string]int64
	if hasScope {
		numbers, err = s.findDependencies(ctx, caller, name, job.JobReferences(), &unknown)
		if err != nil {
			return nil, nil, err
		}
		if err := s.checkWorkdir(ctx, caller, name.Project, job, &unknown); err != nil {
			return nil, nil, err
		}
	}
	if refusal, found := errors.AsType[*jobspec.Error](unknown.Err()); found {
		job.Locate(refusal.Problems)
		ofFile = append(ofFile, refusal.Problems...)
		slices.SortStableFunc(ofFile, byLine)
	}
	if len(ofName)+len(ofFile) > 0 {
		return nil, nil, &jobspec.Error{Problems: slices.Concat(ofName, ofFile)}
	}
	return job, numbers, nil
}

// byLine puts the mistakes without a line last, where "and more" belongs.
func byLine(a, b jobspec.Problem) int {
	if a.Line == 0 || b.Line == 0 {
		return cmp.Compare(b.Line, a.Line)
	}
	return cmp.Compare(a.Line, b.Line)
}

// placeholder takes the place of a malformed part of a job's name, so that the file can be checked all the same.
const placeholder = "malformed-name"

// wellFormedName replaces each malformed part of a name, and lists those mistakes.
func wellFormedName(name model.JobName) (_ model.JobName, mistakes []jobspec.Problem) {
	check := func(part *string, err error) {
		if refusal, isMalformed := errors.AsType[*model.Error](err); isMalformed {
			mistakes = append(mistakes, jobspec.Problem{Message: refusal.Message})
			*part = placeholder
		}
	}
	check(&name.Project, jobspec.CheckScope("the project", name.Project))
	check(&name.Location, jobspec.CheckScope("the location", name.Location))
	check(&name.ID, jobspec.CheckID("jobId", name.ID))
	return name, mistakes
}

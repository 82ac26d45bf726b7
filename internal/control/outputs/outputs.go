// Package outputs finds the files that tasks have kept in their project's bucket, and removes those of
// jobs that are gone. Whoever may read a job may read that bucket, so it checks no rights. It is internal to Candor.
package outputs

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/control/buckets"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// Service is set up by its fields.
type Service struct {
	Store   *store.Store
	Buckets *buckets.Service
}

var (
	endStates = []model.TaskState{model.TaskSucceeded, model.TaskFailed, model.TaskUnexecuted}
	allStates = append([]model.TaskState{model.TaskPending, model.TaskAssigned, model.TaskRunning}, endStates...)
)

// choice says which of a task's attempts has its outputs.
type choice struct {
	attempt int
	// exists is false if no attempt's files count, and isUnfinished says that this may still change.
	exists, isUnfinished bool
}

// chooseAttempt picks the wanted attempt, or else the last one that began. A node stores files one
// by one, so those of an attempt that has not ended may be only a part, and never count.
func chooseAttempt(task store.Task, wanted *int) choice {
	hasEnded := slices.Contains(endStates, task.State)
	if wanted == nil && !hasEnded {
		return choice{isUnfinished: true}
	}
	for _, attempt := range slices.Backward(task.Attempts) {
		if wanted != nil && attempt.Number != *wanted {
			continue
		}
		if attempt.Outcome == nil {
			return choice{isUnfinished: true}
		}
		if wanted != nil || !attempt.StartTime.IsZero() {
			return choice{attempt: attempt.Number, exists: true}
		}
	}
	return choice{isUnfinished: !hasEnded}
}

// tasks reads some of a job's tasks with their attempts.
func (s *Service) tasks(ctx context.Context, job *store.Job, from, limit int) ([]store.Task, error) {
	current, tasks, err := s.Store.Tasks(ctx, store.TaskQuery{Job: job.Name, States: allStates, From: from, Limit: limit})
	if err != nil {
		return nil, err
	}
	if current.Number != job.Number { // Another job has just taken its name.
		return nil, model.NotFound.Errorf("job %s was deleted", job.Name.ID)
	}
	return tasks, nil
}

// Open opens one output of a task, which must exist in the job. A nil attempt stands for the last one that began.
func (s *Service) Open(ctx context.Context, job *store.Job, task int, attempt *int, path string) (buckets.Object, *os.File, error) {
	if !fs.ValidPath(path) || path == "." {
		return buckets.Object{}, nil, model.InvalidArgument.Errorf("%.200q is not the path of a file in a task's working folder", path)
	}
	tasks, err := s.tasks(ctx, job, task, 1)
	if err != nil {
		return buckets.Object{}, nil, err
	}
	chosen := chooseAttempt(tasks[0], attempt)
	if chosen.isUnfinished {
		return buckets.Object{}, nil, model.FailedPrecondition.Errorf("task %d of job %s has not ended, so its outputs are not stored yet", task, job.Name.ID)
	}
	missing := model.NotFound.Errorf("task %d of job %s has no output %.200q", task, job.Name.ID, path)
	bucket, exists, err := s.Buckets.ProjectBucket(job.Name.Project)
	if err != nil {
		return buckets.Object{}, nil, err
	}
	if !exists || !chosen.exists {
		return buckets.Object{}, nil, missing
	}
	object, file, err := bucket.Open(ctx, model.AttemptOutputsFolder(job.UID, task, chosen.attempt)+path, buckets.Conditions{})
	if errors.Is(err, buckets.NoObject) {
		return buckets.Object{}, nil, missing
	}
	return object, file, public(err)
}

// describe turns an object in an attempt's folder into an output.
func describe(ctx context.Context, bucket *buckets.Bucket, folder string, object buckets.Object) (output model.TaskOutput, err error) {
	path := strings.TrimPrefix(object.Name, folder)
	if object.CRC32C == nil { // A large file has been restored or touched, so a list does not hash it.
		object, err = bucket.Stat(ctx, object.Name, buckets.Conditions{})
		if err != nil {
			return output, err
		}
	}
	if object.CRC32C == nil {
		return output, model.Unavailable.Errorf("the output %.200q is being written to, or the server may not read it", path)
	}
	return model.TaskOutput{
		Path: path, Size: object.Size, Executable: object.Metadata[model.ExecutableMetadata] == "true",
		CRC32C: fmt.Sprintf("%08x", *object.CRC32C), MD5: hex.EncodeToString(object.MD5),
	}, nil
}

// public turns a bucket's refusal into one of Candor's API.
func public(err error) error {
	refusal, isRefusal := errors.AsType[*buckets.Error](err)
	switch {
	case !isRefusal:
		return err
	case refusal.Reason == buckets.Invalid:
		return model.InvalidArgument.Errorf("%s", refusal.Message)
	case refusal.Reason == buckets.Busy || refusal.Reason == buckets.NoObject:
		return model.Unavailable.Errorf("%s", refusal.Message)
	}
	return model.FailedPrecondition.Errorf("%s", refusal.Message)
}

package outputs

import (
	"context"
	"strings"

	"github.com/candor-batch/candor/internal/control/buckets"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/store"
)

// maxPageTasks bounds the work for a page of an array whose tasks have few files or none.
const maxPageTasks = 500

// Query selects a page of a job's outputs.
type Query struct {
	FirstTask, LastTask int
	// Attempt is nil for each task's last attempt that began.
	Attempt *int
	From    Cursor
	Size    int
}

// Cursor is where a page begins.
type Cursor struct {
	Task int `json:"t"`
	// Within is the bucket's page token, if the page begins within the task's files. Attempt then
	// has these files, so that a retry between two pages cannot mix the files of two attempts.
	Within  string `json:"w,omitempty"`
	Attempt int    `json:"a,omitempty"`
}

// List returns a page of outputs, and the cursor of the next one if there is one. The job must have been read with its spec.
func (s *Service) List(ctx context.Context, job *store.Job, q Query) (model.OutputPage, *Cursor, error) {
	page := model.OutputPage{UID: job.UID, TaskCount: job.Tasks.Total(), Patterns: []string{}, Outputs: []model.TaskOutput{}}
	spec, err := jobspec.Stored(job.Spec, job.Extras)
	if err != nil {
		return page, nil, err
	}
	page.Patterns = append(page.Patterns, spec.Outputs()...)
	first := max(q.FirstTask, q.From.Task)
	if len(page.Patterns) == 0 || first > q.LastTask {
		return page, nil, nil
	}
	last := min(q.LastTask, first+maxPageTasks-1)
	tasks, err := s.tasks(ctx, job, first, last-first+1)
	if err != nil {
		return page, nil, err
	}
	// The bucket is made with its first object, so it is looked for only after the tasks have been seen to end.
	bucket, hasBucket, err := s.Buckets.ProjectBucket(job.Name.Project)
	if err != nil {
		return page, nil, err
	}
	for _, task := range tasks {
		if len(page.Outputs) >= q.Size {
			return page, &Cursor{Task: task.Index}, nil
		}
		at := q.From
		if at.Task != task.Index || at.Within == "" {
			chosen := chooseAttempt(task, q.Attempt)
			if chosen.isUnfinished {
				page.UnfinishedTasks++
			}
			if !chosen.exists {
				continue
			}
			at = Cursor{Task: task.Index, Attempt: chosen.attempt}
		}
		if !hasBucket {
			continue
		}
		at.Within, err = addFiles(ctx, &page, bucket, at, q.Size-len(page.Outputs))
		if err != nil {
			return page, nil, public(err)
		}
		if at.Within != "" {
			return page, &at, nil
		}
	}
	if last < q.LastTask {
		return page, &Cursor{Task: last + 1}, nil
	}
	return page, nil, nil
}

// addFiles adds up to limit files of one attempt to a page, and returns the bucket's token for the rest.
func addFiles(ctx context.Context, page *model.OutputPage, bucket *buckets.Bucket, at Cursor, limit int) (string, error) {
	folder := model.AttemptOutputsFolder(page.UID, at.Task, at.Attempt)
	found, err := bucket.List(ctx, buckets.Query{Prefix: folder, MaxResults: limit, PageToken: at.Within})
	if err != nil {
		return "", err
	}
	for _, object := range found.Objects {
		if strings.HasSuffix(object.Name, "/") { // It stands for an empty folder.
			continue
		}
		output, err := describe(ctx, bucket, folder, object)
		if err != nil {
			return "", err
		}
		output.Task = at.Task
		output.Attempt = at.Attempt
		page.Outputs = append(page.Outputs, output)
	}
	return found.NextPageToken, nil
}

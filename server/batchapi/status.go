package batchapi

import (
	"time"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/candor-batch/candor/internal/control/jobs"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/store"
)

const groupID = "group0"

// withStatus returns a job's spec with Google's output fields filled in.
func withStatus(view *jobs.View) *jobspec.Job {
	stored := view.Stored
	status := &batchpb.JobStatus{
		State:       batchpb.JobStatus_State(batchpb.JobStatus_State_value[string(stored.State)]),
		TaskGroups:  map[string]*batchpb.JobStatus_TaskGroupStatus{groupID: {Counts: counts(stored.Tasks), Instances: view.Instances}},
		RunDuration: durationpb.New(runDuration(stored)),
	}
	for _, e := range stored.Events {
		status.StatusEvents = append(status.StatusEvents, statusEvent(e))
	}
	job := view.Spec.Batch
	job.Uid = stored.UID
	job.Status = status
	job.CreateTime = stamp(stored.CreateTime)
	job.UpdateTime = stamp(stored.UpdateTime)
	return view.Spec
}

func statusEvent(e model.Event) *batchpb.StatusEvent {
	return &batchpb.StatusEvent{Type: e.Type, Description: e.Description, EventTime: stamp(e.Time)}
}

func runDuration(j *store.Job) time.Duration {
	switch {
	case j.StartTime.IsZero():
		return 0
	case j.EndTime.IsZero():
		return max(time.Since(j.StartTime).Truncate(time.Microsecond), 0)
	}
	return j.EndTime.Sub(j.StartTime)
}

func counts(t model.TaskCounts) map[string]int64 {
	counts := map[string]int64{}
	add := func(state model.TaskState, n int) {
		if n > 0 {
			counts[string(state)] = int64(n)
		}
	}
	add(model.TaskPending, t.Pending)
	add(model.TaskAssigned, t.Assigned)
	add(model.TaskRunning, t.Running)
	add(model.TaskSucceeded, t.Succeeded)
	add(model.TaskFailed, t.Failed)
	add(model.TaskUnexecuted, t.Unexecuted)
	return counts
}

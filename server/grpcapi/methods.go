package grpcapi

import (
	"context"
	"strconv"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"cloud.google.com/go/logging/apiv2/loggingpb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/genproto/googleapis/cloud/location"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/server/batchapi"
	"github.com/candor-batch/candor/store"
)

type paged interface {
	GetFilter() string
	GetPageSize() int32
	GetPageToken() string
}

func listOf(parts []string, r paged) batchapi.List {
	list := batchapi.List{Project: parts[0], Filter: r.GetFilter(), PageSize: int(r.GetPageSize()), PageToken: r.GetPageToken()}
	if len(parts) > 1 {
		list.Location = parts[1]
	}
	return list
}

func jobName(parts []string) model.JobName {
	return model.JobName{Project: parts[0], Location: parts[1], ID: parts[2]}
}

func message(job *jobspec.Job, err error) (*batchpb.Job, error) {
	if err != nil {
		return nil, err
	}
	batchapi.HideNotes(job.Batch)
	return job.Batch, nil
}

type batchService struct {
	*API
	batchpb.UnimplementedBatchServiceServer
}

func (s batchService) CreateJob(ctx context.Context, r *batchpb.CreateJobRequest) (*batchpb.Job, error) {
	return within(locationForm, r.GetParent(), func(parts []string) (*batchpb.Job, error) {
		name := model.JobName{Project: parts[0], Location: parts[1], ID: r.GetJobId()}
		read := func(name model.JobName) (*jobspec.Job, error) { return readJob(r.GetJob(), name) }
		return message(s.Batch.CreateJob(ctx, callerOf(ctx), name, r.GetRequestId(), read))
	})
}

// readJob turns the message into the text that the same SDK would send over REST, so that both get the same checks.
func readJob(job *batchpb.Job, name model.JobName) (*jobspec.Job, error) {
	err := protorange.Range(job.ProtoReflect(), func(at protopath.Values) error {
		if at.Index(-1).Step.Kind() == protopath.UnknownAccessStep {
			return model.InvalidArgument.Errorf("job%s has a field that this release of Candor does not know", at.Path[1:len(at.Path)-1])
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	text, err := protojson.Marshal(job)
	if err != nil {
		return nil, model.InvalidArgument.Errorf("the job cannot be read: %v", err)
	}
	return jobspec.Parse(text, name)
}

func (s batchService) GetJob(ctx context.Context, r *batchpb.GetJobRequest) (*batchpb.Job, error) {
	return within(jobForm, r.GetName(), func(parts []string) (*batchpb.Job, error) {
		return message(s.Batch.GetJob(ctx, callerOf(ctx), jobName(parts)))
	})
}

func (s batchService) ListJobs(ctx context.Context, r *batchpb.ListJobsRequest) (*batchpb.ListJobsResponse, error) {
	return within(locationForm, r.GetParent(), func(parts []string) (*batchpb.ListJobsResponse, error) {
		list := listOf(parts, r)
		list.OrderBy = r.GetOrderBy()
		found, nextPage, err := s.Batch.ListJobs(ctx, callerOf(ctx), list)
		if err != nil {
			return nil, err
		}
		page := &batchpb.ListJobsResponse{NextPageToken: nextPage}
		for _, job := range found {
			batchapi.HideNotes(job.Batch)
			page.Jobs = append(page.Jobs, job.Batch)
		}
		return page, nil
	})
}

func (s batchService) DeleteJob(ctx context.Context, r *batchpb.DeleteJobRequest) (*longrunningpb.Operation, error) {
	return within(jobForm, r.GetName(), func(parts []string) (*longrunningpb.Operation, error) {
		return s.Batch.DeleteJob(ctx, callerOf(ctx), jobName(parts), r.GetReason(), r.GetRequestId())
	})
}

func (s batchService) CancelJob(ctx context.Context, r *batchpb.CancelJobRequest) (*longrunningpb.Operation, error) {
	return within(jobForm, r.GetName(), func(parts []string) (*longrunningpb.Operation, error) {
		return s.Batch.CancelJob(ctx, callerOf(ctx), jobName(parts), r.GetRequestId())
	})
}

func (s batchService) GetTask(ctx context.Context, r *batchpb.GetTaskRequest) (*batchpb.Task, error) {
	return within(taskForm, r.GetName(), func(parts []string) (*batchpb.Task, error) {
		index, err := strconv.ParseUint(parts[4], 10, 31)
		if err != nil {
			return nil, model.InvalidArgument.Errorf("task: %q is not an index", parts[4])
		}
		return s.Batch.GetTask(ctx, jobName(parts), parts[3], int(index))
	})
}

func (s batchService) ListTasks(ctx context.Context, r *batchpb.ListTasksRequest) (*batchpb.ListTasksResponse, error) {
	return within(groupForm, r.GetParent(), func(parts []string) (*batchpb.ListTasksResponse, error) {
		return s.Batch.ListTasks(ctx, jobName(parts), parts[3], listOf(parts, r))
	})
}

type operations struct {
	*API
	longrunningpb.UnimplementedOperationsServer
}

func operationName(parts []string) store.OperationName { return store.OperationName(jobName(parts)) }

func (s operations) GetOperation(ctx context.Context, r *longrunningpb.GetOperationRequest) (*longrunningpb.Operation, error) {
	return within(operationForm, r.GetName(), func(parts []string) (*longrunningpb.Operation, error) {
		return s.Batch.GetOperation(ctx, operationName(parts))
	})
}

func (s operations) ListOperations(ctx context.Context, r *longrunningpb.ListOperationsRequest) (*longrunningpb.ListOperationsResponse, error) {
	return within(locationForm, r.GetName(), func(parts []string) (*longrunningpb.ListOperationsResponse, error) {
		return s.Batch.ListOperations(ctx, callerOf(ctx), listOf(parts, r))
	})
}

func (s operations) DeleteOperation(ctx context.Context, r *longrunningpb.DeleteOperationRequest) (*emptypb.Empty, error) {
	return within(operationForm, r.GetName(), func(parts []string) (*emptypb.Empty, error) {
		return &emptypb.Empty{}, s.Batch.DeleteOperation(ctx, operationName(parts))
	})
}

func (s operations) CancelOperation(ctx context.Context, r *longrunningpb.CancelOperationRequest) (*emptypb.Empty, error) {
	return within(operationForm, r.GetName(), func(parts []string) (*emptypb.Empty, error) {
		return &emptypb.Empty{}, s.Batch.CancelOperation(ctx, operationName(parts))
	})
}

type locations struct {
	*API
	location.UnimplementedLocationsServer
}

func (s locations) GetLocation(_ context.Context, r *location.GetLocationRequest) (*location.Location, error) {
	return within(locationForm, r.GetName(), func(parts []string) (*location.Location, error) { return s.Batch.GetLocation(parts[0], parts[1]) })
}

func (s locations) ListLocations(ctx context.Context, r *location.ListLocationsRequest) (*location.ListLocationsResponse, error) {
	return within(projectForm, r.GetName(), func(parts []string) (*location.ListLocationsResponse, error) {
		return s.Batch.ListLocations(ctx, listOf(parts, r))
	})
}

type logs struct {
	*API
	loggingpb.UnimplementedLoggingServiceV2Server
}

func (s logs) ListLogEntries(ctx context.Context, r *loggingpb.ListLogEntriesRequest) (*loggingpb.ListLogEntriesResponse, error) {
	return s.Logs.List(ctx, callerOf(ctx), r)
}

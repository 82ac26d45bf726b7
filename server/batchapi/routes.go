package batchapi

import (
	"cloud.google.com/go/batch/apiv1/batchpb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/server/rest"
)

// Routes declares the methods, for REST and for gRPC.
func (s *Service) Routes() []rest.Route {
	return []rest.Route{
		{
			// A submission is not audited, because the job itself records its owner.
			Operation: "createJob", RPC: batchpb.BatchService_CreateJob_FullMethodName,
			Rule: trust.Submit, ServedBy: rest.AnyServer, Unaudited: true, Handler: s.createJob,
		},
		{
			Operation: "listJobs", RPC: batchpb.BatchService_ListJobs_FullMethodName,
			Rule: trust.Read, ServedBy: rest.AnyServer, Handler: s.listJobs,
		},
		{
			Operation: "getJob", RPC: batchpb.BatchService_GetJob_FullMethodName,
			Rule: trust.Read, ServedBy: rest.AnyServer, Handler: s.getJob,
		},
		{
			// The engine audits a deletion or a cancel itself, whoever asks for it.
			Operation: "deleteJob", RPC: batchpb.BatchService_DeleteJob_FullMethodName,
			Rule: trust.Submit, ServedBy: rest.Leader, Unaudited: true, Handler: s.deleteJob,
		},
		{
			Operation: "cancelJob", RPC: batchpb.BatchService_CancelJob_FullMethodName,
			Rule: trust.Submit, ServedBy: rest.Leader, Unaudited: true, Handler: s.cancelJob,
		},
		{
			Operation: "listTasks", RPC: batchpb.BatchService_ListTasks_FullMethodName,
			Rule: trust.Read, ServedBy: rest.AnyServer, Handler: s.listTasks,
		},
		{
			Operation: "getTask", RPC: batchpb.BatchService_GetTask_FullMethodName,
			Rule: trust.Read, ServedBy: rest.AnyServer, Handler: s.getTask,
		},
		{
			Operation: "listOperations", RPC: longrunningpb.Operations_ListOperations_FullMethodName,
			Rule: trust.Read, ServedBy: rest.AnyServer, Handler: s.listOperations,
		},
		{
			Operation: "getOperation", RPC: longrunningpb.Operations_GetOperation_FullMethodName,
			Rule: trust.Read, ServedBy: rest.AnyServer, Handler: s.getOperation,
		},
		{
			Operation: "deleteOperation", RPC: longrunningpb.Operations_DeleteOperation_FullMethodName,
			Rule: trust.Submit, ServedBy: rest.AnyServer, Handler: s.deleteOperation,
		},
		{
			Operation: "cancelOperation", RPC: longrunningpb.Operations_CancelOperation_FullMethodName,
			Rule: trust.Submit, ServedBy: rest.AnyServer, Handler: s.cancelOperation,
		},
		{
			Operation: "listLocations", RPC: "/google.cloud.location.Locations/ListLocations",
			Rule: trust.Read, ServedBy: rest.AnyServer, Handler: s.listLocations,
		},
		{
			Operation: "getLocation", RPC: "/google.cloud.location.Locations/GetLocation",
			Rule: trust.Read, ServedBy: rest.AnyServer, Handler: s.getLocation,
		},
	}
}

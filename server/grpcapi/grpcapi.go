// Package grpcapi serves Google's methods over gRPC, through the same services as
// REST. It is internal to Candor.
package grpcapi

import (
	"context"
	"log/slog"
	"net/http"
	"path"
	"strings"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"cloud.google.com/go/logging/apiv2/loggingpb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/genproto/googleapis/cloud/location"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/server/auth"
	"github.com/candor-batch/candor/server/batchapi"
	"github.com/candor-batch/candor/server/logapi"
	"github.com/candor-batch/candor/server/rest"
)

// API is what the methods work with.
type API struct {
	Batch *batchapi.Service
	Logs  *logapi.Service
	Guard *auth.Guard
	// Router has the declarations, from which each method takes its rule, load class and auditing.
	Router *rest.Router
	Ready  func(context.Context) error
	Logger *slog.Logger
}

// Beside returns a handler that takes gRPC calls, and passes all else on.
func (a *API) Beside(other http.Handler) http.Handler {
	// Twice a job's limit, so that one just past it gets the same answer as over REST.
	server := grpc.NewServer(grpc.UnaryInterceptor(a.unary), grpc.StreamInterceptor(a.stream), grpc.MaxRecvMsgSize(2*jobspec.MaxBytes))
	batchpb.RegisterBatchServiceServer(server, batchService{API: a})
	longrunningpb.RegisterOperationsServer(server, operations{API: a})
	location.RegisterLocationsServer(server, locations{API: a})
	loggingpb.RegisterLoggingServiceV2Server(server, logs{API: a})
	grpc_health_v1.RegisterHealthServer(server, health{API: a})
	reflection.Register(server)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor == 2 && strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc") {
			server.ServeHTTP(w, r)
		} else {
			other.ServeHTTP(w, r)
		}
	})
}

type callerKey struct{}

func callerOf(ctx context.Context) trust.Caller { return ctx.Value(callerKey{}).(trust.Caller) }

func (a *API) authorize(ctx context.Context, rule trust.Rule, project string) (trust.Caller, error) {
	header := http.Header{"Authorization": metadata.ValueFromIncomingContext(ctx, "authorization")}
	return a.Guard.Authorize(ctx, auth.Bearer(header), rule, project)
}

func (a *API) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	answer, err := a.serve(ctx, info.FullMethod, request, handle)
	return answer, a.status(err, info.FullMethod)
}

// serve takes a call through the same steps as a REST request for its route.
func (a *API) serve(ctx context.Context, method string, request any, handle grpc.UnaryHandler) (any, error) {
	resource := resourceOf(request)
	route := a.Router.RouteOfRPC(method)
	if route == nil {
		// A method that no route declares has no rule, so its handler is never called.
		if _, err := a.authorize(ctx, trust.Read, projectOf(resource)); err != nil {
			return nil, err
		}
		return nil, model.Unimplemented.Errorf("method %s not implemented", path.Base(method))
	}
	limiter := a.Router.Limiter(route)
	if err := limiter.Acquire(); err != nil {
		return nil, err
	}
	defer limiter.Release()

	caller, err := a.authorize(ctx, route.Rule, projectOf(resource))
	if err != nil {
		return nil, err
	}
	answer, err := handle(context.WithValue(ctx, callerKey{}, caller), request)
	if err != nil {
		return nil, err
	}
	a.Router.Audit(ctx, route, caller, resource, "")
	return answer, nil
}

// stream guards the streaming methods. Reflection is the only one that is implemented.
func (a *API) stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	if _, err := a.authorize(stream.Context(), trust.Read, ""); err != nil {
		return a.status(err, info.FullMethod)
	}
	return handle(server, stream)
}

// status turns an error into gRPC's form. It leaves nil as it is.
func (a *API) status(err error, method string) error {
	if _, isStatus := status.FromError(err); isStatus {
		return err
	}
	e := rest.Public(err, a.Logger.With("method", method))
	return status.Error(codes.Code(code.Code_value[string(e.Kind)]), e.Message)
}

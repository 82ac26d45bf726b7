// Package grpcapi serves Google's methods over gRPC, through the same services as
// REST. It is internal to Candor.
package grpcapi

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"path"
	"regexp"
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

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/server/auth"
	"github.com/candor-batch/candor/server/batchapi"
	"github.com/candor-batch/candor/server/logapi"
	"github.com/candor-batch/candor/server/rest"
)

// API is what the methods work with.
type API struct {
	Batch  *batchapi.Service
	Logs   *logapi.Service
	Guard  *auth.Guard
	Room   rest.Room
	Ready  func(context.Context) error
	Logger *slog.Logger
}

// Beside returns a handler that takes gRPC calls, and passes all else on.
func (a *API) Beside(other http.Handler) http.Handler {
	// Twice a job's limit, so that one just past it gets the same answer as over REST.
	server := grpc.NewServer(grpc.UnaryInterceptor(a.unary), grpc.StreamInterceptor(a.stream), grpc.MaxRecvMsgSize(2*jobspec.MaxBytes))
	batchpb.RegisterBatchServiceServer(server, jobs{API: a})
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

// rules has the methods that do not take the rule auth.Read.
var rules = map[string]auth.Rule{
	"CreateJob": auth.Submit, "DeleteJob": auth.Submit, "CancelJob": auth.Submit, "DeleteOperation": auth.Submit, "CancelOperation": auth.Submit,
	"Check": auth.Anyone, // of health
}

type callerKey struct{}

func callerOf(ctx context.Context) auth.Caller { return ctx.Value(callerKey{}).(auth.Caller) }

func (a *API) authorize(ctx context.Context, rule auth.Rule, project string) (auth.Caller, error) {
	header := http.Header{"Authorization": metadata.ValueFromIncomingContext(ctx, "authorization")}
	return a.Guard.Authorize(ctx, auth.Bearer(header), rule, project)
}

func (a *API) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (answer any, err error) {
	method, name := path.Base(info.FullMethod), resourceOf(request)
	rule := cmp.Or(rules[method], auth.Read)
	if rule != auth.Anyone { // the probe must get through an overload
		if err := a.Room.Enter(); err != nil {
			return nil, a.status(err, info.FullMethod)
		}
		defer a.Room.Leave()
	}
	caller, err := a.authorize(ctx, rule, projectOf(name))
	if err == nil {
		answer, err = handle(context.WithValue(ctx, callerKey{}, caller), request)
	}
	if err == nil && rule == auth.Submit {
		a.Guard.Audit(ctx, caller, strings.ToLower(method[:1])+method[1:], name, "")
	}
	return answer, a.status(err, info.FullMethod)
}

func (a *API) stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	if _, err := a.authorize(stream.Context(), auth.Read, ""); err != nil {
		return a.status(err, info.FullMethod)
	}
	return handle(server, stream)
}

func (a *API) status(err error, method string) error {
	if _, isStatus := status.FromError(err); isStatus {
		return err
	}
	e := rest.Public(err, a.Logger.With("method", method))
	return status.Error(codes.Code(code.Code_value[string(e.Kind)]), e.Message)
}

// resourceOf is the name that a request is about.
func resourceOf(request any) string {
	switch r := request.(type) {
	case interface{ GetName() string }:
		return r.GetName()
	case interface{ GetParent() string }:
		return r.GetParent()
	}
	return ""
}

func projectOf(name string) string {
	parts := strings.Split(name+"/", "/")
	return parts[1]
}

// form is the shape of a kind of name, with a word in capitals for each part that varies.
type form struct {
	words   string
	pattern *regexp.Regexp
}

func newForm(words string) form {
	return form{words, regexp.MustCompile("^" + regexp.MustCompile(`\b[A-Z]+\b`).ReplaceAllString(words, "([^/]+)") + "$")}
}

var (
	projectForm   = newForm("projects/PROJECT")
	locationForm  = newForm("projects/PROJECT/locations/LOCATION")
	jobForm       = newForm(locationForm.words + "/jobs/ID")
	groupForm     = newForm(jobForm.words + "/taskGroups/GROUP")
	taskForm      = newForm(groupForm.words + "/tasks/INDEX")
	operationForm = newForm(locationForm.words + "/operations/ID")
)

// within calls a method with the parts of a name that has this form.
func within[T any](f form, name string, call func(parts []string) (T, error)) (answer T, err error) {
	parts := f.pattern.FindStringSubmatch(name)
	if parts == nil {
		return answer, model.InvalidArgument.Errorf("the name %q must have the form %s", name, f.words)
	}
	return call(parts[1:])
}

type health struct {
	*API
	grpc_health_v1.UnimplementedHealthServer
}

func (h health) Check(ctx context.Context, _ *grpc_health_v1.HealthCheckRequest) (*grpc_health_v1.HealthCheckResponse, error) {
	state := grpc_health_v1.HealthCheckResponse_SERVING
	if h.Ready(ctx) != nil {
		state = grpc_health_v1.HealthCheckResponse_NOT_SERVING
	}
	return &grpc_health_v1.HealthCheckResponse{Status: state}, nil
}

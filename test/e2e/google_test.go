package e2e

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"iter"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	batch "cloud.google.com/go/batch/apiv1"
	"cloud.google.com/go/batch/apiv1/batchpb"
	logging "cloud.google.com/go/logging/apiv2"
	"cloud.google.com/go/logging/apiv2/loggingpb"
	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/googleapis/gax-go/v2/apierror"
	"google.golang.org/api/option"
	"google.golang.org/genproto/googleapis/cloud/location"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

func dial(t *testing.T, s *rig.Server, transport credentials.TransportCredentials) *grpc.ClientConn {
	conn := rig.Must(grpc.NewClient(s.Direct[strings.Index(s.Direct, "//")+2:], grpc.WithTransportCredentials(transport), grpc.WithNoProxy()))
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func withToken(t *testing.T, token string) context.Context {
	return metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token)
}

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

func ids[T interface{ GetName() string }](items iter.Seq2[T, error]) (all []string) {
	for item, err := range items {
		all = append(all, path.Base(rig.Must(item, err).GetName()))
	}
	return all
}

func TestGooglesGoSDK(t *testing.T) {
	t.Parallel()
	plain := rig.Start(t)
	flags, authority := certificate(t)
	secure := rig.Start(t, flags...)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(rig.Must(os.ReadFile(authority)))
	overGRPC := func(s *rig.Server, transport credentials.TransportCredentials, locationID string) string {
		ctx := withToken(t, s.Token)
		conn := option.WithGRPCConn(dial(t, s, transport))
		return useSDK(t, ctx, rig.Must(batch.NewClient(ctx, conn)), rig.Must(logging.NewClient(ctx, conn)), locationID)
	}
	options := []option.ClientOption{option.WithEndpoint(plain.URL), option.WithHTTPClient(&http.Client{Transport: bearer(plain.Token)})}
	refusal := useSDK(t, t.Context(), rig.Must(batch.NewRESTClient(t.Context(), options...)), rig.Must(logging.NewRESTClient(t.Context(), options...)), "rest")
	contains(t, refusal, "priority")
	equal(t, "the refusal over gRPC", overGRPC(plain, insecure.NewCredentials(), "grpc"), refusal)
	overGRPC(secure, credentials.NewTLS(&tls.Config{RootCAs: roots}), "tls")

	audit := strings.Join(strings.Fields(plain.Do("audit")), " ")
	contains(t, audit, "deleteJob projects/default/locations/rest/jobs/long", "deleteJob projects/default/locations/grpc/jobs/long")
	lacks(t, audit, "createJob", "getJob", "listLogEntries")
}

// useSDK calls every method, and returns the message of a refusal.
func useSDK(t *testing.T, ctx context.Context, c *batch.Client, logs *logging.Client, locationID string) string {
	parent := "projects/default/locations/" + locationID
	create := func(id, script string, settings ...string) (*batchpb.Job, error) {
		job := &batchpb.Job{}
		if err := protojson.Unmarshal([]byte(rig.Job(script, settings...)), job); err != nil {
			t.Fatal(err)
		}
		return c.CreateJob(ctx, &batchpb.CreateJobRequest{Parent: parent, JobId: id, Job: job})
	}
	state := func(name string) batchpb.JobStatus_State {
		return rig.Must(c.GetJob(ctx, &batchpb.GetJobRequest{Name: name})).GetStatus().GetState()
	}
	done := rig.Must(create("done", "echo hello", "taskCount: 3"))
	long := rig.Must(create("long", "sleep 600"))
	rig.Eventually(t, "the job succeeds", func() bool { return state(done.GetName()) == batchpb.JobStatus_SUCCEEDED })
	group := done.GetTaskGroups()[0].GetName()
	equal(t, "jobs", ids(c.ListJobs(ctx, &batchpb.ListJobsRequest{Parent: parent, PageSize: 1, OrderBy: "name"}).All()), []string{"done", "long"})
	equal(t, "tasks", ids(c.ListTasks(ctx, &batchpb.ListTasksRequest{Parent: group, PageSize: 2}).All()), []string{"0", "1", "2"})
	equal(t, "a task", rig.Must(c.GetTask(ctx, &batchpb.GetTaskRequest{Name: group + "/tasks/1"})).GetStatus().GetState(), batchpb.TaskStatus_SUCCEEDED)
	var lines []string
	for entry, err := range logs.ListLogEntries(ctx, &loggingpb.ListLogEntriesRequest{
		ResourceNames: []string{"projects/default"}, PageSize: 2, Filter: `logName="projects/default/logs/batch_task_logs" AND labels.job_uid=` + done.GetUid(),
	}).All() {
		lines = append(lines, rig.Must(entry, err).GetTextPayload())
	}
	equal(t, "logs", lines, []string{"hello", "hello", "hello"})

	rig.Must(rig.Must(c.CancelJob(ctx, &batchpb.CancelJobRequest{Name: long.GetName()})).Wait(ctx))
	equal(t, "the state", state(long.GetName()), batchpb.JobStatus_CANCELLED)
	deletion := rig.Must(c.DeleteJob(ctx, &batchpb.DeleteJobRequest{Name: long.GetName()}))
	equal(t, "waiting for the deletion", deletion.Wait(ctx), nil)
	equal(t, "operations", len(ids(c.ListOperations(ctx, &longrunningpb.ListOperationsRequest{Name: parent, PageSize: 1}).All())), 2)
	equal(t, "done", rig.Must(c.GetOperation(ctx, &longrunningpb.GetOperationRequest{Name: deletion.Name()})).GetDone(), true)
	equal(t, "cancelling it", c.CancelOperation(ctx, &longrunningpb.CancelOperationRequest{Name: deletion.Name()}), nil)
	equal(t, "deleting it", c.DeleteOperation(ctx, &longrunningpb.DeleteOperationRequest{Name: deletion.Name()}), nil)
	equal(t, "the location", rig.Must(c.GetLocation(ctx, &location.GetLocationRequest{Name: parent})).GetLocationId(), locationID)
	contains(t, fmt.Sprint(ids(c.ListLocations(ctx, &location.ListLocationsRequest{Name: "projects/default", PageSize: 1}).All())), locationID)

	_, err := create("bad", "true", "priority: 100")
	refusal, _ := apierror.FromError(err)
	equal(t, "the code", refusal.GRPCStatus().Code(), codes.InvalidArgument)
	_, message, _ := strings.Cut(refusal.GRPCStatus().Message(), "priority")
	return "priority" + strings.TrimPrefix(message, " (line 1)")
}

// rolesThatMayInvoke is the policy for gRPC: viewers read, and submitters change.
func rolesThatMayInvoke(method protoreflect.MethodDescriptor) []string {
	name := string(method.Name())
	switch {
	case method.FullName() == "grpc.health.v1.Health.Check":
		return append([]string{"stranger"}, everybody...)
	case strings.HasPrefix(name, "Get") || strings.HasPrefix(name, "List"):
		return viewersAndUp
	}
	return submittersAndUp
}

// minimalRequest is a request that names the project "default" and nothing else.
func minimalRequest(method protoreflect.MethodDescriptor) *dynamicpb.Message {
	request := dynamicpb.NewMessage(method.Input())
	project := protoreflect.ValueOf("projects/default")
	for _, name := range []protoreflect.Name{"name", "parent", "resource_names"} {
		field := method.Input().Fields().ByName(name)
		switch {
		case field == nil:
		case field.IsList():
			request.Mutable(field).List().Append(project)
		default:
			request.Set(field, project)
		}
	}
	return request
}

func TestEveryRPCHoldsEveryRoleToItsRule(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	conn := dial(t, s, insecure.NewCredentials())
	equal(t, "health", rig.Must(grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})).GetStatus().String(), "SERVING")
	listServices := func(token string) (*reflection.ServerReflectionResponse, error) {
		stream := rig.Must(reflection.NewServerReflectionClient(conn).ServerReflectionInfo(withToken(t, token)))
		_ = stream.Send(&reflection.ServerReflectionRequest{MessageRequest: &reflection.ServerReflectionRequest_ListServices{}}) // Recv has the error
		return stream.Recv()
	}
	_, err := listServices("")
	equal(t, "a stream without a token", status.Code(err), codes.Unauthenticated)

	tokens := tokensOfAllRoles(s.Client)
	tokens["stranger"] = s.NewToken("eve", "admin", "other")
	for _, service := range rig.Must(listServices(s.Token)).GetListServicesResponse().GetService() {
		if strings.HasPrefix(service.GetName(), "grpc.reflection.") {
			continue // tried above
		}
		descriptor := rig.Must(protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service.GetName())))
		methods := descriptor.(protoreflect.ServiceDescriptor).Methods()
		for i := range methods.Len() {
			m := methods.Get(i)
			if m.IsStreamingServer() {
				continue // one rule holds for all streams
			}
			invoke := func(token string) codes.Code {
				return status.Code(conn.Invoke(withToken(t, token), "/"+service.GetName()+"/"+string(m.Name()), minimalRequest(m), dynamicpb.NewMessage(m.Output())))
			}
			// TestGooglesGoSDK shows that the methods which should be implemented are.
			isImplemented := invoke(s.Token) != codes.Unimplemented
			for role, token := range tokens {
				code := invoke(token)
				admitted := code != codes.Unauthenticated && code != codes.PermissionDenied && code != codes.Unimplemented
				want := isImplemented && slices.Contains(rolesThatMayInvoke(m), role)
				if admitted != want {
					t.Errorf("%s with the token of %s: %s", m.FullName(), role, code)
				}
			}
		}
	}
}

func TestLogsAreFoundInGooglesFilterLanguage(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	s.Submit("logs", rig.Job(`printf 'one half'; sleep 1.2; echo ' and the other'; sleep 0.1; echo 'Disk 7 is full' >&2; sleep 0.1; echo '{"severity": "warning", "loss": 0.5}'`, "labels: {team: ml}"))
	s.Submit("long", rig.Job("seq 100000"))
	uid := s.Await("logs", model.JobSucceeded).UID
	search := func(filter, order string, size int) (found []string) {
		for token := ""; ; {
			page := rig.Ask[struct {
				Entries       []struct{ TextPayload, Severity string }
				NextPageToken string
			}](s.Client, http.MethodPost, "/v2/entries:list", fmt.Sprintf(`{"resourceNames": ["projects/default"], "filter": %q, "orderBy": %q, "pageSize": %d, "pageToken": %q}`, filter, order, size, token))
			for _, e := range page.Entries {
				found = append(found, cmp.Or(e.TextPayload, e.Severity))
			}
			token = page.NextPageToken
			if token == "" {
				return found
			}
		}
	}
	for filter, want := range map[string]string{
		`log_id("batch_task_logs") labels.team=ml`:                                            "one half and the other|Disk 7 is full|WARNING",
		`labels.task_id="` + uid + `-group0-0" severity>=WARNING`:                             "Disk 7 is full|WARNING",
		`labels.job_uid=` + uid + ` AND textPayload=~"^Disk \d" OR textPayload:"OTHER"`:       "one half and the other|Disk 7 is full",
		`resource.type="batch.googleapis.com/Job" labels.team=ml severity=(ERROR OR DEBUG)`:   "Disk 7 is full",
		`labels.job_uid=` + uid + ` jsonPayload.loss<1`:                                       "WARNING",
		`labels.job_uid=` + uid + ` "exited with" -logName:task_logs timestamp>="2020-01-01"`: "Task task/" + uid + "-group0-0/0/0 runnable 0 exited with status 0",
		`timestamp<"2020-01-01T00:00:00Z"`:                                                    "",
	} {
		equal(t, filter, strings.Join(search(filter, "", 2), "|"), want)
	}
	last := search(`log_id("batch_task_logs") textPayload=~"^\d*000$" labels.job_uid=`+s.Await("long", model.JobSucceeded).UID, "timestamp desc", 7)
	equal(t, "lines across chunks and pages", []any{len(last), last[0], last[99]}, []any{100, "100000", "1000"})
	for filter, said := range map[string]string{"httpRequest.status=500": "httpRequest.status", "sample(insertId, 0.5)": "sample", `textPayload=~"("`: "regexp"} {
		refused(t, s.Client, http.MethodPost, "/v2/entries:list", fmt.Sprintf(`{"resourceNames": ["projects/default"], "filter": %q}`, filter), http.StatusBadRequest, said)
	}
}

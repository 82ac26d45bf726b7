package e2e

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	batch "cloud.google.com/go/batch/apiv1"
	"cloud.google.com/go/batch/apiv1/batchpb"
	logging "cloud.google.com/go/logging/apiv2"
	"cloud.google.com/go/logging/apiv2/loggingpb"
	"google.golang.org/api/option"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// workflowEngine reads jobs over gRPC, as Cromwell, Nextflow and dsub do.
type workflowEngine struct {
	*batch.Client
	logs            *logging.Client
	ctx             context.Context
	project, parent string
}

func newWorkflowEngine(t *testing.T, s *rig.Server, user rig.Client) workflowEngine {
	ctx := withToken(t, user.Token)
	conn := option.WithGRPCConn(dial(t, s, insecure.NewCredentials()))
	return workflowEngine{
		Client: rig.Must(batch.NewClient(ctx, conn)), logs: rig.Must(logging.NewClient(ctx, conn)),
		ctx: ctx, project: user.Project, parent: strings.TrimPrefix(user.Parent(), "/v1/"),
	}
}

func (e workflowEngine) job(id string) *batchpb.Job {
	return rig.Must(e.GetJob(e.ctx, &batchpb.GetJobRequest{Name: e.parent + "/jobs/" + id}))
}

var newJobState = regexp.MustCompile(`^Job state is set from \w+ to (\w+)`)

// steps names a job's events as dsub does: by the new state, or else by the whole description.
func (e workflowEngine) steps(id string) (names []string) {
	for _, event := range e.job(id).GetStatus().GetStatusEvents() {
		name := event.GetDescription()
		if found := newJobState.FindStringSubmatch(name); found != nil {
			name = found[1]
		}
		names = append(names, name)
	}
	return names
}

// exitCode takes a task's first event with the greatest whole second, as Nextflow does.
func (e workflowEngine) exitCode(id string) int32 {
	task := rig.Must(e.GetTask(e.ctx, &batchpb.GetTaskRequest{Name: e.parent + "/jobs/" + id + "/taskGroups/group0/tasks/0"}))
	var newest *batchpb.StatusEvent
	for _, event := range task.GetStatus().GetStatusEvents() {
		if event.GetEventTime().GetSeconds() > newest.GetEventTime().GetSeconds() {
			newest = event
		}
	}
	return newest.GetTaskExecution().GetExitCode()
}

// joinedLog puts the entries that match a filter together with nothing between them.
func (e workflowEngine) joinedLog(filter string) string {
	var text strings.Builder
	request := &loggingpb.ListLogEntriesRequest{ResourceNames: []string{"projects/" + e.project}, Filter: filter}
	for entry, err := range e.logs.ListLogEntries(e.ctx, request).All() {
		text.WriteString(rig.Must(entry, err).GetTextPayload())
	}
	return text.String()
}

// output reads a task's log with Nextflow's filter.
func (e workflowEngine) output(id string) string {
	const filter = `resource.type=generic_task OR resource.type="batch.googleapis.com/Job" AND logName="projects/%s/logs/batch_task_logs"` +
		` AND labels.job_uid=%s AND labels.task_id=%[2]s-group0-0`
	return e.joinedLog(fmt.Sprintf(filter, e.project, e.job(id).GetUid()))
}

// find lists a user's jobs of the last hour that are in some states, with dsub's filter.
func (e workflowEngine) find(user string, states ...string) []string {
	since := time.Now().Add(-time.Hour).Format("2006-01-02T15:04:05.000000-07:00")
	filter := fmt.Sprintf(`(status.state="%s") AND (labels."user-id" = %q) AND (createTime >= %q)`, strings.Join(states, `" OR status.state="`), user, since)
	return ids(e.ListJobs(e.ctx, &batchpb.ListJobsRequest{Parent: e.parent, Filter: filter}).All())
}

func TestEnginesGetATasksOwnOutputAndResult(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	engine := newWorkflowEngine(t, s, s.Client)
	const script = `echo "try $BATCH_TASK_RETRY_ATTEMPT"; echo '{"a": 1}'; exit $((10 + BATCH_TASK_RETRY_ATTEMPT))`
	s.Submit("flaky", rig.Job("", "maxRetryCount: 1", "allocationPolicy: {tags: [web]}", "labels: {user-id: ada}",
		runnables(rig.Script("exec sleep 600", "timeout: 0.05s", "ignoreExitStatus: true"), rig.Script(script))))
	s.Await("flaky", model.JobFailed)

	const own, notice = "try 0\n{\"a\": 1}\ntry 1\n{\"a\": 1}\n", "candor: "
	equal(t, "the exit code", engine.exitCode("flaky"), 11)
	equal(t, "the output", engine.output("flaky"), own)
	equal(t, "the output for an earlier Nextflow", engine.joinedLog(
		`resource.type=generic_task OR resource.type="batch.googleapis.com/Job" AND log_id("batch_task_logs") AND labels.job_uid=`+engine.job("flaky").GetUid()), own)
	contains(t, engine.joinedLog(`log_id("batch_agent_logs") severity=WARNING`), notice)
	contains(t, s.Do("logs", "flaky"), notice)

	equal(t, "the steps", engine.steps("flaky"), []string{"SCHEDULED", "RUNNING", "FAILED"})
	overREST := engine
	overREST.Client = rig.Must(batch.NewRESTClient(t.Context(), option.WithEndpoint(s.URL), option.WithHTTPClient(&http.Client{Transport: bearer(s.Token)})))
	equal(t, "the steps over REST", overREST.steps("flaky"), engine.steps("flaky"))
	equal(t, "the exit code over REST", overREST.exitCode("flaky"), 11)
	contains(t, s.Do("describe", "flaky"), "not applied on own nodes: allocationPolicy.tags")
	equal(t, "failed jobs", engine.find("ada", "FAILED"), []string{"flaky"})
	equal(t, "running jobs", len(engine.find("ada", "RUNNING", "QUEUED", "SCHEDULED")), 0)
}

func TestARunnablesLabelsAreAnyText(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	engine := newWorkflowEngine(t, s, s.Client)
	s.Submit("in-key", rig.Job("", runnables(rig.Script("true", `labels: {"A=b": c}`))))
	s.Submit("in-value", rig.Job("", runnables(rig.Script("true", `labels: {A: "b=c"}`))))
	for filter, want := range map[string]string{
		`runnables.labels."A=b"=c`: "in-key", `runnables.labels.A="b=c"`: "in-value", `runnables.labels.A:*`: "in-value",
	} {
		found := ids(engine.ListJobs(engine.ctx, &batchpb.ListJobsRequest{Parent: engine.parent, Filter: filter}).All())
		equal(t, filter, found, []string{want})
	}
}

func TestAJobSizedByItsMachineTypeTakesTheWholeNode(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	f := rig.NewFolder(t)
	engine := newWorkflowEngine(t, s, s.Client)
	file := rig.Job(f.Gate("go"), "computeResource: {}", "taskCountPerNode: 1", "allocationPolicy: {instances: [{policy: {machineType: custom-16-65536}}]}")
	const resized = "Each task reserves 4 CPUs and 8000 MiB of memory, because the largest node that the job can use has less than " +
		"its share of the machine type custom-16-65536 (16 CPUs and 65536 MiB of memory)."
	s.AwaitNode("local", model.NodeReady)
	check := s.Try(file, "check", "-")
	exits(t, check, 0)
	contains(t, strings.Join(strings.Fields(check.Stdout), " "), resized)

	s.Submit("first", file)
	s.Await("first", model.JobRunning)
	s.Submit("second", file)
	why := s.AwaitBlockers("second", model.InsufficientResources)
	contains(t, fmt.Sprint(why.Blockers), "4 CPUs (sized from custom-16-65536)")
	rig.Eventually(t, "an engine sees why it waits", func() bool { return strings.Contains(fmt.Sprint(engine.steps("second")), "Job is waiting") })
	f.Open("go")
	s.Await("second", model.JobSucceeded)

	equal(t, "the steps after the first", engine.steps("second")[1:], []string{resized, "SCHEDULED", "RUNNING", "SUCCEEDED"})
	size := engine.job("second").GetTaskGroups()[0].GetTaskSpec().GetComputeResource()
	equal(t, "the size", []int64{size.GetCpuMilli(), size.GetMemoryMib()}, []int64{4000, 8000})
}

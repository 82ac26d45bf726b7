package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

type resource struct {
	Name, UID string
	Done      bool
	Status    struct{ State string }
}

type page struct {
	Jobs, Tasks, Operations, Locations []resource
	NextPageToken                      string
}

// listAll follows a list through its pages, and returns the last part of each name. It calls
// between before each further page.
func listAll(c rig.Client, list string, between func()) (ids []string) {
	token := ""
	for {
		p := rig.Get[page](c, list+"&pageToken="+token)
		for _, r := range slices.Concat(p.Jobs, p.Tasks, p.Operations, p.Locations) {
			ids = append(ids, path.Base(r.Name))
		}
		token = p.NextPageToken
		if token == "" {
			return ids
		}
		between()
	}
}

var held = rig.Job("true", "candor: {hold: true}")

func TestJobsAreListedFilteredAndPaged(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	s.Submit("c", rig.Job("exit 1", "labels: {team: ml, my-key: b}", "priority: 7"))
	s.Submit("a", rig.Job("true", "labels: {team: web}", "allocationPolicy: {labels: {cost: x}}"))
	s.Submit("b", held)
	elsewhere := s.Client
	elsewhere.Location = "mars"
	elsewhere.Submit("d", held)
	s.Await("c", model.JobFailed)
	s.Await("a", model.JobSucceeded)

	for query, want := range map[string]string{
		"": "b a c", "orderBy=name": "a b c", "order_by=name+desc": "c b a", "orderBy=create_time": "c a b",
		"filter=" + url.QueryEscape(`status.state="FAILED"`):                             "c",
		"filter=" + url.QueryEscape(`labels."my-key" = "b" AND priority > 5`):            "c",
		"filter=" + url.QueryEscape(`NOT labels.team:*`):                                 "b",
		"filter=" + url.QueryEscape(`labels.team!=ml`):                                   "b a",
		"filter=" + url.QueryEscape(`labels.team=ml OR labels.team=web state=SUCCEEDED`): "a",
		"filter=" + url.QueryEscape(`allocationPolicy.labels.cost=x`):                    "a",
		"filter=" + url.QueryEscape(`createTime < "2020-01-02T03:04:05+00:00"`):          "",
		"filter=" + url.QueryEscape(`labels.team="x' OR '1'='1"`):                        "",
	} {
		equal(t, query, strings.Join(listAll(s.Client, s.Parent()+"/jobs?pageSize=2&"+query, func() {}), " "), want)
	}
	equal(t, "all locations", listAll(s.Client, "/v1/projects/default/locations/-/jobs?pageSize=3", func() {}), []string{"d", "b", "a", "c"})
	equal(t, "locations", listAll(s.Client, "/v1/projects/default/locations?pageSize=1", func() {}), []string{"local", "mars"})

	newer := 0
	equal(t, "pages while jobs arrive", listAll(s.Client, s.Parent()+"/jobs?pageSize=1", func() {
		newer++
		s.Submit(fmt.Sprint("new-", newer), held)
	}), []string{"b", "a", "c"})

	for query, said := range map[string]string{
		"filter=colour%3Dred": "colour", "filter=%28state%3DFAILED": "filter", "orderBy=size": "size", "pageToken=x": "pageToken",
		"pageSize=-1": "pageSize", "limit=5": "limit", "filter=" + strings.Repeat("%28", 100): "nest",
	} {
		refused(t, s.Client, http.MethodGet, s.Parent()+"/jobs?"+query, "", http.StatusBadRequest, "INVALID_ARGUMENT", said)
	}
}

func TestCreatingFollowsGooglesRules(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	jobs := s.Parent() + "/jobs"

	request := jobs + "?requestId=" + uuid.NewString()
	var repeats sync.WaitGroup
	made := make([]resource, 8)
	for i := range made {
		repeats.Go(func() { made[i] = rig.Ask[resource](s.Client, http.MethodPost, request, held) })
	}
	repeats.Wait()
	equal(t, "the jobs of one request id", listAll(s.Client, jobs+"?pageSize=9", func() {}), []string{path.Base(made[0].Name)})
	for _, job := range made {
		equal(t, "the uid", job.UID, made[0].UID)
	}

	s.Submit("taken", held)
	refused(t, s.Client, http.MethodPost, jobs+"?jobId=taken", held, http.StatusConflict, "ALREADY_EXISTS")
	refused(t, s.Client, http.MethodPost, jobs, rig.Job(strings.Repeat("#", 1<<20)), http.StatusBadRequest, "limit")
	refused(t, s.Client, http.MethodPost, jobs, strings.Repeat("[", 100_000), http.StatusBadRequest, "nest")
	refused(t, s.Client, http.MethodGet, s.JobPath("absent"), "", http.StatusNotFound, "NOT_FOUND", "absent")
	refused(t, s.Client, http.MethodGet, "/v2/nothing", "", http.StatusNotFound, "no route")
	equal(t, "jobs after the refusals", len(listAll(s.Client, jobs+"?pageSize=9", func() {})), 2)

	_, numbered := s.Call(http.MethodGet, s.JobPath("taken")+"?$alt=json;enum-encoding=int", "")
	contains(t, numbered, `"state":1`, `"taskCount":"1"`)
}

func TestTasksAreReadableBeforeTheyStart(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	s.Submit("wide", rig.Job("true", "taskCount: 100000", "candor: {hold: true}"))
	tasks := s.JobPath("wide") + "/taskGroups/group0/tasks"
	equal(t, "the last task", rig.Get[resource](s.Client, tasks+"/99999").Status.State, "PENDING")
	equal(t, "the largest page", len(rig.Get[page](s.Client, tasks+"?pageSize=5000").Tasks), 1000)
	refused(t, s.Client, http.MethodGet, tasks+"/100000", "", http.StatusNotFound)

	s.Submit("mixed", rig.Job("exit $((BATCH_TASK_INDEX % 2))", "taskCount: 5"))
	s.Await("mixed", model.JobFailed)
	tasks = s.JobPath("mixed") + "/taskGroups/group0/tasks"
	equal(t, "failed tasks", listAll(s.Client, tasks+"?pageSize=1&filter=State%3DFAILED", func() {}), []string{"1", "3"})
	_, succeeded := s.Call(http.MethodGet, tasks+"/0", "")
	contains(t, succeeded, "Task state is updated from ASSIGNED to RUNNING", `"taskExecution":{"exitCode":0}`)
	contains(t, s.Events("mixed"), "Job state is set from QUEUED to SCHEDULED for job projects/default/locations/local/jobs/mixed.\n",
		"Job failed due to task failure. Specifically, task with index ", "with exit code 1.")
}

func TestCancelAndDeleteAreOperations(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	f := rig.NewFolder(t)
	script := "echo started; setsid sleep 600 & echo $! >> " + f.File("pids") + "; sleep 600"
	s.Submit("cancelled", rig.Job(script, "taskCount: 2", "parallelism: 1"))
	s.Submit("deleted", rig.Job(script))
	pids := f.AwaitLines("pids", 2)

	for _, op := range []resource{
		rig.Ask[resource](s.Client, http.MethodPost, s.JobPath("cancelled")+":cancel", "{}"),
		rig.Ask[resource](s.Client, http.MethodDelete, s.JobPath("deleted"), ""),
	} {
		rig.Eventually(t, "the operation is done", func() bool { return rig.Get[resource](s.Client, "/v1/"+op.Name).Done })
	}
	for _, pid := range pids {
		equal(t, "a task's daemon lives", rig.Alive(pid), false)
	}
	equal(t, "the cancelled job's tasks", s.Await("cancelled", model.JobCancelled).Tasks, model.TaskCounts{Failed: 1, Cancelled: 1, Unexecuted: 1})
	contains(t, s.Logs("cancelled"), "started\n")
	refused(t, s.Client, http.MethodGet, s.JobPath("deleted"), "", http.StatusNotFound)

	s.Submit("deleted", rig.Job("echo anew"))
	s.Await("deleted", model.JobSucceeded)
	equal(t, "the log under a name that is used again", s.Logs("deleted"), "anew\n")

	operations := listAll(s.Client, s.Parent()+"/operations?pageSize=1", func() {})
	equal(t, "operations", len(operations), 2)
	rig.Ask[any](s.Client, http.MethodDelete, s.Parent()+"/operations/"+operations[0], "")
	refused(t, s.Client, http.MethodGet, s.Parent()+"/operations/"+operations[0], "", http.StatusNotFound)
}

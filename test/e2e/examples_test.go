package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

const examplesDir = "../../examples/jobs"

type example struct {
	File           string
	Needs          []string
	Accept         bool
	State          model.JobState
	OutputContains []string `json:"output_contains"`
	ErrorContains  []string `json:"error_contains"`
}

func (e example) id() string { return strings.TrimSuffix(e.File, filepath.Ext(e.File)) }
func (e example) text() string {
	return string(rig.Must(os.ReadFile(filepath.Join(examplesDir, e.File))))
}

// needsRig reports whether the example needs Docker, mounts or an SSH server.
func (e example) needsRig() bool {
	return slices.ContainsFunc(e.Needs, func(need string) bool { return need != "gpu" && need != "big-machine" })
}

func examples(t *testing.T, keep func(example) bool) (all []example) {
	if err := json.Unmarshal(rig.Must(os.ReadFile(examplesDir+"/expected.json")), &all); err != nil {
		t.Fatal(err)
	}
	all = slices.DeleteFunc(all, func(e example) bool { return !keep(e) })
	if len(all) == 0 {
		t.Fatal("no example is of this kind")
	}
	return all
}

func runExamples(t *testing.T, c rig.Client, all []example) {
	c.Location = "us-central1"
	for _, e := range all {
		if e.Accept {
			c.Submit(e.id(), e.text())
		}
	}
	for _, e := range all {
		t.Run(e.File, func(t *testing.T) {
			c.T = t
			if !e.Accept {
				refused(t, c, http.MethodPost, c.Parent()+"/jobs?jobId="+e.id(), e.text(), http.StatusBadRequest, e.ErrorContains...)
				refused(t, c, http.MethodGet, c.JobPath(e.id()), "", http.StatusNotFound)
				exits(t, c.Try(e.text(), "submit", "-"), 2, e.ErrorContains...)
				return
			}
			c.Await(e.id(), e.State)
			contains(t, c.Logs(e.id()), e.OutputContains...)
		})
	}
}

func TestExamplesRunOnOneSmallNode(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--local-cpus", "2", "--local-memory-mib", "2000")
	runExamples(t, s.Client, examples(t, func(e example) bool { return len(e.Needs) == 0 }))
}

func TestExamplesRunOnTheNodesThatTheyNeed(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--device-probe", `echo '[{"id": "gpu0", "resource": "nvidia-l4", "healthy": true}]'`)
	s.Agent("big", "--cpus", "64", "--memory-mib", "480000")
	runExamples(t, s.Client, examples(t, func(e example) bool { return len(e.Needs) > 0 && !e.needsRig() }))
}

func TestExamplesSayWhatTheNodeLacks(t *testing.T) {
	t.Setenv("DOCKER_HOST", "unix:///nonexistent")
	s := rig.Start(t, "--local-cpus", "2")
	s.Location = "us-central1"
	lacking := map[string]string{"two-nodes": "node", "container": "container", "bucket": "example-bucket", "gpu": "nvidia-l4", "big-machine": "64 CPUs"}
	for _, e := range examples(t, func(e example) bool { return len(e.Needs) > 0 }) {
		s.Submit(e.id(), e.text())
		contains(t, s.Do("why", e.id()), lacking[e.Needs[0]], "waiting will not help")
		equal(t, e.File+"'s attempts", len(s.Attempts(e.id())), 0)
	}
}

// reservationJob is the job that Google's list of known issues gives for reservations.
func reservationJob(machineType string, skipQuota bool) string {
	labels := ""
	if skipQuota {
		labels = `"labels": {"goog-batch-skip-quota-check": "true"},`
	}
	return `{
  "taskGroups": [{"taskSpec": {"runnables": [{"script": {"text": "echo Hello world from task ${BATCH_TASK_INDEX}"}}]}, "taskCount": 3}],
  "allocationPolicy": {"instances": [{"policy": {"machineType": "` + machineType + `"}}],},
  ` + labels + `
  "logsPolicy": {"destination": "CLOUD_LOGGING"}
}`
}

func TestGooglesExampleRunsThroughCurl(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	file := rig.NewFolder(t).Write("job.json", reservationJob("e2-standard-4", true))
	exits(t, rig.Run(t, rig.Command("curl", "-sS", "--fail-with-body", "-H", "Authorization: Bearer "+s.Token, "-d", "@"+file, s.URL+s.Parent()+"/jobs?job_id=hello")), 0, `"QUEUED"`)
	s.Await("hello", model.JobSucceeded)
	contains(t, s.Logs("hello"), "from task 0\n", "from task 1\n", "from task 2\n")
	contains(t, s.Events("hello"), "not applied on own nodes: allocationPolicy.instances[0].policy.machineType", "The quota check is skipped")
}

//go:build real

package e2e

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"testing"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// submit sends a job file of testdata/engines over gRPC.
func (e workflowEngine) submit(t *testing.T, id string) {
	t.Helper()
	var fields map[string]any
	if err := yaml.Unmarshal(rig.Must(os.ReadFile("testdata/engines/"+id+".yaml")), &fields); err != nil {
		t.Fatal(err)
	}
	job := &batchpb.Job{}
	if err := protojson.Unmarshal(rig.Must(json.Marshal(fields)), job); err != nil {
		t.Fatal(err)
	}
	rig.Must(e.CreateJob(e.ctx, &batchpb.CreateJobRequest{Parent: e.parent, JobId: id, Job: job}))
}

func putInOwnBucket(c rig.Client, name, text string) {
	c.T.Helper()
	c.Post("/upload/storage/v1/b/candor-"+c.Project+"/o?uploadType=media&name="+url.QueryEscape(name), text)
}

// inOwnBucket returns the text of an object, or "absent".
func inOwnBucket(c rig.Client, name string) string {
	c.T.Helper()
	status, text := c.Call(http.MethodGet, "/download/storage/v1/b/candor-"+c.Project+"/o/"+url.PathEscape(name)+"?alt=media", "")
	if status == http.StatusNotFound {
		return "absent"
	}
	return text
}

func TestAJobOfNextflowsRunsForASubmitter(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	ada := member(s.Client, "ada", "lab")
	ada.URL = s.Direct
	engine := newWorkflowEngine(t, s, ada)
	putInOwnBucket(ada, "work/ab/cdef/.command.run", `set -e
work=/mnt/disks/candor-lab/work/ab/cdef
trap 'printf $? > $work/.exitcode' EXIT
echo "attempt $BATCH_TASK_RETRY_ATTEMPT"
[ "$BATCH_TASK_RETRY_ATTEMPT" = 1 ] || exit 75
mkdir "$HOME/.nextflow-bin"
cd "$(mktemp -d)"
echo result > out.txt
mkdir -p $work/results
cp out.txt $work/results/
echo done`)
	engine.submit(t, "nextflow")
	ada.Await("nextflow", model.JobSucceeded)

	equal(t, "the exit code", engine.exitCode("nextflow"), 0)
	equal(t, "the output", engine.output("nextflow"), "attempt 0\nattempt 1\ndone\n")
	equal(t, "the steps", engine.steps("nextflow"), []string{"SCHEDULED", "RUNNING", "SUCCEEDED"})
	for name, want := range map[string]string{".exitcode": "0", ".command.log": "attempt 1\ndone\n", "results/out.txt": "result\n"} {
		equal(t, name, inOwnBucket(ada, "work/ab/cdef/"+name), want)
	}
}

func TestAJobOfDsubsRunsForASubmitter(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	ada := member(s.Client, "ada", "lab")
	ada.URL = s.Direct
	engine := newWorkflowEngine(t, s, ada)
	putInOwnBucket(ada, "in/words.txt", "one two three\n")
	engine.submit(t, "dsub")
	ada.Await("dsub", model.JobFailed)

	equal(t, "the exit code", engine.exitCode("dsub"), 3)
	equal(t, "the log that the last helper has copied", inOwnBucket(ada, "logs/count.log"), "3\nthe mount is read-only\ngiving up\n")
	equal(t, "the output of the failed command", inOwnBucket(ada, "out/count.txt"), "absent")
	equal(t, "the failed jobs", engine.find("ada", "FAILED"), []string{"dsub"})
	steps := engine.steps("dsub")
	equal(t, "the status", steps[len(steps)-1], "FAILED")
	job := engine.job("dsub")
	policy := job.GetAllocationPolicy().GetInstances()[0].GetPolicy()
	equal(t, "the machine type", policy.GetMachineType(), "custom-16-65536")
	equal(t, "the provisioning model", policy.GetProvisioningModel(), batchpb.AllocationPolicy_STANDARD)
	equal(t, "the disk's size", policy.GetDisks()[0].GetNewDisk().GetSizeGb(), 200)
	equal(t, "the CPUs", job.GetTaskGroups()[0].GetTaskSpec().GetComputeResource().GetCpuMilli(), 4000)
	if t.Failed() {
		t.Log(ada.Logs("dsub"))
	}
}

//go:build slow

package engines

import (
	"encoding/json"
	"os"
	"path"
	"strings"
	"syscall"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// helperImage is made by scripts/with-engines.
const helperImage = "candor-test/cloud-sdk"

// cromwell is a Cromwell server with the example's configuration. The submitter ada runs it under `candor connect`, without root.
type cromwell struct {
	ada     rig.Client
	folders rig.Folder // holds the bucket reads and the projects' own
	url     string
	image   string // for the workflows' own commands
}

func startCromwell(t *testing.T) *cromwell {
	c := &cromwell{folders: rig.NewFolder(t), image: pushImage(t)}
	if err := os.Mkdir(c.folders.File("reads"), 0o755); err != nil {
		t.Fatal(err)
	}
	admin := rig.Start(t, "--bucket", "reads="+c.folders.File("reads"), "--storage-dir", c.folders.File("own"))
	admin.Apply("projects: [{name: genomics, allow: {buckets: [reads]}}]")
	c.ada = admin.Client
	c.ada.URL = admin.Direct
	c.ada.Project = "genomics"
	c.ada.Token = admin.NewToken("ada", "submitter", "genomics")

	home := rig.NewFolder(t)
	config := home.Write("candor.conf", string(rig.Must(os.ReadFile(example+"candor.conf"))))
	host := rig.Address()
	c.url = "http://" + host + ":8000"
	cmd := c.ada.CLI("connect", "--", "cromwell", "-Xmx2g", "-Dconfig.file="+config, "-Dwebservice.interface="+host,
		"-Dgoogle.cloud-sdk-image-url="+helperImage, "-Ddocker.hash-lookup.enabled=false", "-Dsystem.new-workflow-poll-rate=1", "server")
	cmd.Dir = home.Path
	cmd.Env = append(cmd.Env, "HOME="+home.Path, "PATH=/run/env/engines/bin:/usr/bin:/bin")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 61001, Gid: 61001}}
	process := rig.Launch(t, cmd)
	t.Cleanup(func() { c.explainFailure(t) })
	rig.Eventually(t, "Cromwell answers", func() bool {
		if process.Exited() {
			t.Fatal("Cromwell has exited")
		}
		return rig.Run(t, rig.Command("curl", "-sf", c.url+"/engine/v1/version")).Code == 0
	})
	return c
}

// pushImage returns an image with bash, by its digest. Cromwell caches no call whose image it knows only by a tag.
func pushImage(t *testing.T) string {
	name := rig.StartRegistry(t, "").Image()
	const script = `set -e
		tar -C "$CANDOR_RIG_DIR/rootfs" -c . | docker import - "$0" >&2
		docker push "$0" >&2
		docker inspect --format '{{index .RepoDigests 0}}' "$0"
		docker rmi "$0" >&2`
	r := rig.Run(t, rig.Command("env", "CANDOR_RIG_DIR="+os.Getenv("CANDOR_RIG_DIR"), "sh", "-c", script, name))
	if r.Code != 0 {
		t.Fatal("run this within scripts/with-engines:", r.Stderr)
	}
	return strings.TrimSpace(r.Stdout)
}

// explainFailure shows the newest job's log, since Cromwell does not.
func (c *cromwell) explainFailure(t *testing.T) {
	if jobs := c.jobs(); t.Failed() && len(jobs) > 0 {
		t.Log(c.ada.Try("", "why", path.Base(jobs[0].Name)).Stdout, c.ada.Logs(path.Base(jobs[0].Name)))
	}
}

func (c *cromwell) jobs() []model.JobSummary {
	return rig.Get[struct{ Jobs []model.JobSummary }](c.ada, "/candor/v1/projects/genomics/locations/-/jobs").Jobs
}

func (c *cromwell) write(name, text string) { c.folders.Write(name, text) }

// read reads an object of a project's own bucket as the plain file that it is.
func (c *cromwell) read(url string) string {
	return string(rig.Must(os.ReadFile(c.folders.File("own/" + strings.TrimPrefix(url, "gs://")))))
}

// workflow is the part of Cromwell's metadata that the tests read.
type workflow struct {
	ID, Status string
	Failures   json.RawMessage
	Calls      map[string][]struct{ CallCaching struct{ Hit bool } }
	Outputs    struct {
		Total  int    `json:"words.total"`
		Report string `json:"words.report"`
	}
}

// call asks Cromwell's own API. Until Cromwell has recorded a workflow, it answers with the status "fail".
func (c *cromwell) call(t *testing.T, route string, curlArgs ...string) (answer workflow) {
	t.Helper()
	r := rig.Run(t, rig.Command("curl", append(curlArgs, "-sS", c.url+route)...))
	if err := json.Unmarshal([]byte(r.Stdout), &answer); err != nil {
		t.Fatalf("%s: %v\n%s%s", route, err, r.Stdout, r.Stderr)
	}
	return answer
}

func (c *cromwell) submit(t *testing.T, file string, inputs map[string]any) (id string) {
	t.Helper()
	form := []string{"--form", "workflowSource=@" + file, "--form-string", "workflowInputs=" + string(rig.Must(json.Marshal(inputs)))}
	return c.call(t, "/api/workflows/v1", form...).ID
}

// await waits until a workflow has ended, which it must do with the given status.
func (c *cromwell) await(t *testing.T, id, status string) (run workflow) {
	t.Helper()
	rig.Eventually(t, "the workflow has ended", func() bool {
		run = c.call(t, "/api/workflows/v1/"+id+"/metadata")
		return run.Status == "Succeeded" || run.Status == "Failed" || run.Status == "Aborted"
	})
	if run.Status != status {
		t.Fatalf("the workflow is %s, want %s: %s", run.Status, status, run.Failures)
	}
	return run
}

//go:build slow

package engines

import (
	"encoding/json"
	"os"
	"os/exec"
	"path"
	"strings"
	"syscall"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// These come from scripts/with-engines.
const (
	helperImage  = "candor-test/cloud-sdk"
	dockerSocket = "/run/docker.sock"
)

// cromwell is a Cromwell server with the example's configuration. The submitter ada runs it under `candor connect`, without root.
type cromwell struct {
	ada     rig.Client
	folders rig.Folder // holds the bucket reads and the projects' own
	process *rig.Process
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
	c.ada.Location = "us-central1"
	c.ada.Token = admin.NewToken("ada", "submitter", "genomics")

	home := rig.NewFolder(t)
	config := home.Write("candor.conf", string(rig.Must(os.ReadFile(example+"candor.conf"))))
	host := rig.Address()
	c.url = "http://" + host + ":8000"
	cmd := c.ada.CLI("connect", "--", "cromwell", "-Xmx2g", "-Dconfig.file="+config, "-Dwebservice.interface="+host,
		"-Dgoogle.cloud-sdk-image-url="+helperImage, "-Ddocker.hash-lookup.method=local", "-Dsystem.new-workflow-poll-rate=1", "server")
	cmd.Dir = home.Path
	cmd.Env = append(cmd.Env, "HOME="+home.Path, "PATH=/run/env/engines/bin:/usr/bin:/bin:"+home.Path, "DOCKER_HOST=unix://"+dockerSocket, "DOCKER_CONFIG=")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 61001, Gid: 61001, Groups: []uint32{lendDocker(t, home)}}}
	c.process = rig.Launch(t, cmd)
	t.Cleanup(func() { c.explainFailure(t) })
	rig.Eventually(t, "Cromwell answers", func() bool {
		if c.process.Exited() {
			t.Fatal("Cromwell has exited")
		}
		return rig.Run(t, rig.Command("curl", "-sf", c.url+"/engine/v1/version")).Code == 0
	})
	return c
}

// pushImage returns an image with bash. Cromwell caches a call only if its image has a digest, which takes a registry.
func pushImage(t *testing.T) string {
	name := path.Dir(rig.StartRegistry(t, "").Image()) + "/tools/bash:1"
	const script = `tar -C "$0/rootfs" -c . | docker import - "$1" && docker push "$1"`
	if r := rig.Run(t, rig.Command("sh", "-c", script, os.Getenv("CANDOR_RIG_DIR"), name)); r.Code != 0 {
		t.Fatal("run this within scripts/with-engines:", r.Stderr)
	}
	return name
}

// lendDocker lets Cromwell ask the engine for an image's digest, since it can ask no registry on loopback.
// It puts Docker's client into a folder, and returns the group that may open the engine's socket.
func lendDocker(t *testing.T, folder rig.Folder) (group uint32) {
	client := rig.Must(os.ReadFile(rig.Must(exec.LookPath("docker"))))
	if err := os.WriteFile(folder.File("docker"), client, 0o755); err != nil {
		t.Fatal(err)
	}
	return rig.Must(os.Stat(dockerSocket)).Sys().(*syscall.Stat_t).Gid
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

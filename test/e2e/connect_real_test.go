//go:build real

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	batch "cloud.google.com/go/batch/apiv1"
	"cloud.google.com/go/batch/apiv1/batchpb"
	"cloud.google.com/go/logging/logadmin"
	"cloud.google.com/go/storage"
	"google.golang.org/api/transport"

	"github.com/candor-batch/candor/test/rig"
)

// asGoClients is the argument that makes the test program act as a user's program.
const asGoClients = "use-googles-go-clients"

func init() {
	if len(os.Args) == 2 && os.Args[1] == asGoClients {
		useGoClients(context.Background())
		os.Exit(0)
	}
}

// useGoClients gives Google's clients no options, and panics at any error.
func useGoClients(ctx context.Context) {
	project := rig.Must(transport.Creds(ctx)).ProjectID
	script := &batchpb.Runnable{Executable: &batchpb.Runnable_Script_{Script: &batchpb.Runnable_Script{Command: &batchpb.Runnable_Script_Text{Text: "echo hello"}}}}
	job := rig.Must(rig.Must(batch.NewClient(ctx)).CreateJob(ctx, &batchpb.CreateJobRequest{
		Parent: "projects/" + project + "/locations/local", JobId: "go",
		Job: &batchpb.Job{TaskGroups: []*batchpb.TaskGroup{{TaskSpec: &batchpb.TaskSpec{Runnables: []*batchpb.Runnable{script}}}}},
	}))
	overREST := rig.Must(batch.NewRESTClient(ctx))
	for job.GetStatus().GetState() != batchpb.JobStatus_SUCCEEDED {
		time.Sleep(20 * time.Millisecond)
		job = rig.Must(overREST.GetJob(ctx, &batchpb.GetJobRequest{Name: job.Name}))
	}
	entries := rig.Must(logadmin.NewClient(ctx, project)).Entries(ctx, logadmin.Filter(`log_id("batch_task_logs") labels.job_uid=`+job.Uid))
	fmt.Println(job.Name, "logged", rig.Must(entries.Next()).Payload)

	object := rig.Must(storage.NewClient(ctx)).Bucket("candor-" + project).Object("from go/data")
	content := bytes.Repeat([]byte("0123456789"), 500_000)
	writer := object.NewWriter(ctx)
	writer.ChunkSize = 2 << 20 // This makes the upload resumable.
	rig.Must(writer.Write(content))
	rig.Must(0, writer.Close())
	fmt.Println("same content:", bytes.Equal(content, rig.Must(io.ReadAll(rig.Must(object.NewReader(ctx))))))
}

// usersSettings are those of someone who uses Google itself, from behind a proxy that is down.
var usersSettings = map[string]string{
	".boto":                        "[Credentials]\ngs_service_key_file = /nonexistent/key.json\n[Boto]\nproxy = 127.0.0.1\nproxy_port = 1\n",
	".config/gcloud/active_config": "work",
	".config/gcloud/configurations/config_work": "[core]\naccount = ada@example.com\nproject = real\n[batch]\nlocation = local\n" +
		"[auth]\nimpersonate_service_account = robot@real.iam.gserviceaccount.com\n[proxy]\ntype = http\naddress = 127.0.0.1\nport = 1\n",
}

// underConnect returns a function that runs a command for a user with usersSettings, and returns all
// its output. At the test's end, her home folder must be as it was.
func underConnect(t *testing.T, user rig.Client) func(command ...string) string {
	home := rig.NewFolder(t)
	if err := os.MkdirAll(home.File(".config/gcloud/configurations"), 0o700); err != nil {
		t.Fatal(err)
	}
	for name, text := range usersSettings {
		home.Write(name, text)
	}
	t.Cleanup(func() {
		files := map[string]string{}
		_ = fs.WalkDir(os.DirFS(home.Path), ".", func(name string, entry fs.DirEntry, _ error) error {
			if !entry.IsDir() {
				files[name] = string(rig.Must(os.ReadFile(home.File(name))))
			}
			return nil
		})
		equal(t, "the home folder", files, usersSettings)
	})
	return func(command ...string) string {
		t.Helper()
		cmd := user.CLI(append([]string{"connect", "--"}, command...)...)
		cmd.Env = append(cmd.Env, "HOME="+home.Path, "GOOGLE_APPLICATION_CREDENTIALS=/nonexistent/key.json", "GOOGLE_CLOUD_PROJECT=real",
			"HTTP_PROXY=http://127.0.0.1:1", "https_proxy=http://127.0.0.1:1", "NO_PROXY=.googleapis.com",
			"GCE_METADATA_HOST=127.0.0.1:1", "GCE_METADATA_ROOT=127.0.0.1:1", "GCE_METADATA_IP=127.0.0.1:1")
		r := rig.Run(t, cmd)
		exits(t, r, 0)
		return r.Stdout + r.Stderr
	}
}

func TestGooglesLibrariesUnderConnect(t *testing.T) {
	t.Parallel()
	run := underConnect(t, submitterOf(rig.Start(t)))
	contains(t, run(os.Args[0], asGoClients), "projects/lab/locations/local/jobs/go logged hello", "same content: true")
	contains(t, run("node", "testdata/connected.mjs"), "projects/lab/locations/local/jobs/node logged hello", "same content: true")
}

func TestGcloudAndGsutilUnderConnect(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t), rig.NewFolder(t)
	run := underConnect(t, submitterOf(s))
	run("gcloud", "batch", "jobs", "submit", "tools", "--config", f.Write("job.json", rig.Job("echo hello")))
	exits(t, submitterOf(s).Try("", "wait", "tools"), 0)
	contains(t, run("gcloud", "logging", "read", `log_id("batch_task_logs")`, "--format", "value(textPayload)"), "hello")

	large := f.Write("large", strings.Repeat("0123456789", 1_000_000)) // This size makes the upload resumable.
	run("gsutil", "cp", large, "gs://candor-lab/large")
	run("gcloud", "storage", "cp", "gs://candor-lab/large", f.File("back"))
	exits(t, rig.Run(t, rig.Command("cmp", large, f.File("back"))), 0)
}

func TestConnectServesNoOtherUser(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	c := startConnected(t, submitterOf(s))
	status := func(uid uint32, target string) string {
		cmd := exec.Command("curl", "-q", "--silent", "--insecure", "--proxytunnel", "--proxy", c.env["HTTPS_PROXY"], "--output", "/dev/null", "--write-out", "%{http_connect}", target)
		cmd.Env = []string{}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
		return rig.Run(t, cmd).Stdout
	}
	for _, target := range []string{"https://batch.googleapis.com/v1/projects/lab/locations/local/jobs", s.Direct + "/healthz"} {
		equal(t, "the answers for "+target, []string{status(0, target), status(54321, target)}, []string{"200", "403"})
	}
}

//go:build real

package e2e

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

var checkout = rig.Must(filepath.Abs("../.."))

func succeeds(t *testing.T, dir string, env []string, program string, args ...string) rig.Result {
	t.Helper()
	cmd := rig.Command(program, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Env, env...)
	r := rig.Run(t, cmd)
	exits(t, r, 0)
	return r
}

func TestGcloud(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t), rig.NewFolder(t)
	s.Location = "us-central1"
	gcloud := func(args ...string) string {
		if args[0] == "batch" {
			args = append(args, "--location", s.Location)
		}
		r := succeeds(t, f.Path, []string{"CANDOR_TOKEN=" + s.Token}, checkout+"/scripts/gcloud-at", append([]string{s.URL}, args...)...)
		return r.Stdout + r.Stderr
	}
	submitted := gcloud("batch", "jobs", "submit", "slow", "--config", f.Write("job.json", rig.Job("echo working; sleep 600", "maxRunDuration: 1s")))
	uid := s.Await("slow", model.JobFailed).UID
	contains(t, submitted, uid)
	s.Submit("waits", held)
	contains(t, gcloud("batch", "jobs", "list", "--page-size", "1"), "jobs/slow", "jobs/waits", "FAILED")
	contains(t, gcloud("batch", "jobs", "describe", "slow"), "state: FAILED", "50005")
	contains(t, gcloud("batch", "tasks", "list", "--job", "slow", "--filter", "status.state=FAILED"), "tasks/0")

	// Google's own steps for telling which timeout fired.
	contains(t, gcloud("logging", "read", `labels.job_uid="`+uid+`" AND "exitCode 50005"`), "batch_agent_logs", "Task task/"+uid+"-group0-0/0/0 runnable", "timestamp:")
	contains(t, gcloud("batch", "tasks", "describe", "0", "--job", "slow", "--task_group", "group0"), "Task state is updated from ASSIGNED to RUNNING", "eventTime")
	contains(t, gcloud("logging", "read", `logName="projects/default/logs/batch_task_logs" severity=INFO`, "--order", "asc", "--format", "value(textPayload)"), "working\n")

	gcloud("batch", "jobs", "cancel", "waits")
	s.Await("waits", model.JobCancelled)
	gcloud("batch", "jobs", "delete", "waits")
	lacks(t, s.Do("jobs"), "waits")
}

func TestGooglesNodeSDK(t *testing.T) {
	t.Parallel()
	flags, authority := certificate(t)
	s := rig.Start(t, append(flags, "--listen", "localhost:0", "--local-memory-mib", "64000")...)
	at := rig.Must(url.Parse(s.Direct))
	env := []string{"NODE_EXTRA_CA_CERTS=" + authority, "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH=" + authority, "METADATA_SERVER_DETECTION=none"}
	for _, transport := range []string{"grpc", "rest"} {
		contains(t, succeeds(t, ".", env, "node", "testdata/google-sdk.mjs", at.Hostname(), at.Port(), s.Token, transport).Stdout, "all methods work")
	}
}

func TestTheGeneratedClientsExamples(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	empty := t.TempDir()
	env := []string{"CANDOR_URL=" + s.URL, "CANDOR_TOKEN=" + s.Token}
	contains(t, succeeds(t, checkout, env, "go", "run", "./examples/go").Stdout, "hello\n", "exited with code 3")

	archive := strings.TrimSpace(succeeds(t, checkout+"/openapi/typescript", nil, "npm", "pack", "--silent", "--pack-destination", empty).Stdout)
	succeeds(t, empty, nil, "npm", "install", "--offline", "--cache", checkout+"/node_modules/.offline", "--no-audit", "--prefix", ".", "./"+archive)
	if err := os.CopyFS(empty, os.DirFS(checkout+"/examples/typescript")); err != nil {
		t.Fatal(err)
	}
	succeeds(t, empty, nil, checkout+"/node_modules/.bin/tsc", "--strict", "--module", "nodenext", "--typeRoots", checkout+"/node_modules/@types", "--types", "node", "submit.mts")
	contains(t, succeeds(t, empty, env, "node", "submit.mjs").Stdout, "hello\n", "exited with code 3")
}

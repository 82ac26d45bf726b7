//go:build real

package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

func readYAML[T any](t *testing.T, path string) (document T) {
	equal(t, path, yaml.Unmarshal(rig.Must(os.ReadFile(filepath.Join(checkout, path))), &document), nil)
	return document
}

func pathWithCandor() string { return "PATH=" + filepath.Dir(rig.Program) + ":" + os.Getenv("PATH") }

func TestTheGitHubAction(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t), rig.NewFolder(t)
	sign := trustIssuer(t, s)
	runner := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		equal(t, "the request for a token", r.Header.Get("Authorization"), "Bearer runner")
		fmt.Fprintf(w, `{"value": %q}`, sign(map[string]any{"aud": r.FormValue("audience")}))
	}))
	defer runner.Close()
	action := readYAML[struct {
		Inputs map[string]struct{ Default string }
		Runs   struct {
			Steps []struct {
				Run string
				Env map[string]string
			}
		}
	}](t, "ci/github/action.yml")
	step := action.Runs.Steps[0]
	run := func(given map[string]string) rig.Result {
		maps.Copy(given, map[string]string{"url": s.URL, "project": "lab"})
		cmd := rig.Command("bash", "-ec", step.Run)
		cmd.Dir = f.Path
		cmd.Env = append(cmd.Env, pathWithCandor(), "GITHUB_ACTION_PATH="+checkout+"/ci/github",
			"ACTIONS_ID_TOKEN_REQUEST_TOKEN=runner", "ACTIONS_ID_TOKEN_REQUEST_URL="+runner.URL+"?api-version=2")
		for name, expression := range step.Env {
			input := strings.TrimPrefix(strings.Fields(expression)[1], "inputs.")
			cmd.Env = append(cmd.Env, name+"="+cmp.Or(given[input], action.Inputs[input].Default))
		}
		return rig.Run(t, cmd)
	}
	exits(t, run(map[string]string{"file": f.Write("my job.json", rig.Job("echo hello")), "junit": "report.xml"}), 0, "hello\n", "SUCCEEDED")
	contains(t, strings.Join(f.Lines("report.xml"), ""), `tests="1" failures="0"`)
	exits(t, run(map[string]string{}), 2, "file and command")

	f.Write("source", "checked out\n")
	f.Write("the log", "stale\n")
	exits(t, run(map[string]string{"command": failingBuild, "flags": "--memory 64M\n--env WORD=*", "upload": ".", "outputs": buildOutputs}), 1, "exited with code 1")
	equal(t, "the artifacts", append(f.Lines("built/copy"), f.Lines("the log")...), []string{"checked out", "*"})
}

// A pipeline needs the artifacts of a failed job most of all.
const (
	failingBuild = "mkdir built\ncp source built/copy\necho \"$WORD\" > 'the log'\nfalse\necho too far > 'the log'\n"
	buildOutputs = "built/**\n\nthe log\n"
)

func TestTheGitLabTemplate(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t), rig.NewFolder(t)
	job := readYAML[map[string]struct {
		Variables   map[string]string
		Script      []string
		AfterScript []string `yaml:"after_script"`
	}](t, "ci/gitlab/candor.yml")[".candor"]
	succeeds(t, f.Path, nil, "shellcheck", "--shell=sh", f.Write("script", job.Script[0]), f.Write("after", job.AfterScript[0]))
	s.Project = "lab"
	f.Write("-job.json", rig.Job("echo hello"))
	env := []string{pathWithCandor(), "CANDOR_URL=" + s.URL, "CANDOR_PROJECT=lab", "CANDOR_ID_TOKEN=" + trustIssuer(t, s)(nil),
		"CANDOR_JOB_FILE=-job.json", "CI_JOB_ID=7", "CI_JOB_URL=https://gitlab.example/jobs/7"}
	contains(t, succeeds(t, f.Path, env, "sh", "-e", "script").Stderr, "hello\n", "SUCCEEDED")
	contains(t, strings.Join(f.Lines("candor-junit.xml"), ""), "gitlab-7")

	f.Write("source", "checked out\n")
	artifacts := job.Variables["CANDOR_FETCH"]
	build := rig.Command("sh", "-e", "script")
	build.Dir = f.Path
	build.Env = slices.Concat(build.Env, env, []string{"CI_JOB_ID=9", "CI_JOB_URL=https://gitlab.example/jobs/9", "CANDOR_FETCH=" + artifacts,
		"CANDOR_COMMAND=" + failingBuild, "CANDOR_FLAGS=--memory 64M --env WORD=*", "CANDOR_UPLOAD=.", "CANDOR_OUTPUTS=" + buildOutputs})
	exits(t, rig.Run(t, build), 1, "exited with code 1")
	equal(t, "the artifacts", append(f.Lines(artifacts+"/built/copy"), f.Lines(artifacts+"/the log")...), []string{"checked out", "*"})

	s.Submit("gitlab-8", held)
	succeeds(t, f.Path, append(env, "CI_JOB_ID=8", "CI_JOB_STATUS=canceled"), "sh", "-e", "after")
	s.Await("gitlab-8", model.JobCancelled)
}

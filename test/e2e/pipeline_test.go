package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

func TestAPipelineGetsLogsReportsAndNoCommands(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	f := rig.NewFolder(t)
	file := f.Write("job.json", rig.Job(`printf '::error::a\n  ::add-mask::b\rx ##[group]c\r::stop-commands::d\n<b>\001</failure>\n'; `+f.Gate("go")+`; exit $((BATCH_TASK_INDEX == 1))`, "taskCount: 3"))
	submit := func() *rig.Process {
		cmd := s.CLI("submit", file, "--wait", "--junit", f.File("junit.xml"), "--request-id", "run 7")
		cmd.Env = append(cmd.Env, "GITHUB_ACTIONS=true", "GITHUB_STEP_SUMMARY="+f.File("summary.md"))
		return rig.Launch(t, cmd)
	}
	first := submit()
	rig.Eventually(t, "logs arrive while it runs", func() bool { return strings.Contains(first.Stderr(), "add-mask") })
	s.Kill()
	f.Open("go")
	s.Restart()
	r := first.Wait()
	exits(t, r, 1, "1 of 3 tasks failed")
	if command := regexp.MustCompile(`(^|[\r\n])\s*::|##\[`).FindString(r.Stderr); command != "" {
		t.Errorf("%q would be read as a command in:\n%s", command, r.Stderr)
	}
	equal(t, "the job of a repeat", submit().Wait().Stdout, r.Stdout)

	var report struct {
		Cases []struct {
			Name    string `xml:"name,attr"`
			Failure string `xml:"failure"`
		} `xml:"testsuite>testcase"`
	}
	equal(t, "reading the report", xml.Unmarshal(rig.Must(os.ReadFile(f.File("junit.xml"))), &report), nil)
	equal(t, "its cases", []any{len(report.Cases), report.Cases[0].Failure, report.Cases[1].Name}, []any{3, "", "task 1"})
	contains(t, report.Cases[1].Failure, "exited with code 1", "</failure>")
	for _, line := range f.Lines("summary.md") {
		if !strings.HasPrefix(line, "### job-") && !strings.HasPrefix(line, "    ") {
			t.Errorf("the summary's line %q is not code", line)
		}
	}
	contains(t, strings.Join(f.Lines("summary.md"), "\n"), "FAILED", "In task 1, runnable 0 exited with code 1")
}

func TestCancellingAPipelineCancelsItsJob(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	f := rig.NewFolder(t)
	step := rig.Launch(t, s.CLI("submit", f.Write("job.json", rig.Job("sleep 600")), "--wait", "--name", "job"))
	rig.Eventually(t, "it is submitted", func() bool { return step.Stdout() == "job\n" })
	step.Signal(syscall.SIGTERM)
	exits(t, step.Wait(), 1, "CANCELLED")
	s.Await("job", model.JobCancelled)
}

// trustIssuer has the server trust an issuer for the main branches of ours/*, and returns what signs its tokens.
func trustIssuer(t *testing.T, s *rig.Server) (sign func(changes map[string]any) string) {
	key := rig.Must(rsa.GenerateKey(rand.Reader, 2048))
	provider := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.RS256}}}
	issuer := httptest.NewServer(provider)
	t.Cleanup(issuer.Close)
	provider.SetIssuer(issuer.URL)
	s.Apply(fmt.Sprintf(`issuers: [{name: ci, url: %q, audience: candor, rules: [{claims: {repository: "ours/*", ref: refs/heads/main}, project: lab}]}]`, issuer.URL))
	return func(changes map[string]any) string {
		claims := map[string]any{"iss": issuer.URL, "aud": "candor", "sub": "build", "exp": time.Now().Add(time.Hour).Unix(), "repository": "ours/model", "ref": "refs/heads/main"}
		maps.Copy(claims, changes)
		return oidctest.SignIDToken(key, "k", oidc.RS256, string(rig.Must(json.Marshal(claims))))
	}
}

func TestAPipelineSignsInWithItsIssuersToken(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	sign := trustIssuer(t, s)
	ci := s.Client
	ci.Token = sign(nil)
	ci.Project = "lab"
	ci.Token = strings.TrimSpace(ci.Do("token", "exchange"))
	ci.Submit("job", held)
	equal(t, "the owner", ci.Summary("job").Owner, "ci:build")
	refused(t, ci, http.MethodGet, s.Parent()+"/jobs", "", http.StatusForbidden)
	exits(t, ci.Try("", "token", "exchange"), 2, "OpenID Connect")

	good := strings.Split(sign(nil), ".")
	forged := strings.Split(sign(map[string]any{"sub": "admin"}), ".")
	for token, status := range map[string]int{
		sign(nil): http.StatusOK,
		sign(map[string]any{"ref": "refs/heads/main2"}):      http.StatusForbidden,
		sign(map[string]any{"aud": "other"}):                 http.StatusUnauthorized,
		sign(map[string]any{"exp": 1}):                       http.StatusUnauthorized,
		sign(map[string]any{"iss": "https://other.invalid"}): http.StatusUnauthorized,
		good[0] + "." + forged[1] + "." + good[2]:            http.StatusUnauthorized,
	} {
		ci.Token = token
		refused(t, ci, http.MethodGet, ci.JobPath("job"), "", status)
	}
}

// Package e2e tests the program as its users meet it.
package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "4") // The tests mostly wait, so more can run than there are cores.
	os.Exit(rig.Main(m))
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q should not be in:\n%s", part, text)
		}
	}
}

func exits(t *testing.T, r rig.Result, code int, said ...string) {
	t.Helper()
	if r.Code != code {
		t.Errorf("exit code %d, want %d\n%s%s", r.Code, code, r.Stdout, r.Stderr)
	}
	contains(t, r.Stdout+r.Stderr, said...)
}

func refused(t *testing.T, c rig.Client, method, path, body string, status int, said ...string) {
	t.Helper()
	got, text := c.Call(method, path, body)
	if got != status {
		t.Errorf("%s %s: %d %s, want %d", method, path, got, text, status)
	}
	contains(t, strings.ReplaceAll(text, `\"`, `"`), said...)
}

func answers(c rig.Client, path string, want int) func() bool {
	return func() bool {
		status, _ := c.Call(http.MethodGet, path, "")
		return status == want
	}
}

func runnables(list ...string) string { return "runnables: [" + strings.Join(list, ", ") + "]" }

func cpus(n int) string { return fmt.Sprintf("computeResource: {cpuMilli: %d, memoryMib: 16}", n*1000) }

// endings describes each attempt of a job as "TASK/RETRY EXIT CAUSE".
func endings(c rig.Client, id string) (all []string) {
	for _, a := range c.Attempts(id) {
		if o := a.Outcome; o != nil {
			all = append(all, strings.TrimSpace(fmt.Sprintf("%d/%d %d %s%s", a.Task, a.Retry, o.ExitCode, o.Cause, o.Stopped)))
		}
	}
	return all
}

func onlyFailure(t *testing.T, c rig.Client, id string) model.Failure {
	t.Helper()
	failures := c.Why(id).Failures
	if len(failures) != 1 {
		t.Fatalf("job %s has the failures %+v, want one", id, failures)
	}
	return failures[0]
}

func numbers(b model.Blocker) string {
	if b.Needed == nil || b.Available == nil {
		return b.Resource
	}
	return fmt.Sprintf("%s: needs %v, has %v", b.Resource, *b.Needed, *b.Available)
}

package jobspec_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
)

var name = model.JobName{Project: "p", Location: "us-central1", ID: "j"}

// parts is a valid job with further YAML fields at each of its levels.
type parts struct{ job, group, spec, runnables, policy string }

func (p parts) String() string {
	if p.runnables == "" {
		p.runnables = "{script: {text: date}}"
	}
	if p.policy != "" {
		p.job = "allocationPolicy: {instances: [{policy: {" + p.policy + "}}]}, " + p.job
	}
	return "{taskGroups: [{taskSpec: {runnables: [" + p.runnables + "], " + p.spec + "}, " + p.group + "}], " + p.job + "}"
}

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func parse(t failer, text string) *jobspec.Job {
	t.Helper()
	job, err := jobspec.Parse([]byte(text), name)
	if err != nil {
		t.Fatalf("refused: %v\n%.2000s", err, text)
	}
	return job
}

func encode(t failer, job *jobspec.Job) string {
	t.Helper()
	text, err := job.JSON(false)
	if err != nil {
		t.Fatalf("encode: %v", err)
	}
	return string(text)
}

func problemsOf(t failer, err error) []jobspec.Problem {
	t.Helper()
	refusal, ok := errors.AsType[*jobspec.Error](err)
	if !ok || len(refusal.Problems) == 0 || !errors.Is(err, model.InvalidArgument) {
		t.Fatalf("got %v, want an invalid argument with its problems", err)
	}
	return refusal.Problems
}

func refuse(t failer, text string) []jobspec.Problem {
	t.Helper()
	_, err := jobspec.Parse([]byte(text), name)
	return problemsOf(t, err)
}

// mistake is a job with exactly one problem.
type mistake struct {
	job        parts
	path, says string
}

func testMistakes(t *testing.T, mistakes []mistake) {
	t.Helper()
	for _, m := range mistakes {
		t.Run(m.path+" "+m.says, func(t *testing.T) {
			got := refuse(t, m.job.String())
			if len(got) != 1 || got[0].Path != m.path || !strings.Contains(got[0].Message, m.says) {
				t.Errorf("got %q, want only %s: ...%s...", got, m.path, m.says)
			}
		})
	}
}

const (
	group    = "taskGroups[0]"
	spec     = group + ".taskSpec"
	runnable = spec + ".runnables[0]"
	policy   = "allocationPolicy.instances[0].policy"
)

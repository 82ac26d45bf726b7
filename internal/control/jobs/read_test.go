package jobs

import (
	"slices"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
)

func TestACheckReportsAllMistakesAtOnceWithTheirLines(t *testing.T) {
	f := start(t)
	f.mustSubmit(ada, named("taken"), plain)
	text := func(text string) Reader {
		return func(name model.JobName) (*jobspec.Job, error) { return jobspec.Parse([]byte(text), name) }
	}
	flawed := text("labels: {candor-queue: absent}\ntaskGroups: [{taskCount: -1}]\ncandor:\n  after:\n    - job: taken\n    - job: gone\n    - job: Not_An_Id\n")
	ofFile := []string{"labels.candor-queue (line 1): there is no queue", "taskGroups[0].taskCount (line 2)", "taskGroups[0].taskSpec (line 2)"}
	ofAfter := []string{"candor.after[1].job (line 6): there is no job gone", "candor.after[2].job (line 7): must be"}
	for _, c := range []struct {
		name model.JobName
		read Reader
		want [][]string // how each line begins
	}{
		{named("Bad"), flawed, [][]string{{`jobId "Bad"`}, ofFile, ofAfter}},
		{named("taken"), flawed, [][]string{{"job projects/lab/locations/local/jobs/taken already exists"}, ofFile, ofAfter}},
		{model.JobName{Project: "lab", Location: "a b"}, flawed, [][]string{{`the location "a b"`}, ofFile, ofAfter[1:]}},
		{named("Bad"), text("a: ["), [][]string{{`jobId "Bad"`, "line "}}},
		{named("new"), withSecret, [][]string{{"NOT_PERMITTED: taskGroups[0].taskSpec.environment.secretVariables.A (line 2)"}}},
	} {
		_, err := f.Check(f.ctx, ada, c.name, c.read)
		if err == nil {
			t.Fatalf("%v is accepted, want %q", c.name, c.want)
		}
		got := strings.Split(strings.TrimPrefix(err.Error(), "there are several mistakes:\n  "), "\n  ")
		if !slices.EqualFunc(got, slices.Concat(c.want...), strings.HasPrefix) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

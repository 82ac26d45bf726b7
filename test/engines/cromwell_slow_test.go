//go:build slow

package engines

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

const (
	example = "../../examples/engines/cromwell/"
	shell   = "testdata/shell.wdl"
)

// The parts share one Cromwell, which takes long to start and keeps its call cache in memory.
func TestCromwellOnItsBackEndForGoogleBatch(t *testing.T) {
	c := startCromwell(t)
	c.write("reads/a.txt", "one two three\n")
	c.write("reads/b c.txt", "four five\n")
	inputs := map[string]any{"words.texts": []string{"gs://reads/a.txt", "gs://reads/b c.txt"}, "words.image": c.image}

	t.Run("it scatters and gathers", func(t *testing.T) {
		c.expectWords(t, inputs, 5, "3\n2\n", []bool{false, false, false})
		c.expectJobs(t, 3)
	})
	t.Run("a second run hits the call cache", func(t *testing.T) {
		c.expectWords(t, inputs, 5, "3\n2\n", []bool{true, true, true})
		c.expectJobs(t, 3)
	})
	t.Run("a file that is changed in the folder misses it", func(t *testing.T) {
		c.write("reads/b c.txt", "a b c d e\n") // It keeps its size.
		c.expectWords(t, inputs, 8, "3\n5\n", []bool{true, false, false})
		c.expectJobs(t, 5)
	})
	t.Run("a failing task shows its own error", func(t *testing.T) {
		id := c.submit(t, shell, map[string]any{"shell.lines": []string{"echo no such sample >&2; exit 7"}, "shell.image": c.image})
		failures := string(c.await(t, id, "Failed").Failures)
		if !strings.Contains(failures, "exited with return code 7") {
			t.Errorf("Cromwell reports %s", failures)
		}
		// Cromwell reads the task's errors from the bucket, and quotes them in its own log.
		quote := regexp.MustCompile(`Check the content of stderr .*\n.*no such sample`)
		rig.Eventually(t, "Cromwell quotes the error", func() bool { return quote.MatchString(c.process.Stdout()) })
	})
	t.Run("an abort stops the jobs", func(t *testing.T) {
		id := c.submit(t, shell, map[string]any{"shell.lines": []string{"sleep 3601", "sleep 3602"}, "shell.image": c.image})
		rig.Eventually(t, "both commands run", func() bool { return sleepers(t) == 2 })
		c.call(t, "/api/workflows/v1/"+id+"/abort", "--request", "POST")
		c.await(t, id, "Aborted")
		rig.Eventually(t, "no command runs", func() bool { return sleepers(t) == 0 })
		for _, job := range c.jobs() {
			if job.State != model.JobSucceeded && job.State != model.JobFailed {
				t.Errorf("%s is left as %s", job.Name, job.State)
			}
		}
	})
}

// expectWords runs the example, and checks its outputs and which of its calls came from the cache.
func (c *cromwell) expectWords(t *testing.T, inputs map[string]any, total int, report string, hits []bool) {
	t.Helper()
	run := c.await(t, c.submit(t, example+"words.wdl", inputs), "Succeeded")
	if run.Outputs.Total != total {
		t.Errorf("the total is %d, want %d", run.Outputs.Total, total)
	}
	if got := c.read(run.Outputs.Report); got != report {
		t.Errorf("the report is %q, want %q", got, report)
	}
	var got []bool
	for _, call := range append(run.Calls["words.count"], run.Calls["words.add"]...) {
		got = append(got, call.CallCaching.Hit)
	}
	if diff := cmp.Diff(hits, got); diff != "" {
		t.Errorf("the cache's hits (-want +got):\n%s", diff)
	}
}

func (c *cromwell) expectJobs(t *testing.T, count int) {
	t.Helper()
	jobs := c.jobs()
	if len(jobs) != count {
		t.Errorf("there are %d jobs, want %d", len(jobs), count)
	}
	for _, job := range jobs {
		if job.Owner != "ada" || job.State != model.JobSucceeded {
			t.Errorf("%s belongs to %s and is %s", job.Name, job.Owner, job.State)
		}
	}
}

// sleepers counts the commands of the aborted workflow among the rig's processes.
func sleepers(t *testing.T) int {
	return len(strings.Fields(rig.Run(t, rig.Command("pgrep", "-xf", "sleep 360[12]")).Stdout))
}

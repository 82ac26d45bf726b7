//go:build slow

package guest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

const image = "candor-test/busybox"

// runnable is a setting of rig.Job that makes the task run some shell commands.
type runnable func(commands string) string

func script(commands string) string { return "runnables: [" + rig.Script(commands) + "]" }

func container(commands string) string {
	quoted := rig.Must(json.Marshal(commands))
	return fmt.Sprintf(`runnables: [{container: {imageUri: %s, commands: [sh, -c, %s], volumes: ["/srv/gates:/srv/gates"]}}]`, image, quoted)
}

func request(cpuMilli, memoryMiB int) string {
	return fmt.Sprintf("computeResource: {cpuMilli: %d, memoryMib: %d}", cpuMilli, memoryMiB)
}

func uniqueName() string { return fmt.Sprintf("t%x", time.Now().UnixNano()) }

// job is a submitted job of one task.
type job struct {
	rig.Client
	id string
}

// submit submits a job for this node. The settings are those of rig.Job, and include a runnable.
func (n node) submit(as rig.Client, settings ...string) job {
	as.T.Helper()
	j := job{Client: as, id: uniqueName()}
	defaults := []string{request(100, 16), "candor: {nodeSelector: {name: " + n.name + "}}"}
	as.Submit(j.id, rig.Job("", append(defaults, settings...)...))
	as.T.Cleanup(j.cancelAfterFailure)
	return j
}

// cancelAfterFailure frees the node for the next test.
func (j job) cancelAfterFailure() {
	if j.T.Failed() {
		j.T.Log(j.Try("", "why", j.id).Stdout, j.Try("", "logs", j.id).Stdout)
		j.Try("", "cancel", j.id)
	}
}

func (j job) log() string { return j.Logs(j.id) }

func (j job) awaitOutput(text string) {
	j.T.Helper()
	eventually(j.T, fmt.Sprintf("job %s prints %q", j.id, text), func() bool {
		finished := j.Summary(j.id).State.Finished()
		found := strings.Contains(j.log(), text)
		if finished && !found {
			j.T.Fatalf("job %s has ended without printing %q", j.id, text)
		}
		return found
	})
}

// outcome waits for the job's end, which must come in its first attempt.
func (j job) outcome() model.Outcome {
	j.T.Helper()
	rig.Eventually(j.T, "job "+j.id+" ends", func() bool {
		return rig.Ask[model.JobSummary](j.Client, http.MethodGet, "/candor"+j.JobPath(j.id)+":wait?timeout=10s", "").State.Finished()
	})
	attempts := j.Attempts(j.id)
	if len(attempts) != 1 {
		j.T.Fatalf("job %s had %d attempts, want 1:\n%s", j.id, len(attempts), j.Events(j.id+"/taskGroups/group0/tasks/0"))
	}
	return *attempts[0].Outcome
}

// firstOutcome waits for the end of the first attempt of a job that may have more.
func (j job) firstOutcome() (outcome model.Outcome) {
	j.T.Helper()
	eventually(j.T, "the first attempt of "+j.id+" ends", func() bool {
		for _, attempt := range j.Attempts(j.id) {
			if attempt.Number == 0 && attempt.Outcome != nil {
				outcome = *attempt.Outcome
				return true
			}
		}
		return false
	})
	return outcome
}

func (j job) succeeds() model.Outcome {
	j.T.Helper()
	return j.failsWith("")
}

func (j job) failsWith(cause model.Cause) model.Outcome {
	j.T.Helper()
	outcome := j.outcome()
	if outcome.Cause != cause || outcome.Stopped != "" {
		j.T.Fatalf("job %s ended as %+v, want the cause %q", j.id, outcome, cause)
	}
	return outcome
}

// prints checks that the job succeeds, with just this output.
func (j job) prints(want string) {
	j.T.Helper()
	j.succeeds()
	equal(j.T, "the output of "+j.id, j.log(), want)
}

// gate is a file that tasks wait for.
type gate string

func newGate() gate { return gate("/srv/gates/" + uniqueName()) }

// wait returns a shell command that ends once the gate is open.
func (g gate) wait() string { return fmt.Sprintf("until [ -e %s ]; do sleep 1; done", g) }

func (g gate) open(t testing.TB) {
	t.Helper()
	shell(t, "touch "+string(g))
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

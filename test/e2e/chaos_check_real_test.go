//go:build real

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// legal lists the states that an unfinished job may move to. For a finished job, see isReopening.
var legal = map[string]string{
	"QUEUED":                   "SCHEDULED FAILED CANCELLATION_IN_PROGRESS",
	"SCHEDULED":                "RUNNING FAILED CANCELLATION_IN_PROGRESS",
	"RUNNING":                  "SUCCEEDED FAILED CANCELLATION_IN_PROGRESS",
	"CANCELLATION_IN_PROGRESS": "CANCELLED",
}

// isReopening reports whether a move is the one that a retry or a requeue makes a finished job take.
func isReopening(from, to string) bool { return model.JobState(from).Finished() && to == "QUEUED" }

var stateChange = regexp.MustCompile(`Job state is set from (\w+) to (\w+)`)

// checker compares what clients were told with what is stored, and with what tasks recorded themselves.
type checker struct {
	violations []string
	attempts   int
	firstUsers map[string]*trackedJob // by VM
	reuses     int                    // counts the jobs that ran on a VM of another
	charged    model.UsageRow         // what the attempts add up to
	proved     map[string]int         // how often each promise was seen to be kept
}

// These are the promises that a run may never put to the test. It says nothing of one that it has not counted.
const (
	provedObject      = "changes of objects"
	provedOutputs     = "attempts with outputs"
	provedSignal      = "signals"
	provedUpdate      = "updates"
	provedUsage       = "records of use"
	provedWholeStream = "whole streams"
	// Only a long run is sure to see these.
	provedCutStream = "streams that were cut off"
	provedCutLog    = "logs that were cut"
)

func (c *checker) prove(promise string) {
	if c.proved == nil {
		c.proved = map[string]int{}
	}
	c.proved[promise]++
}

// expect is for the tests of the checker. It must have found a violation with these words, or none if they are empty.
func (c *checker) expect(t *testing.T, name, want string) {
	t.Helper()
	found := strings.Join(c.violations, "\n")
	falseAlarm := want == "" && found != ""
	if falseAlarm || !strings.Contains(found, want) {
		t.Errorf("%s: found %q, want %q", name, found, want)
	}
}

// attemptKey names an attempt within its job.
type attemptKey struct{ task, number int }

// evidence is all that is left of a job that has ended.
type evidence struct {
	job      *batchpb.Job
	attempts []model.Attempt
	usage    []model.Attempt // the records of use
	logs     map[attemptKey]string
	notices  map[attemptKey]string
	outputs  map[attemptKey]map[string]string // by path
	errors   string                           // what all tasks wrote to standard error
	notes    []string                         // "TASK RUN LINE", in the order in which tasks wrote them
	signals  []string                         // those that its task has noted
}

func (c *checker) violated(j *trackedJob, format string, args ...any) {
	c.violations = append(c.violations, j.id+": "+fmt.Sprintf(format, args...))
}

func (a *arena) check(jobs []*trackedJob) *checker {
	c := &checker{}
	for _, j := range jobs {
		e := a.gather(j)
		if c.checkJob(j, e) {
			c.files(j, e)
			c.signals(j, e)
			c.updates(j, e)
			c.streams(j, e)
			c.usage(j, e)
		}
	}
	var list struct{ Jobs []model.JobSummary }
	_, text := a.sendUntilAnswered(http.MethodGet, "/candor/v1/projects/-/locations/-/jobs?pageSize=10000", "")
	equal(a.t, "reading the list of jobs", json.Unmarshal([]byte(text), &list), nil)
	c.count(jobs, list.Jobs)
	var report model.UsageReport
	_, text = a.sendUntilAnswered(http.MethodGet, "/candor/v1/usage", "")
	equal(a.t, "reading the report of usage", json.Unmarshal([]byte(text), &report), nil)
	c.usageTotal(report)
	return c
}

// gather collects a job's evidence once it has ended. It starts again if the job changes
// meanwhile, since an unanswered retry or requeue may arrive late.
func (a *arena) gather(j *trackedJob) (e evidence) {
	rig.Eventually(a.t, j.id+" stays as it ended", func() bool {
		e = a.gatherOnce(j)
		_, text := a.sendUntilAnswered(http.MethodGet, j.path(), "")
		return len(jobIn(text).GetStatus().GetStatusEvents()) == len(e.job.GetStatus().GetStatusEvents())
	})
	return e
}

func (a *arena) gatherOnce(j *trackedJob) evidence {
	e := evidence{outputs: map[attemptKey]map[string]string{}}
	rig.Eventually(a.t, j.id+" ends", func() bool {
		_, text := a.sendUntilAnswered(http.MethodGet, j.path(), "")
		e.job = jobIn(text)
		return legal[e.job.GetStatus().GetState().String()] == ""
	})
	if e.job.GetUid() == "" {
		return e
	}
	client := a.servers[0].Client
	client.Project = j.projectName()
	client.Location = j.location
	e.gatherLogs(client, j.id)
	e.attempts = client.Attempts(j.id)
	e.usage = usageRecords(client, j.id)
	if j.hasFiles {
		for _, attempt := range e.attempts {
			e.outputs[attemptKey{attempt.Task, attempt.Number}] = storedOutputs(client, j.id, attempt.Task, attempt.Number)
		}
	}
	e.notes = a.records.Lines(j.name)
	e.signals = a.records.Lines(j.name + ".signals")
	return e
}

func (c *checker) count(jobs []*trackedJob, stored []model.JobSummary) {
	for _, job := range stored {
		if !slices.ContainsFunc(jobs, func(j *trackedJob) bool { return j.uid == job.UID }) {
			c.violations = append(c.violations, job.Name+": no client was told of it, so it is a double")
		}
	}
	if len(stored) < len(jobs) {
		c.violations = append(c.violations, fmt.Sprintf("%d jobs are listed, and %d were acknowledged", len(stored), len(jobs)))
	}
}

// checkJob checks a job's states and its tasks' runs.
func (c *checker) checkJob(j *trackedJob, e evidence) (exists bool) {
	if e.job.GetUid() != j.uid {
		c.violated(j, "an acknowledged job is lost or replaced")
		return false
	}
	path := c.states(j, e.job.GetStatus())
	c.observations(j, path, e.job.GetStatus().GetState().String())
	c.reopenings(j, path, e.attempts)
	c.runs(j, e)
	c.vmUse(j, e)
	return true
}

// states checks and returns the states that the job's events say it has gone through.
func (c *checker) states(j *trackedJob, status *batchpb.JobStatus) []string {
	path := []string{"QUEUED"}
	for _, event := range status.GetStatusEvents() {
		change := stateChange.FindStringSubmatch(event.GetDescription())
		if change == nil {
			continue
		}
		from, to := change[1], change[2]
		isLegal := slices.Contains(strings.Fields(legal[from]), to) || isReopening(from, to)
		if from != path[len(path)-1] || !isLegal {
			c.violated(j, "after %v it moved from %s to %s", path, from, to)
		}
		path = append(path, to)
	}
	if slices.Contains(path, "CANCELLED") && !j.cancelled {
		c.violated(j, "nobody cancelled it")
	}
	return path
}

// observations checks that clients saw the states in the order of the path. A reopened job's path has some states twice.
func (c *checker) observations(j *trackedJob, path []string, final string) {
	rest := path
	for _, seen := range slices.Concat(j.seen, []observation{{state: final, stopped: j.stopped}}) {
		if next := slices.Index(rest, seen.state); next < 0 {
			c.violated(j, "clients saw %v, and its events say %v", j.seen, path)
		} else {
			rest = rest[next:]
		}
		if seen.stopped && model.JobState(seen.state).Active() {
			c.violated(j, "it was %s after an acknowledged cancel", seen.state)
		}
	}
}

// reopenings checks that a job ran again when a client asked for it, and only then. An accepted
// requeue need not show in the path, because it reopens nothing while the job is still running.
func (c *checker) reopenings(j *trackedJob, path []string, attempts []model.Attempt) {
	reopened, afterSuccess := 0, 0
	for i, to := range path[1:] {
		if !isReopening(path[i], to) {
			continue
		}
		reopened++
		if path[i] == "SUCCEEDED" {
			afterSuccess++
		}
	}
	if reopened < j.retries.accepted {
		c.violated(j, "an acknowledged retry is lost: %d were accepted, and its events say %v", j.retries.accepted, path)
	}
	if asked := j.retries.possible() + j.requeues.possible(); reopened > asked {
		c.violated(j, "it was reopened %d times for %d requests", reopened, asked)
	}

	// Only the requeue of a finished job may undo a success, of the job or of a task.
	requeued := min(reopened, j.requeues.possible())
	if afterSuccess > requeued {
		c.violated(j, "it was reopened after its success without a requeue")
	}
	revived, undone := map[int]int{}, map[int]int{} // by task
	for i, a := range attempts {
		if isLatest(attempts, i) || a.State == model.TaskPending {
			continue
		}
		revived[a.Task]++
		if revived[a.Task] > reopened {
			c.violated(j, "task %d was assigned again when it was %s", a.Task, a.State)
		}
		if a.Outcome != nil && a.Outcome.Succeeded() {
			undone[a.Task]++
		}
		if undone[a.Task] > requeued {
			c.violated(j, "a success of task %d was undone without a requeue", a.Task)
		}
	}
}

// isLatest reports whether no attempt of the same task follows. The list is in the order of the tasks.
func isLatest(attempts []model.Attempt, i int) bool {
	return i == len(attempts)-1 || attempts[i+1].Task != attempts[i].Task
}

func (c *checker) runs(j *trackedJob, e evidence) {
	noted := c.noted(j, e.notes)
	attempts := map[int]int{} // by task
	var successes int64
	for i, a := range e.attempts {
		c.attempts++
		text := e.logs[attemptKey{a.Task, a.Number}]
		log := readLog(text)
		if !log.isInOrder {
			c.violated(j, "the log of task %d has a gap or a repeat after line %d of attempt %d", a.Task, log.last, a.Number)
		}
		if strings.Contains(text, cutMark) {
			c.prove(provedCutLog)
		}
		runs := noted[a.Task]
		switch {
		case a.Outcome == nil:
			c.violated(j, "an attempt of task %d has not ended", a.Task)
		case !a.Outcome.Succeeded():
		case log.last != j.beats && !log.endsInCut:
			c.violated(j, "task %d succeeded with %d of its %d lines", a.Task, log.last, j.beats)
		case !isLatest(e.attempts, i): // Only a requeue may undo a success, which reopenings checks.
		case j.recorded && (runs == nil || log.run != "" && runs[len(runs)-1] != log.run):
			c.violated(j, "task %d ran again after its success", a.Task)
		default:
			successes++
		}
		attempts[a.Task]++
	}
	for task, runs := range noted {
		if len(runs) > attempts[task] {
			c.violated(j, "task %d ran %d times in %d attempts", task, len(runs), attempts[task])
		}
	}
	tasks := e.job.GetTaskGroups()[0].GetTaskCount()
	if e.job.GetStatus().GetState() == batchpb.JobStatus_SUCCEEDED && successes != tasks {
		c.violated(j, "it succeeded, and only %d of its %d tasks are known to have", successes, tasks)
	}
}

// noted returns each task's runs in order. A run that writes after a later one has
// begun is a violation, since the two ran at once.
func (c *checker) noted(j *trackedJob, notes []string) map[int][]string {
	runs := map[int][]string{}
	for _, line := range notes {
		var task int
		var run string
		rig.Must(fmt.Sscan(line, &task, &run))
		switch at := slices.Index(runs[task], run); {
		case at < 0:
			runs[task] = append(runs[task], run)
		case at < len(runs[task])-1:
			c.violated(j, "task %d ran twice at once", task)
			return runs
		}
	}
	return runs
}

// awaitNothingHeld waits until no process, container, VM or quota is left.
func (a *arena) awaitNothingHeld() {
	s := a.servers[0]
	for what, isFree := range map[string]func() bool{
		"no task's process is left": func() bool {
			return rig.Run(a.t, rig.Command("sh", "-c", "grep -lzsxF ARENA="+a.records.Path+" /proc/[0-9]*/environ")).Stdout == ""
		},
		"no container is left": func() bool {
			return rig.Run(a.t, rig.Command("docker", "ps", "--all", "--quiet", "--filter", "volume="+a.records.Path)).Stdout == ""
		},
		"no retired supervisor is left": func() bool { return len(rig.Supervisors(a.spools)) == len(a.agents) },
		"no VM is left":                 func() bool { return len(a.cloud.VMs()) == 0 },
		"no VM is on record": func() bool {
			return len(rig.Get[struct{ Machines []any }](s.Client, "/candor/v1/machines").Machines) == 0
		},
		"no quota is held": func() bool {
			return !slices.ContainsFunc(rig.Get[struct{ Quotas []model.QuotaStatus }](s.Client, "/candor/v1/quotas").Quotas, func(q model.QuotaStatus) bool { return q.InUse > 0 })
		},
		"every node is ready and empty": func() bool {
			nodes := rig.Get[struct{ Nodes []model.Node }](s.Client, "/candor/v1/nodes").Nodes
			return len(nodes) == len(a.agents) && !slices.ContainsFunc(nodes, func(n model.Node) bool { return n.Tasks > 0 || n.State != model.NodeReady })
		},
	} {
		rig.Eventually(a.t, what, isFree)
	}
}

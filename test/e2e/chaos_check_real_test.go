//go:build real

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// legal are the states that a job may move to until it has finished. After that, see isReopening.
var legal = map[string]string{
	"QUEUED":                   "SCHEDULED FAILED CANCELLATION_IN_PROGRESS",
	"SCHEDULED":                "RUNNING FAILED CANCELLATION_IN_PROGRESS",
	"RUNNING":                  "SUCCEEDED FAILED CANCELLATION_IN_PROGRESS",
	"CANCELLATION_IN_PROGRESS": "CANCELLED",
}

// isReopening reports whether a move is the one that a retry or a requeue makes a finished job take.
func isReopening(from, to string) bool { return model.JobState(from).Finished() && to == "QUEUED" }

var stateChange = regexp.MustCompile(`Job state is set from (\w+) to (\w+)`)

// checker compares what clients were told with what is stored, and with what tasks noted themselves.
type checker struct {
	violations []string
	attempts   int
}

// evidence is all that is left of a job that has ended.
type evidence struct {
	job      *batchpb.Job
	attempts []model.Attempt
	logs     map[[2]int]string // by task and attempt
	notes    []string          // "TASK RUN LINE", in the order in which tasks wrote them
}

func (c *checker) violated(p *promise, format string, args ...any) {
	c.violations = append(c.violations, p.id+": "+fmt.Sprintf(format, args...))
}

func (a *arena) check(promises []*promise) *checker {
	c := &checker{}
	for _, p := range promises {
		c.judge(p, a.gather(p))
	}
	var list struct{ Jobs []model.JobSummary }
	_, text := a.insist(http.MethodGet, "/candor/v1/projects/-/locations/-/jobs?pageSize=10000", "")
	equal(a.t, "reading the list of jobs", json.Unmarshal([]byte(text), &list), nil)
	c.count(promises, list.Jobs)
	return c
}

// gather reads anew if the job has moved meanwhile, since an unanswered retry or requeue may arrive late.
func (a *arena) gather(p *promise) (e evidence) {
	rig.Eventually(a.t, p.id+" stays as it ended", func() bool {
		e = a.gatherOnce(p)
		_, text := a.insist(http.MethodGet, p.path(), "")
		return len(jobIn(text).GetStatus().GetStatusEvents()) == len(e.job.GetStatus().GetStatusEvents())
	})
	return e
}

func (a *arena) gatherOnce(p *promise) evidence {
	e := evidence{logs: map[[2]int]string{}}
	rig.Eventually(a.t, p.id+" ends", func() bool {
		_, text := a.insist(http.MethodGet, p.path(), "")
		e.job = jobIn(text)
		return legal[e.job.GetStatus().GetState().String()] == ""
	})
	if e.job.GetUid() == "" {
		return e
	}
	client := a.servers[0].Client
	client.Location = p.location
	for page := (model.LogPage{More: true}); page.More; {
		page = rig.Get[model.LogPage](client, "/candor"+p.path()+"/logs?cursor="+page.Cursor)
		for _, entry := range page.Entries {
			if entry.Stream == model.Stdout {
				e.logs[[2]int{entry.Task, entry.Attempt}] += string(entry.Data)
			}
		}
	}
	e.attempts, e.notes = client.Attempts(p.id), a.records.Lines(p.name)
	return e
}

func (c *checker) count(promises []*promise, stored []model.JobSummary) {
	for _, job := range stored {
		if !slices.ContainsFunc(promises, func(p *promise) bool { return p.uid == job.UID }) {
			c.violations = append(c.violations, job.Name+": no client was told of it, so it is a double")
		}
	}
	if len(stored) < len(promises) {
		c.violations = append(c.violations, fmt.Sprintf("%d jobs are listed, and %d were acknowledged", len(stored), len(promises)))
	}
}

func (c *checker) judge(p *promise, e evidence) {
	if e.job.GetUid() != p.uid {
		c.violated(p, "an acknowledged job is lost or replaced")
		return
	}
	path := c.states(p, e.job.GetStatus())
	c.sightings(p, path, e.job.GetStatus().GetState().String())
	c.reopenings(p, path, e.attempts)
	c.runs(p, e)
}

// states returns those that the job's events say it has gone through.
func (c *checker) states(p *promise, status *batchpb.JobStatus) []string {
	path := []string{"QUEUED"}
	for _, event := range status.GetStatusEvents() {
		change := stateChange.FindStringSubmatch(event.GetDescription())
		if change == nil {
			continue
		}
		from, to := change[1], change[2]
		isLegal := slices.Contains(strings.Fields(legal[from]), to) || isReopening(from, to)
		if from != path[len(path)-1] || !isLegal {
			c.violated(p, "after %v it moved from %s to %s", path, from, to)
		}
		path = append(path, to)
	}
	if slices.Contains(path, "CANCELLED") && !p.cancelled {
		c.violated(p, "nobody cancelled it")
	}
	return path
}

// sightings checks that clients saw the states in the order of the path, in which a reopened job has some twice.
func (c *checker) sightings(p *promise, path []string, final string) {
	rest := path
	for _, seen := range slices.Concat(p.seen, []sighting{{state: final, stopped: p.stopped}}) {
		if next := slices.Index(rest, seen.state); next < 0 {
			c.violated(p, "clients saw %v, and its events say %v", p.seen, path)
		} else {
			rest = rest[next:]
		}
		if seen.stopped && model.JobState(seen.state).Active() {
			c.violated(p, "it was %s after an acknowledged cancel", seen.state)
		}
	}
}

// reopenings checks that a job ran again when a client asked for it, and only then. An accepted
// requeue need not show in the path, because it reopens nothing while the job is still running.
func (c *checker) reopenings(p *promise, path []string, attempts []model.Attempt) {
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
	if reopened < p.retries.accepted {
		c.violated(p, "an acknowledged retry is lost: %d were accepted, and its events say %v", p.retries.accepted, path)
	}
	if asked := p.retries.possible() + p.requeues.possible(); reopened > asked {
		c.violated(p, "it was reopened %d times for %d requests", reopened, asked)
	}

	// Only the requeue of a finished job may undo a success, of the job or of a task.
	requeued := min(reopened, p.requeues.possible())
	if afterSuccess > requeued {
		c.violated(p, "it was reopened after its success without a requeue")
	}
	undone := map[int]int{}
	for _, a := range attempts {
		succeeded := a.Outcome != nil && a.Outcome.Succeeded()
		if !succeeded || a.State == model.TaskSucceeded {
			continue
		}
		undone[a.Task]++
		if undone[a.Task] > requeued {
			c.violated(p, "a success of task %d was undone without a requeue", a.Task)
		}
	}
}

func (c *checker) runs(p *promise, e evidence) {
	noted, attempts, states, successes := c.noted(p, e.notes), map[int]int{}, map[int]model.TaskState{}, int64(0)
	for _, a := range e.attempts {
		c.attempts++
		lines := strings.Split(e.logs[[2]int{a.Task, a.Number}], "\n")
		lines = lines[:len(lines)-1]
		run, _, _ := strings.Cut(e.logs[[2]int{a.Task, a.Number}], " ")
		for i, line := range lines {
			if line != fmt.Sprint(run, " ", i+1) {
				c.violated(p, "the log of task %d has a gap or a repeat: %q", a.Task, lines)
				break
			}
		}
		switch runs, before := noted[a.Task], cmp.Or(states[a.Task], model.TaskPending); {
		case before != model.TaskPending:
			c.violated(p, "task %d was assigned again when it was %s", a.Task, before)
		case a.Outcome == nil:
			c.violated(p, "an attempt of task %d has not ended", a.Task)
		case !a.Outcome.Succeeded():
		case len(lines) != p.beats:
			c.violated(p, "task %d succeeded with %d of its %d lines", a.Task, len(lines), p.beats)
		case a.State != model.TaskSucceeded: // A requeue has undone this success, so the task may run again.
		case p.recorded && (runs == nil || runs[len(runs)-1] != run):
			c.violated(p, "task %d ran again after its success", a.Task)
		default:
			successes++
		}
		attempts[a.Task]++
		states[a.Task] = a.State
	}
	for task, runs := range noted {
		if len(runs) > attempts[task] {
			c.violated(p, "task %d ran %d times in %d attempts", task, len(runs), attempts[task])
		}
	}
	if tasks := e.job.GetTaskGroups()[0].GetTaskCount(); e.job.GetStatus().GetState() == batchpb.JobStatus_SUCCEEDED && successes != tasks {
		c.violated(p, "it succeeded, and only %d of its %d tasks are known to have", successes, tasks)
	}
}

// noted lists each task's runs in order. One that writes after another has begun ran beside it.
func (c *checker) noted(p *promise, notes []string) map[int][]string {
	runs := map[int][]string{}
	for _, line := range notes {
		var task int
		var run string
		rig.Must(fmt.Sscan(line, &task, &run))
		switch at := slices.Index(runs[task], run); {
		case at < 0:
			runs[task] = append(runs[task], run)
		case at < len(runs[task])-1:
			c.violated(p, "task %d ran twice at once", task)
			return runs
		}
	}
	return runs
}

// nothingIsHeld waits until no process, container, VM or quota is left.
func (a *arena) nothingIsHeld() {
	s := a.servers[0]
	for what, isFree := range map[string]func() bool{
		"no task's process is left": func() bool {
			return rig.Run(a.t, rig.Command("sh", "-c", "grep -lzsxF ARENA="+a.records.Path+" /proc/[0-9]*/environ")).Stdout == ""
		},
		"no container is left": func() bool {
			return rig.Run(a.t, rig.Command("docker", "ps", "--all", "--quiet", "--filter", "volume="+a.records.Path)).Stdout == ""
		},
		"no VM is left": func() bool { return len(a.cloud.VMs()) == 0 },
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

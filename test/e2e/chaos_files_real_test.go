//go:build real

package e2e

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// writeResults makes two outputs from the run's name and the uploaded file. They appear together and whole.
const writeResults = `mkdir new && echo "$run" > new/run && cat new/run input > new/copy && mv new results || exit; `

// input is the file that is uploaded with a job. No two jobs have the same, so the nodes must fetch each.
func (j *trackedJob) input() string { return randomBytes(j.name, 100<<10) }

// submitWithFiles has the command line upload a folder and submit the job, and repeats that until the job exists.
func (a *arena) submitWithFiles(j *trackedJob, file string) {
	folder := rig.NewFolder(a.t)
	folder.Write("input", j.input())
	j.id = j.name
	rig.Eventually(a.t, j.id+" is submitted with its folder", func() bool {
		submitted := a.commandLine(j).Try(file, "submit", "--name", j.id, "--upload", folder.Path, "--output", "results", "-")
		_, answer := a.sendUntilAnswered(http.MethodGet, j.path(), "")
		j.uid = jobIn(answer).GetUid()
		if submitted.Code == 0 && j.uid == "" {
			a.t.Errorf("%s: an acknowledged job is lost: %s", j.id, answer)
		}
		return j.uid != ""
	})
}

// storeOutputs lets a task end during a fault of its node, so that its outputs meet that fault. It reports whether the task has succeeded.
func (a *arena) storeOutputs(j *trackedJob, during disturber) bool {
	j.hasFiles = true
	if !a.startUrgent(j, a.script(j, "true")) {
		return false
	}
	during(a.latestAttempt(j).Node, func() {
		a.hurry(j)
		time.Sleep(lease / 3) // This is the length of the fault, which the lease outlasts.
	})
	var state model.JobState
	rig.Eventually(a.t, j.id+" ends", func() bool {
		state = a.observe(j)
		return state.Finished()
	})
	return state == model.JobSucceeded
}

var lackOfRoom = regexp.MustCompile(`no space left|disk is full|does not fit|has no room`)

// files checks that each stored output is what its attempt wrote, and that none is missing in silence.
func (c *checker) files(j *trackedJob, e evidence) {
	if !j.hasFiles {
		return
	}
	for _, a := range e.attempts {
		key := attemptKey{a.Task, a.Number}
		stored := e.outputs[key]
		run := readLog(e.logs[key]).run
		hasWritten := run != "" // A task prints only after it has written its results.
		for name, content := range stored {
			if run == "" {
				run, _, _ = strings.Cut(content, "\n")
			}
			written := map[string]string{"results/run": run + "\n", "results/copy": run + "\n" + j.input()}
			if content != written[name] {
				c.violated(j, "the output %s of task %d is not intact in attempt %d", name, a.Task, a.Number)
			}
		}
		if a.Outcome == nil {
			continue
		}
		cause := a.Outcome.Cause
		if cause == model.CauseOutputFailed && !lackOfRoom.MatchString(a.Outcome.Detail) {
			c.violated(j, "task %d lost outputs, and not for a full disk: %s", a.Task, a.Outcome.Detail)
		}
		if cause == model.CauseLaunchFailed && !lackOfRoom.MatchString(a.Outcome.Detail) {
			c.violated(j, "task %d could not start, and not for a full disk: %s", a.Task, a.Outcome.Detail)
		}
		hasFailedItself := cause == model.CauseExitCode || cause == model.CauseTaskTimeout
		mayHaveWarned := strings.Contains(e.notices[key], model.OutputsNotStored) || strings.Contains(e.logs[key], cutMark)
		areOwed := a.Outcome.Succeeded() || hasFailedItself && hasWritten && !mayHaveWarned
		switch {
		case !areOwed:
		case len(stored) != 2:
			c.violated(j, "task %d has %d of its 2 outputs in attempt %d", a.Task, len(stored), a.Number)
		default:
			c.prove(provedOutputs)
		}
	}
}

// Each case is one attempt that has written its results.
func TestTheCheckerJudgesOutputs(t *testing.T) {
	j := &trackedJob{hasFiles: true}
	outputsOf := func(run string) map[string]string {
		return map[string]string{"results/run": run + "\n", "results/copy": run + "\n" + j.input()}
	}
	failed := model.Outcome{Cause: model.CauseExitCode}
	for name, test := range map[string]struct {
		outcome       model.Outcome
		stored        map[string]string
		notices, want string
	}{
		"stored":                   {stored: outputsOf("a")},
		"its node was lost":        {outcome: model.Outcome{Cause: model.CauseNodeLost}},
		"the disk was full":        {outcome: model.Outcome{Cause: model.CauseOutputFailed, Detail: `"a" does not fit`}},
		"a failed task's, warned":  {outcome: failed, notices: model.OutputsNotStored},
		"a failed task's, missing": {outcome: failed, want: "0 of its 2 outputs"},
		"one is missing":           {stored: map[string]string{"results/run": "a\n"}, want: "1 of its 2 outputs"},
		"another attempt's":        {stored: outputsOf("b"), want: "not intact"},
		"half of one":              {outcome: model.Outcome{Cause: model.CauseNodeLost}, stored: map[string]string{"results/copy": "a\n"}, want: "not intact"},
		"given up in an outage":    {outcome: model.Outcome{Cause: model.CauseOutputFailed, Detail: "EOF"}, want: "lost outputs"},
		"the upload was damaged":   {outcome: model.Outcome{Cause: model.CauseLaunchFailed, Detail: "damaged"}, want: "could not start"},
	} {
		c := &checker{}
		c.files(j, evidence{
			attempts: []model.Attempt{{Outcome: &test.outcome}},
			logs:     map[attemptKey]string{{}: "a 1\n"},
			notices:  map[attemptKey]string{{}: test.notices},
			outputs:  map[attemptKey]map[string]string{{}: test.stored},
		})
		c.expect(t, name, test.want)
	}
}

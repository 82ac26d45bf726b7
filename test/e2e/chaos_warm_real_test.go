//go:build real

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// chaosIdleTimeout is short enough for VMs to expire among the faults, and long enough for some to find a next job.
const chaosIdleTimeout = "4s"

// foundLeft begins a line in which a task on a VM names a file of another job.
const foundLeft = "found left: "

// vmJob leaves files on its VM and its scratch disk, after it has named those of other jobs that it finds there.
func (a *arena) vmJob(j *trackedJob) string {
	j.location = region
	j.recorded = false
	look := `for file in /tmp/left-* /mnt/scratch/left-*; do [ ! -e $file ] || [ ${file##*/} = left-$BATCH_JOB_UID ] || echo "` + foundLeft + `$file" >&2; done; `
	leave := "touch /tmp/left-$BATCH_JOB_UID /mnt/scratch/left-$BATCH_JOB_UID || exit; "
	return a.job(look+leave+a.script(j, "true"), "maxRetryCount: 5", "volumes: [{deviceName: scratch, mountPath: /mnt/scratch}]",
		machine("machineType: e2-standard-2, provisioningModel: SPOT, disks: [{deviceName: scratch, newDisk: {sizeGb: 10}}]"))
}

// runWorkflow runs one VM job after another while faults are injected, so that there is always a VM to pass
// on. Two projects take turns. If no VM has passed on by then, it goes on for a few jobs.
func (a *arena) runWorkflow(injecting context.Context) (all []*trackedJob) {
	const jobsInTurn = 3
	var lastVM string
	hasPassedOn := false
	for calm := 0; injecting.Err() == nil || !hasPassedOn && calm < 2*calmRounds; {
		if injecting.Err() != nil {
			calm++
		}
		j := &trackedJob{name: fmt.Sprint("step", len(all)), project: []string{"default", "other"}[len(all)/jobsInTurn%2], beats: 5}
		all = append(all, j)
		a.submit(j, a.vmJob(j))
		var state model.JobState
		rig.Eventually(a.t, j.id+" ends", func() bool {
			_, text := a.sendUntilAnswered(http.MethodGet, j.path(), "")
			state = model.JobState(jobIn(text).GetStatus().GetState().String())
			return state.Finished()
		})
		if state == model.JobSucceeded {
			vm := a.latestAttempt(j).Node
			hasPassedOn = hasPassedOn || vm == lastVM
			lastVM = vm
		}
	}
	return all
}

// vmUse checks that a job has found nothing of another on its VMs, and has shared none with another project.
func (c *checker) vmUse(j *trackedJob, e evidence) {
	for line := range strings.Lines(e.errors) {
		if file, isLeft := strings.CutPrefix(line, foundLeft); isLeft {
			c.violated(j, "its VM still had another job's %s", strings.TrimSpace(file))
		}
	}
	if c.firstUsers == nil {
		c.firstUsers = map[string]*trackedJob{}
	}
	hasReused := false
	for _, attempt := range e.attempts {
		if attempt.Zone == "" {
			continue
		}
		first := c.firstUsers[attempt.Node]
		switch {
		case first == nil:
			c.firstUsers[attempt.Node] = j
		case first.projectName() != j.projectName():
			c.violated(j, "it shared the VM %s with %s of another project", attempt.Node, first.id)
		case first != j:
			hasReused = true
		}
	}
	if hasReused {
		c.reuses++
	}
}

func TestTheCheckerSeesAVMPassOnWrongly(t *testing.T) {
	onVM := []model.Attempt{{Node: "vm", Zone: zoneA}}
	for want, next := range map[string]struct{ project, errors string }{
		"":                       {errors: "a warning\n"},
		"of another project":     {project: "other"},
		"another job's /tmp/old": {errors: foundLeft + "/tmp/old\n"},
	} {
		c := &checker{}
		c.vmUse(&trackedJob{id: "first"}, evidence{attempts: onVM})
		c.vmUse(&trackedJob{id: "next", project: next.project}, evidence{attempts: onVM, errors: next.errors})
		c.expect(t, "the next job", want)
		if want == "" {
			equal(t, "the reuses", c.reuses, 1)
		}
	}
}

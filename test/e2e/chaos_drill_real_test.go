//go:build real

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// commands are the routes behind `candor retry` and `scontrol requeue`.
var commands = []string{"retry", "requeue"}

// tally counts the commands by how far they got. The load and the drills share it.
type tally struct {
	mu     sync.Mutex
	counts map[[2]string]int // by command and stage
}

// These are the stages of a command. One that completes a drill is also counted under the name of its cut.
const (
	stageTyped    = "typed"
	stageAccepted = "accepted"
	stageCutOff   = "accepted while a node had been cut off for longer than the lease"
	// stageOutlived is counted under the name of a restart, when a task has run on through it.
	stageOutlived = "outlived"
)

func (t *tally) add(command, stage string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[[2]string]int{}
	}
	t.counts[[2]string{command, stage}]++
}

func (t *tally) count(command, stage string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[[2]string{command, stage}]
}

func (t *tally) report(command string) string {
	var parts []string
	for _, stage := range []string{stageTyped, stageAccepted, stageCutOff} {
		parts = append(parts, fmt.Sprint(t.count(command, stage), " ", stage))
	}
	for _, cut := range cuts {
		parts = append(parts, fmt.Sprintf("%d restarted a task stranded by %q", t.count(command, cut), cut))
	}
	return command + ": " + strings.Join(parts, ", ")
}

// command sends a retry or a requeue. It reports whether the server accepted
// it while a node had been cut off for longer than the lease.
func (a *arena) command(j *trackedJob, command string) bool {
	sent, body := &j.retries, ""
	if command == "requeue" {
		sent, body = &j.requeues, "{}"
	}
	began := time.Now()
	possibleBefore := sent.possible()
	isAccepted := a.ask(j, command, body, sent)
	a.typed.add(command, stageTyped)
	mayHaveReopened := sent.possible() > possibleBefore
	if mayHaveReopened {
		j.stopped = false
	}
	if !isAccepted {
		return false
	}
	a.typed.add(command, stageAccepted)
	if !a.cutOffSince(began.Add(-lease)) {
		return false
	}
	a.typed.add(command, stageCutOff)
	return true
}

// drill cuts off the node of a task that has no automatic retries, and sends a command once
// the server has given the task up. Random faults seldom bring these together in a short run.
type drill struct{ command, cut string }

func allDrills() (all []drill) {
	for _, cut := range cuts {
		for _, command := range commands {
			all = append(all, drill{command: command, cut: cut})
		}
	}
	return all
}

// drillsLeft returns the drills that have never been completed.
func (a *arena) drillsLeft() []drill {
	return slices.DeleteFunc(allDrills(), func(d drill) bool { return a.typed.count(d.command, d.cut) > 0 })
}

const (
	// drillGap leaves all nodes to the other faults for a while.
	drillGap = 5 * time.Second
	// calmRounds allows for what the last faults have left behind, such as a server that is still starting.
	calmRounds = 3
)

// startUrgent submits a task without automatic retries, whose priority takes it past the
// load's backlog, and waits until it runs. It reports false if the job finishes first.
func (a *arena) startUrgent(j *trackedJob, script string) bool {
	a.submit(j, a.job(script, "maxRetryCount: 0", "priority: 99"))
	return a.awaitCopy(j, 1)
}

// runDrills takes the drills in turn while faults are injected. Since a fault can
// spoil a drill, it then makes up for those that were never completed.
func (a *arena) runDrills(injecting context.Context) (all []*trackedJob) {
	newJob := func() *trackedJob {
		j := longJob(fmt.Sprint("drill", len(all)))
		all = append(all, j)
		return j
	}
	drills := allDrills()
	for turn := 0; injecting.Err() == nil; turn++ {
		a.runDrill(drills[turn%len(drills)], newJob())
		a.runRestartDrill(restarts[turn%len(restarts)], newJob(), a.restart)
		select {
		case <-injecting.Done():
		case <-time.After(drillGap):
		}
	}
	for range calmRounds {
		for _, d := range a.drillsLeft() {
			a.runDrill(d, newJob())
		}
		for _, restart := range restarts {
			if a.typed.count(restart, stageOutlived) == 0 {
				a.runRestartDrill(restart, newJob(), a.restartWhileServersStall)
			}
		}
	}
	return all
}

// runDrill counts the drill only if a second copy of the task ran while the node of the first was cut off.
func (a *arena) runDrill(d drill, j *trackedJob) {
	defer a.hurry(j)
	if !a.startUrgent(j, a.script(j, "true")) {
		return
	}
	node := a.latestAttempt(j).Node
	a.claimWhenFree(node)
	heal := a.begin(a.faultOn(node, d.cut))
	defer heal()
	cutAt := time.Now()

	// Another fault may have ended the task before the cut, or moved it to another node.
	attempt := a.latestAttempt(j)
	isStranded := attempt.Node == node && attempt.Number == 0 && attempt.Outcome == nil
	if !isStranded {
		return
	}
	rig.Eventually(a.t, "the server gives up the task of "+j.id, func() bool {
		attempt = a.latestAttempt(j)
		return attempt.Outcome != nil || attempt.Number > 0
	})
	failedAsLost := attempt.Number == 0 && attempt.State == model.TaskFailed && attempt.Outcome.Cause == model.CauseNodeLost
	if !failedAsLost {
		return
	}

	// The server counts the lease from the last heartbeat, which came a little before the cut.
	rig.Eventually(a.t, "the cut has outlasted the lease", func() bool { return time.Since(cutAt) > lease })
	if !a.command(j, d.command) {
		return
	}
	if a.awaitCopy(j, 2) {
		a.typed.add(d.command, d.cut)
	}
}

// runRestartDrill restarts the agent under a running task, and counts the drill if that first attempt succeeds.
// Another fault may spoil it, as by keeping the servers away for a whole lease. The checker looks at the task's log.
func (a *arena) runRestartDrill(restart string, j *trackedJob, strike func(node, restart string)) {
	defer a.hurry(j)
	if !a.startUrgent(j, a.script(j, "true")) {
		return
	}
	strike(a.latestAttempt(j).Node, restart)
	a.hurry(j)
	var attempt model.Attempt
	rig.Eventually(a.t, "the task of "+j.id+" ends", func() bool {
		attempt = a.latestAttempt(j)
		return attempt.Outcome != nil
	})
	if attempt.Number == 0 && attempt.Outcome.Succeeded() {
		a.typed.add(restart, stageOutlived)
	}
}

func (a *arena) restart(node, restart string) {
	a.claimWhenFree(node)
	a.begin(a.faultOn(node, restart))()
}

// restartWhileServersStall is for when no other faults strike. On a busy machine an agent may take longer to
// start than this short lease lasts, and a server that wakes gives every node a whole new one.
func (a *arena) restartWhileServersStall(node, restart string) {
	for _, s := range a.servers {
		defer frozen(s.Process)()
	}
	a.restart(node, restart)
	for i, agent := range a.agents {
		if nodeName(i) == node {
			rig.Eventually(a.t, "the agent has started", func() bool { return strings.Contains(agent.Stderr(), "no connection to the server") })
		}
	}
}

// proofLines is how many lines a copy must note. An earlier copy that still ran would write between them.
const proofLines = 10

// awaitCopy waits until the nth run of a job's one task has noted some lines. It reports false if the job finishes first.
func (a *arena) awaitCopy(j *trackedJob, nth int) (ran bool) {
	rig.Eventually(a.t, fmt.Sprintf("copy %d of %s runs", nth, j.id), func() bool {
		// Each copy that gets far enough notes a line with this number once.
		copies := 0
		for _, note := range a.records.Lines(j.name) {
			if strings.HasSuffix(note, fmt.Sprint(" ", proofLines)) {
				copies++
			}
		}
		ran = copies >= nth
		return ran || a.observe(j).Finished()
	})
	return ran
}

// latestAttempt returns the latest attempt of a job that has one task, which must have been assigned.
func (a *arena) latestAttempt(j *trackedJob) model.Attempt {
	var page struct{ Attempts []model.Attempt }
	_, text := a.sendUntilAnswered(http.MethodGet, "/candor"+j.path()+"/attempts", "")
	equal(a.t, "reading the attempts", json.Unmarshal([]byte(text), &page), nil)
	if len(page.Attempts) == 0 {
		a.t.Fatalf("%s has run, and has no attempt: %s", j.id, text)
	}
	return page.Attempts[len(page.Attempts)-1]
}

func (a *arena) faultOn(target, name string) fault {
	all := a.faults()
	return all[slices.IndexFunc(all, func(f fault) bool { return f.target == target && f.name == name })]
}

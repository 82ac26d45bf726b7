package agent

import (
	"syscall"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// daemons is a script that prints its own process id and those of three children that detach from it.
const daemons = `
setsid sleep 600 & a=$!
b=$(env -i setsid sh -c 'sleep 600 >/dev/null 2>&1 & echo $!')
c=$( (sleep 600 >/dev/null & echo $!) )
echo $$ $a $b $c
`

func TestATimeoutNamesItsLimit(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	for _, c := range []struct{ task, runnable, cause, says string }{
		{"0.3s", "600s", "TASK_TIMEOUT", "the task's maxRunDuration of "},
		{"600s", "0.3s", "RUNNABLE_TIMEOUT", "the runnable's timeout of "},
		{"0.3s", "0.3s", "TASK_TIMEOUT", "the task's maxRunDuration of "},
	} {
		a := s.assign("maxRunDuration: " + c.task + "\nrunnables: [{script: {text: sleep 600}, displayName: slow, timeout: " + c.runnable + "}]")
		outcome := a.ends(c.cause, model.ExitTimeout)
		equal(t, outcome.Limit, model.Duration(300*time.Millisecond))
		equal(t, outcome.Elapsed >= outcome.Limit, true)
		equal(t, outcome.RunnableName, "slow")
		for _, stream := range []model.Stream{model.Notice, model.AgentLog} {
			contains(t, a.log(stream), "runnable 0 (slow) timed out: "+c.says+"0.3s was exceeded after "+outcome.Elapsed.String())
		}
	}
}

func TestWhatRunsAfterATimeout(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	const always = "\n  - {script: {text: echo always}, alwaysRun: true}"

	a := s.assign("runnables:\n  - {script: {text: sleep 600}, timeout: 0.1s}" + always)
	a.ends("RUNNABLE_TIMEOUT", model.ExitTimeout)
	equal(t, a.log(model.Stdout), "always\n")

	s.assign("runnables:\n  - {script: {text: sleep 600}, timeout: 0.1s, ignoreExitStatus: true}" + always).prints("always\n")

	a = s.assign("maxRunDuration: 0.1s\nrunnables:\n  - {script: {text: sleep 600}, ignoreExitStatus: true}" + always)
	a.ends("TASK_TIMEOUT", model.ExitTimeout)
	equal(t, a.log(model.Stdout), "")

	s.assign("runnables: [{barrier: {}, timeout: 0.1s}]").ends("RUNNABLE_TIMEOUT", model.ExitTimeout)
}

// withAndWithoutCgroups runs a test on a node that has cgroups if this user may
// make them, and on one that does not.
func withAndWithoutCgroups(t *testing.T, test func(*testing.T, *server, *node)) {
	t.Parallel()
	for name, change := range map[string]func(*server, *node){"as it is": func(*server, *node) {}, "unprivileged": unprivileged} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, n := connect(t, change)
			test(t, s, n)
		})
	}
}

func TestNoProcessOutlivesItsTask(t *testing.T) {
	withAndWithoutCgroups(t, func(t *testing.T, s *server, _ *node) {
		bystander := s.assign(script(daemons + "sleep 600"))
		others := bystander.pids()

		a := s.assign(script(daemons))
		a.ends("", 0)
		wantGone(t, a.pids())

		a = s.assign(script(daemons + "sleep 600"))
		pids := a.pids()
		a.stop(model.StopCancelled)
		a.ends("CANCELLED", 0)
		wantGone(t, pids)

		awaitStates(t, others, "S")
	})
}

func TestADaemonLivesUntilItsTaskEndsOrItsRunnableTimesOut(t *testing.T) {
	withAndWithoutCgroups(t, func(t *testing.T, s *server, _ *node) {
		a := s.assign(`runnables:
  - script: {text: "setsid sleep 600 & echo $! >early"}
  - {script: {text: "(setsid sleep 600 & echo $! >late); sleep 600"}, timeout: 1s, ignoreExitStatus: true}
  - script: {text: "cat early; kill -0 $(cat early) && ! kill -0 $(cat late)"}`)
		a.ends("", 0)
		wantGone(t, a.pids())
	})
}

func TestAStopSignalsFirstAndKillsAfterTheGrace(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	a := s.assign(`runnables:
  - script: {text: "trap 'echo saving' TERM; echo $$; while :; do sleep 0.05; done"}
  - {script: {text: echo always}, alwaysRun: true}`)
	pids := a.pids()
	a.stop(model.StopCancelled)
	a.ends("CANCELLED", 0)
	wantGone(t, pids)
	contains(t, a.log(model.Stdout), "saving")
	lacks(t, a.log(model.Stdout), "always")
	contains(t, a.log(model.Notice), "the job was cancelled")
}

func TestAStoppedAgentEndsItsTasksAndSaysSo(t *testing.T) {
	t.Parallel()
	s, n := connect(t)
	a := s.assign(script(daemons + "sleep 600"))
	pids := append(a.pids(), n.supervisor())
	n.signal(syscall.SIGTERM)
	a.ends("NODE_SHUTDOWN", 0)
	code, _ := n.wait()
	equal(t, code, 0)
	s.await("the agent to say that it is leaving", func() bool { return s.leaving })
	awaitStates(t, pids, "-")
}

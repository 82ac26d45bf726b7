package agent

import (
	"strings"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

func (a *attempt) signal(seq int, signal model.Signal, target model.SignalTarget) {
	order := agentproto.Signal{Attempt: a.id, Seq: seq, Delivery: model.Delivery{Signal: signal, Target: target}}
	a.server.send(agentproto.FromServer{Signal: []agentproto.Signal{order}})
}

func (a *attempt) setLimit(limit time.Duration) {
	a.server.send(agentproto.FromServer{Limit: []agentproto.Limit{{Attempt: a.id, MaxRunDuration: model.Duration(limit)}}})
}

// program is a command that handles SIGUSR1 while it waits for a helper, and then says how the helper is.
const program = `sh -c 'sleep 600 & trap "sleep 0.1; kill $! && echo helper lives; exit" USR1; echo ready; while :; do wait; done'`

func TestASignalSparesTheProcessesThatDoNotExpectIt(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	for _, shell := range []string{"#!/bin/sh\n", "#!/bin/bash\n", "#!/bin/bash\ntrap true EXIT\n"} {
		a := s.assign(script(shell + program + " | cat\necho script lives"))
		a.awaitOutput("ready")
		a.signal(1, "USR1", "")
		a.prints("ready\nhelper lives\nscript lives\n")
	}

	a := s.assign(script("#!/bin/bash\ntrap true EXIT; sleep 600 & trap 'kill $! && echo helper lives; exit 0' USR1; echo ready; while :; do wait; done"))
	a.awaitOutput("ready")
	a.signal(1, "USR1", "")
	a.prints("ready\nhelper lives\n")
}

func TestASignalThatNoProcessExpectsEndsTheTask(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	for _, signal := range []model.Signal{"USR1", "INT", "TERM", "KILL"} {
		a := s.assign(script("echo ready; while :; do sleep 0.1; done"))
		a.awaitOutput("ready")
		a.signal(1, signal, "")
		a.ends("SIGNAL", 128+signal.Number())
	}
}

func TestATargetChoosesTheProcessesOfASignal(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	a := s.assign(script(`trap 'echo script' USR1; sh -c 'trap "echo child" USR1; echo ready; while :; do sleep 0.1; done' & until wait; do :; done`))
	a.awaitOutput("ready")
	a.signal(1, "USR1", model.SignalSteps)
	a.awaitLog(model.Notice, "SIGUSR1 reached no process")
	a.signal(2, "USR1", model.SignalScript)
	a.awaitOutput("script")
	a.signal(3, "KILL", model.SignalAll)
	a.ends("SIGNAL", 137)
	equal(t, a.log(model.Stdout), "ready\nscript\n")

	a = s.assign(script(program + "; echo script lives"))
	a.awaitOutput("ready")
	a.signal(1, "USR1", model.SignalAll)
	a.ends("SIGNAL", 138)
}

// listens prints each SIGUSR1, and exits at SIGUSR2.
const listens = `trap 'echo one' USR1; trap 'exit 0' USR2; echo ready; while :; do sleep 0.05; done`

func TestARepeatedOrderSendsNoSecondSignal(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	a := s.assign(script(listens))
	a.awaitOutput("ready")
	a.signal(1, "USR1", "")
	a.awaitOutput("one")
	a.signal(1, "USR1", "")
	a.signal(2, "USR2", "")
	a.prints("ready\none\n")
}

func TestTheWarningFollowsTheTimeLimit(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	a := s.assign(script(listens)+"maxRunDuration: 7200s", func(task *assignment) {
		task.WarnSignal = &model.WarnSignal{Signal: "USR1", Before: model.Duration(time.Hour)}
	})
	a.awaitOutput("ready")
	a.setLimit(time.Hour)
	a.awaitOutput("one\n")
	a.setLimit(50 * time.Minute) // The task has been warned of this end.
	a.setLimit(3 * time.Hour)
	a.setLimit(40 * time.Minute)
	a.awaitOutput("one\none\n")
	a.setLimit(time.Millisecond)
	equal(t, a.ends("TASK_TIMEOUT", model.ExitTimeout).Limit, model.Duration(time.Millisecond))
	equal(t, strings.Count(a.log(model.Notice), "is sent SIGUSR1"), 2)
}

func TestAnEarlyWarningWaitsForItsHandler(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	a := s.assign(script(`sleep 0.5; trap 'echo warned; exit 0' USR1; while :; do sleep 0.05; done`)+"maxRunDuration: 600s", func(task *assignment) {
		task.WarnSignal = &model.WarnSignal{Signal: "USR1", Before: model.Duration(time.Hour)}
	})
	a.prints("warned\n")
}

func TestARunnablesTimeoutHoldsOnceItsTaskHasMoreTime(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	task := newAssignment(t, "runnables: [{script: {text: sleep 600}, timeout: 1s}]\nmaxRunDuration: 0.001s")
	a := &attempt{server: s, id: task.Attempt, streams: map[model.Stream][]byte{}}
	s.update(func() { s.attempts[a.id] = a })
	s.send(agentproto.FromServer{Assign: []assignment{task}, Limit: []agentproto.Limit{{Attempt: a.id}}})
	a.ends("RUNNABLE_TIMEOUT", model.ExitTimeout)
}

func TestAStopHasTheNoticeOfItsReason(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	out := t.TempDir() + "/out"
	a := s.assign(script("echo began; sleep 600"), func(task *assignment) {
		task.Launch = model.Launch{Output: &model.Path{Name: out}, StopNotice: "stopped", StopNotices: map[model.StopReason]model.Template{model.StopRequeued: "again"}}
	})
	a.awaitOutput("began")
	a.stop(model.StopRequeued)
	a.ends("REQUEUED", 0)
	contains(t, textOf(t, out), "again\n")
	lacks(t, textOf(t, out), "stopped")
}

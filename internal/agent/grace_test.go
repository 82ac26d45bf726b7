package agent

import (
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

func withGrace(grace time.Duration) func(*assignment) {
	return func(task *assignment) { task.GracePeriod = new(model.Duration(grace)) }
}

func TestATaskHasItsGracePeriodToSaveItsWork(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	// Saving takes longer than the default grace.
	saves := script("trap 'sleep 2.5; echo saved; exit 0' TERM; echo $$; sleep 600 & wait")
	long := s.assign(saves, withGrace(time.Hour))
	preempted := s.assign(saves)
	timedOut := s.assign(saves+"maxRunDuration: 2s", withGrace(time.Hour))
	none := s.assign(saves, withGrace(0))
	for a, reason := range map[*attempt]model.StopReason{long: model.StopCancelled, preempted: model.StopPreempted, none: model.StopPreempted} {
		a.pids()
		a.stop(reason)
	}
	long.ends("CANCELLED", 0)
	preempted.ends("PREEMPTED", 0)
	timedOut.ends("TASK_TIMEOUT", model.ExitTimeout)
	none.ends("PREEMPTED", 0)
	for _, a := range []*attempt{long, preempted, timedOut} {
		contains(t, a.log(model.Stdout), "saved")
	}
	lacks(t, none.log(model.Stdout), "saved")
}

func TestALongGraceHoldsUpNeitherAFinishedTaskNorAStaleOne(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	s.assign(script("trap '' TERM; sleep 600 &"), withGrace(time.Hour)).ends("", 0)

	a := s.assign(script("trap 'echo deaf' TERM; echo $$; while :; do sleep 0.05; done"), withGrace(time.Hour))
	a.pids()
	a.stop(model.StopCancelled)
	a.awaitOutput("deaf")
	a.stop(model.StopStale)
	a.ends("CANCELLED", 0)
}

func TestATaskThatIsStoppedDuringARunnablesGraceGetsOnlyOneMore(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	// The second runnable outlasts its timeout until the first one's daemon has been told to stop too.
	a := s.assign(`runnables:
  - script: {text: "(trap 'touch told; exit' TERM; while :; do sleep 0.05; done) >/dev/null 2>&1 &"}
  - {script: {text: "trap 'echo deaf' TERM; until [ -e told ]; do sleep 0.05; done"}, timeout: 1s}`, withGrace(time.Hour))
	a.awaitOutput("deaf")
	a.stop(model.StopCancelled)
	a.ends("RUNNABLE_TIMEOUT", model.ExitTimeout)
}

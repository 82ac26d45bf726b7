//go:build real

package agent

import (
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

func TestASignalReachesTheProgramInAContainer(t *testing.T) {
	t.Parallel()
	s, _ := connect(t, withDocker)
	a := s.assign(runnables("background: true, "+shell("sleep 600; true"), shell(program+" | cat; echo script lives")))
	a.awaitOutput("ready")
	a.signal(1, "USR1", "")
	a.prints("ready\nhelper lives\nscript lives\n")

	a = s.assign(runnables(shell("trap 'echo warned; exit 0' USR2; sleep 600 & wait"))+"\nmaxRunDuration: 600s", func(task *assignment) {
		task.WarnSignal = &model.WarnSignal{Signal: "USR2", Before: model.Duration(time.Hour), Target: model.SignalScript}
	})
	a.prints("warned\n")
}

func TestASignalReachesASandboxedScript(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	a := s.assign(script(program+"; echo script lives"), inSandbox(70000))
	a.awaitOutput("ready")
	a.signal(1, "USR1", "")
	a.prints("ready\nhelper lives\nscript lives\n")
}

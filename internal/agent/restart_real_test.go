//go:build real

package agent

import (
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

func TestAContainerOutlivesItsAgent(t *testing.T) {
	t.Parallel()
	s, n := connect(t, withDocker)
	dir := openDir(t)
	text, open := counterIn(t, dir)
	a := s.assign(runnables(shell(text, "volumes: ["+dir+":"+dir+"]")))
	a.awaitOutput("\n3\n")
	n.kill()
	eventually(t, "output while there is no agent", func() bool { return n.spooledBytes() > 2000 })

	n.env = append(n.env, "TZ=New") // The new supervisor must leave the old one's container alone.
	n.start()
	s.awaitHello(2)
	s.assign(runnables(shell("echo new"))).prints("new\n")
	open()
	wantWholeCount(t, a)
}

func TestNoContainerOutlivesAKilledSupervisor(t *testing.T) {
	t.Parallel()
	s, n := connect(t, withDocker)
	a := s.assign(runnables(shell("echo up; sleep 600", "blockExternalNetwork: true")))
	a.awaitOutput("up")
	check(t, syscall.Kill(n.supervisor(), syscall.SIGKILL))
	a.ends("NODE_LOST", model.ExitNodeLost)
	equal(t, n.containers(), "")
}

func TestAContainerHasItsGracePeriod(t *testing.T) {
	t.Parallel()
	s, _ := connect(t, withDocker)
	a := s.assign(runnables(shell("trap 'sleep 3; echo saved; exit' TERM; echo up; sleep 600 & wait")), withGrace(time.Hour))
	a.awaitOutput("up")
	a.stop(model.StopCancelled)
	a.ends("CANCELLED", 0)
	equal(t, a.log(model.Stdout), "up\nsaved\n")
}

func TestContainersPauseWithoutALease(t *testing.T) {
	t.Parallel()
	s, n := connect(t, withDocker, withShortLease)
	a := s.assign(runnables(shell("trap 'echo ran again' TERM; echo up; sleep 600 & wait")))
	a.awaitOutput("up")

	n.signal(syscall.SIGSTOP)
	n.awaitContainers("paused")
	n.signal(syscall.SIGCONT)
	n.awaitContainers("running")

	s.goAway(http.StatusServiceUnavailable)
	n.awaitContainers("paused")
	s.update(func() { s.stale = []agentproto.Stop{{Attempt: a.id, Reason: model.StopStale}} })
	s.comeBack()
	a.ends("STALE", 0)
	equal(t, a.log(model.Stdout), "up\n")
}

//go:build real

package agent

import (
	"net/http"
	"syscall"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

func TestNoContainerOutlivesAKilledAgent(t *testing.T) {
	t.Parallel()
	s, n := connect(t, withDocker)
	spec := runnables(shell("echo up; sleep 600", "blockExternalNetwork: true"))

	s.assign(spec).awaitOutput("up")
	n.signal(syscall.SIGKILL)
	n.awaitContainers("")

	n.start()
	s.awaitHello(2)
	a := s.assign(spec)
	a.awaitOutput("up")
	n.killWithItsWatchdog()
	equal(t, n.containers(), "running")
	n.start()
	a.ends("NODE_LOST", model.ExitNodeLost)
	equal(t, n.containers(), "")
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

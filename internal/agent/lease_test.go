package agent

import (
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

const shortLease = 2 * time.Second

func withShortLease(s *server, _ *node) { s.update(func() { s.lease = shortLease }) }

func TestWithoutALeaseTasksPause(t *testing.T) {
	t.Parallel()
	for name, cut := range map[string]func(*server){
		"the server is away": func(s *server) { s.goAway(http.StatusServiceUnavailable) },
		"frames get lost":    func(s *server) { s.update(func() { s.deaf = true }) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, _ := connect(t, withShortLease)
			wait, open := gate(t)
			retried := s.assign(script(daemons + wait))
			stale := s.assign(script("trap 'echo ran again' TERM CONT; echo $$; sleep 600 & wait"))
			retriedPIDs, stalePIDs := retried.pids(), stale.pids()

			cut(s)
			awaitStates(t, append(retriedPIDs[1:], stalePIDs...), "T")

			s.update(func() { s.stale = []agentproto.Stop{{Attempt: stale.id, Reason: model.StopStale}} })
			s.comeBack()
			stale.ends("STALE", 0)
			lacks(t, stale.log(model.Stdout), "ran again")
			retried.awaitLog(model.Notice, "resumed")
			open()
			retried.ends("", 0)
			equal(t, strings.HasPrefix(retried.log(model.Notice), "candor: paused"), true)
		})
	}
}

func TestATimeoutFiresWhileTheServerIsAway(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	a := s.assign(script("echo $$; sleep 600") + "maxRunDuration: 2s")
	pids := a.pids()
	s.goAway(http.StatusServiceUnavailable)
	awaitStates(t, pids, "-")
	s.comeBack()
	a.ends("TASK_TIMEOUT", model.ExitTimeout)
}

func TestPausedTimeCountsAgainstNoLimit(t *testing.T) {
	t.Parallel()
	const limit = 4 * time.Second
	s, _ := connect(t, withShortLease)
	wait, open := gate(t)
	a := s.assign(script("echo $$; "+wait) + "maxRunDuration: " + limit.String())
	a.pids()
	began := time.Now()

	s.goAway(http.StatusServiceUnavailable)
	eventually(t, "the limit to pass on the wall's clock", func() bool { return time.Since(began) > limit })
	open()
	s.comeBack()
	a.ends("", 0)
}

func TestTheTasksOfAFrozenAgentPause(t *testing.T) {
	t.Parallel()
	s, n := connect(t, withShortLease)
	pids := s.assign(script(daemons + "exec sleep 600")).pids()

	n.signal(syscall.SIGSTOP)
	awaitStates(t, pids, "T")
	n.signal(syscall.SIGCONT)
	s.awaitHello(2)
	awaitStates(t, pids, "S")
}

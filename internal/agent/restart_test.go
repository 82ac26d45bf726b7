package agent

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/candor-batch/candor/internal/agent/supervisor/contract"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/internal/shared/remove"
)

// counter prints its process id, and then counts until the gate opens.
func counter(t *testing.T) (text string, open func()) { return counterIn(t, openDir(t)) }

func counterIn(t *testing.T, dir string) (text string, open func()) {
	path := filepath.Join(dir, "gate")
	text = "echo $$; i=0; until [ -e " + path + " ]; do i=$((i+1)); echo $i; sleep 0.01; done; echo last $i; exit 7"
	return text, func() { check(t, os.WriteFile(path, nil, 0o644)) }
}

// wantWholeCount checks that a counter has run once, and that all of its output and its exit code have arrived.
func wantWholeCount(t *testing.T, a *attempt) {
	t.Helper()
	a.ends("EXIT_CODE", 7)
	_, counted, _ := strings.Cut(a.log(model.Stdout), "\n")
	lines := strings.Count(counted, "\n") - 1
	equal(t, counted, numbers(lines)+fmt.Sprintln("last", lines))
}

func TestTasksOutliveTheirAgent(t *testing.T) {
	t.Parallel()
	for signal, wantCode := range map[syscall.Signal]int{syscall.SIGKILL: -1, syscall.SIGUSR2: 0} {
		t.Run(signal.String(), func(t *testing.T) {
			withAndWithoutCgroups(t, func(t *testing.T, s *server, n *node) {
				text, open := counter(t)
				a := s.assign(script(text))
				a.awaitOutput("\n3\n")
				first := n.supervisor()
				n.signal(signal)
				code, _ := n.wait()
				equal(t, code, wantCode)
				eventually(t, "output while there is no agent", func() bool { return n.spooledBytes() > 2000 })

				n.start()
				equal(t, s.awaitHello(2).Attempts, []model.AttemptID{a.id})
				s.assign(script("echo new")).prints("new\n")
				equal(t, n.supervisor(), first)
				open()
				wantWholeCount(t, a)
				s.update(func() { equal(t, s.leaving, false) })
			})
		})
	}
}

func (n *node) spooledBytes() (total int64) {
	entries, _ := os.ReadDir(filepath.Join(n.config.DataDir, spoolDir))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			total += info.Size()
		}
	}
	return total
}

func TestTasksEndAndTimeOutWithoutAnAgent(t *testing.T) {
	t.Parallel()
	s, n := connect(t)
	wait, open := gate(t)
	twoSteps := s.assign("runnables: [{script: {text: 'echo $$; " + wait + "'}}, {script: {text: echo second; exit 3}}]")
	slow := s.assign(script("echo $$; sleep 600") + "maxRunDuration: 3s")
	pids := slices.Concat(twoSteps.pids(), slow.pids(), []int{n.supervisor()})
	n.kill()
	open()
	awaitStates(t, pids, "-") // With nothing left to run, the supervisor exits too.

	n.start()
	twoSteps.ends("EXIT_CODE", 3)
	contains(t, twoSteps.log(model.Stdout), "second")
	slow.ends("TASK_TIMEOUT", model.ExitTimeout)
}

func TestTasksPauseIfNoAgentComesBack(t *testing.T) {
	t.Parallel()
	s, n := connect(t, withShortLease)
	pids := s.assign(script(daemons + "exec sleep 600")).pids()
	n.kill()
	awaitStates(t, pids, "T")
	n.start()
	awaitStates(t, pids, "S")
}

func TestAnAgentWithOtherSettingsRetiresTheSupervisor(t *testing.T) {
	t.Parallel()
	s, n := connect(t, func(_ *server, n *node) { n.env = append(n.env, "TZ=Old") })
	text, open := counter(t)
	old := s.assign(script(text))
	cancelled := s.assign(script("echo $$; sleep 600"))
	old.pids()
	cancelled.pids()
	first := n.supervisor()
	n.signal(syscall.SIGUSR2)
	n.wait()

	n.env = append(n.env, "TZ=New")
	n.start()
	equal(t, len(s.awaitHello(2).Attempts), 2)
	s.assign(script("echo $TZ")).prints("New\n")
	equal(t, len(n.supervisors()), 2)
	// The job's one slot is still filled by its attempt under the old supervisor.
	s.assign(script("true"), func(task *assignment) {
		task.Attempt = model.AttemptID{Job: old.id.Job, Task: 1}
		task.Slots = 1
	}).ends("UNUSED", 0)
	cancelled.stop(model.StopCancelled)
	cancelled.ends("CANCELLED", 0)

	open()
	wantWholeCount(t, old)
	awaitStates(t, []int{first}, "-")
	s.assign(script("echo $TZ")).prints("New\n")
	s.update(func() { equal(t, len(s.hellos), 2) })
	slots, err := contract.Slots(datadir.Dir(n.config.DataDir))
	check(t, err)
	equal(t, len(slots), 1)
}

func TestAnAgentThatCannotStartLeavesTheTasksAlone(t *testing.T) {
	t.Parallel()
	s, n := connect(t)
	text, open := counter(t)
	a := s.assign(script(text))
	a.pids()
	n.kill()

	n.config.TaskUser = "no-such-user"
	n.start().failsWith("--task-user no-such-user")
	n.config.TaskUser = ""
	n.config.Name = "node-2"
	n.start().failsWith("tasks of the node node-1 still run")
	n.config.Name = "node-1"
	s.update(func() { s.refusal = "this agent is too new" })
	n.start().failsWith("too new")
	s.update(func() { s.refusal = "" })

	n.start()
	open()
	wantWholeCount(t, a)
}

func TestAnAgentThatIsSentAwayStopsItsTasks(t *testing.T) {
	t.Parallel()
	s, n := connect(t)
	pids := s.assign(script(daemons + "sleep 600")).pids()
	s.send(agentproto.FromServer{Refusal: "another agent has connected"})
	n.failsWith("another agent has connected")
	wantGone(t, pids)
}

func TestTheTasksOfAKilledSupervisorAreEndedAndReported(t *testing.T) {
	withAndWithoutCgroups(t, func(t *testing.T, s *server, n *node) {
		a := s.assign(script(daemons + "sleep 600"))
		pids := a.pids()
		check(t, syscall.Kill(n.supervisor(), syscall.SIGKILL))
		contains(t, a.ends("NODE_LOST", model.ExitNodeLost).Detail, "supervisor died")
		wantGone(t, pids)
		s.assign(script("echo next")).prints("next\n")
	})
}

func TestTheAgentEndsAKilledSupervisorsTasksIfNoOtherCanStart(t *testing.T) {
	withAndWithoutCgroups(t, func(t *testing.T, s *server, n *node) {
		a := s.assign(script(daemons + "exec sleep 600"))
		pids := a.pids()
		obstacle := filepath.Join(n.config.DataDir, "pulls.json")
		check(t, os.Mkdir(obstacle, 0o755))
		check(t, syscall.Kill(n.supervisor(), syscall.SIGKILL))
		awaitStates(t, pids, "-")
		check(t, os.Remove(obstacle))
		a.ends("NODE_LOST", model.ExitNodeLost)
	})
}

func TestTasksCanBeStoppedWithNeitherAgentNorSupervisor(t *testing.T) {
	t.Parallel()
	s, n := connect(t)
	pids := s.assign(script(daemons + "exec sleep 600")).pids()
	n.kill()
	check(t, syscall.Kill(n.supervisor(), syscall.SIGKILL))
	check(t, StopTasks(t.Context(), datadir.Dir(n.config.DataDir)))
	awaitStates(t, pids, "-")
}

func TestAnAgentThatIsStoppedAsItStartsRequeuesTheTasks(t *testing.T) {
	t.Parallel()
	s, n := connect(t)
	a := s.assign(script("echo $$; sleep 600"))
	a.pids()
	first := n.supervisor()
	n.kill()
	check(t, syscall.Kill(first, syscall.SIGSTOP)) // This holds the next agent up for a moment.
	n.start()
	eventually(t, "the agent's id", func() bool {
		text, _ := datadir.Dir(n.config.DataDir).Read(datadir.AgentPID)
		return text == fmt.Sprint(n.cmd.Process.Pid)
	})
	n.stop()
	a.ends("NODE_SHUTDOWN", 0)
}

func TestTheNextAgentEndsWhatAKilledSupervisorHasLeft(t *testing.T) {
	withAndWithoutCgroups(t, func(t *testing.T, s *server, n *node) {
		a := s.assign(script(daemons + "exec sleep 600"))
		pids := a.pids()
		n.kill()
		check(t, syscall.Kill(n.supervisor(), syscall.SIGKILL))
		awaitStates(t, pids, "S")
		n.start()
		s.awaitHello(2)
		wantGone(t, pids)
		a.ends("NODE_LOST", model.ExitNodeLost)
	})
}

func TestAKilledSupervisorTakesNoOtherSupervisorsTasksAlong(t *testing.T) {
	withAndWithoutCgroups(t, func(t *testing.T, s *server, n *node) {
		old := s.assign(script(daemons + "exec sleep 600"))
		oldPIDs := old.pids()
		first := n.supervisor()
		n.kill()
		n.env = append(n.env, "TZ=New")
		n.start()
		s.awaitHello(2)
		text, open := counter(t)
		a := s.assign(script("touch mine; " + strings.Replace(text, "exit 7", "rm mine && exit 7", 1)))
		a.pids()

		check(t, syscall.Kill(first, syscall.SIGKILL))
		old.ends("NODE_LOST", model.ExitNodeLost)
		wantGone(t, oldPIDs)
		n.supervisor()
		open()
		wantWholeCount(t, a)
	})
}

func TestAStoppedSupervisorIsContinuedInTimeToPauseItsTasks(t *testing.T) {
	t.Parallel()
	s, n := connect(t, withShortLease)
	pids := s.assign(script(daemons + "exec sleep 600")).pids()
	s.goAway(http.StatusServiceUnavailable)
	check(t, syscall.Kill(n.supervisor(), syscall.SIGSTOP))
	awaitStates(t, pids, "T")
}

func TestASupervisorThatIsSentSIGTERMRequeuesItsTasksAndIsReplaced(t *testing.T) {
	t.Parallel()
	s, n := connect(t)
	a := s.assign(script("echo $$; sleep 600"))
	a.pids()
	check(t, syscall.Kill(n.supervisor(), syscall.SIGTERM))
	a.ends("NODE_SHUTDOWN", 0)
	equal(t, s.awaitHello(2).Status.Info.Fault, "")
	s.assign(script("echo next")).prints("next\n")
}

func TestASupervisorWhoseDataFolderIsRemovedStopsItsTasks(t *testing.T) {
	t.Parallel()
	s, n := connect(t)
	pids := append(s.assign(script("echo $$; sleep 600")).pids(), n.supervisor())
	n.kill()
	check(t, remove.Tree(n.config.DataDir))
	awaitStates(t, pids, "-")
}

func TestAnAgentRefusesASupervisorOfAnUnknownVersion(t *testing.T) {
	t.Parallel()
	n := newNode(t, newServer(t))
	slot := contract.Slot{DataDir: datadir.Dir(n.config.DataDir)}
	check(t, os.MkdirAll(string(slot.Dir()), 0o700))
	held, err := lock(t.Context(), slot.Dir().Path(contract.LockFile), 0)
	check(t, err)
	defer held.Close()
	listener, err := slot.Dir().Listen(contract.Socket)
	check(t, err)
	defer listener.Close()
	go func() {
		if socket, err := listener.Accept(); err == nil {
			_ = contract.NewConn(socket.(*net.UnixConn)).Send(contract.Pulse{Version: contract.Version + 1})
		}
	}()
	n.start().failsWith(fmt.Sprint("it speaks version ", contract.Version+1))
}

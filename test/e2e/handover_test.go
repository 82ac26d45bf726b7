package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/test/rig"
)

// countUntil notes its start, and prints numbers until a gate opens.
func countUntil(f rig.Folder, gate string) string {
	return fmt.Sprintf("echo $$ >> %s; i=0; until [ -e %s ]; do i=$((i+1)); echo $i; sleep 0.02; done; exit 7", f.File("starts"), f.File(gate))
}

func awaitMoreOutput(t *testing.T, c rig.Client, id string) {
	t.Helper()
	before := c.Logs(id)
	rig.Eventually(t, id+" prints more", func() bool { return len(c.Logs(id)) > len(before) })
}

func wantOneWholeRun(t *testing.T, c rig.Client, f rig.Folder, id string) {
	t.Helper()
	c.Await(id, model.JobFailed)
	equal(t, "the exit code", onlyFailure(t, c, id).ExitCode, 7)
	equal(t, "starts", len(f.Lines("starts")), 1)
	for i, line := range strings.Fields(c.Logs(id)) {
		if line != fmt.Sprint(i+1) {
			t.Fatalf("line %d of the log is %q", i+1, line)
		}
	}
}

func localAgentPID(s *rig.Server) int {
	text := rig.Must(datadir.Dir(s.Folder.Path(datadir.LocalNode)).Read("agent.pid"))
	return rig.Must(strconv.Atoi(text))
}

func TestTheLocalNodesTasksOutliveRestartsAndAnUpgrade(t *testing.T) {
	t.Parallel()
	s, f := rig.StartEmbedded(t), rig.NewFolder(t)
	s.Submit("long", rig.Job(countUntil(f, "go")))
	awaitMoreOutput(t, s.Client, "long")

	localAgent := localAgentPID(s)
	equal(t, "killing the agent", syscall.Kill(localAgent, syscall.SIGKILL), nil)
	rig.Eventually(t, "the agent has died", func() bool { return !rig.Alive(strconv.Itoa(localAgent)) })
	awaitMoreOutput(t, s.Client, "long")

	for _, program := range []string{rig.Program, rig.CopyOfProgram(t)} {
		s.Signal(syscall.SIGUSR2)
		exits(t, s.Wait(), 0)
		s.RestartAs(program)
		awaitMoreOutput(t, s.Client, "long")
	}
	s.Submit("new", rig.Job("true"))
	s.Await("new", model.JobSucceeded)
	equal(t, "supervisors after the upgrade", len(rig.Supervisors(string(s.Folder))), 2)

	f.Open("go")
	wantOneWholeRun(t, s.Client, f, "long")
	rig.Eventually(t, "the old supervisor exits", func() bool { return len(rig.Supervisors(string(s.Folder))) == 1 })
}

func TestAGangOutlivesTheUpgradeOfItsAgent(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t, "--no-local-node"), rig.NewFolder(t)
	command := s.AgentCommand("worker")
	agent := rig.Launch(t, command)
	first := rig.Script(fmt.Sprintf("echo up >> %s; [ $BATCH_TASK_INDEX = 0 ] || { %s; }", f.File("starts"), f.Gate("go")))
	s.Submit("gang", rig.Job("", "taskCount: 2", runnables(first, "{barrier: {}}", rig.Script("echo passed"))))
	f.AwaitLines("starts", 2)
	agent.Signal(syscall.SIGUSR2)
	exits(t, agent.Wait(), 0)
	s.AwaitNode("worker", model.NodeNotResponding)
	f.Open("go")

	rig.Launch(t, rig.Command(rig.CopyOfProgram(t), command.Args[1:]...))
	s.Await("gang", model.JobSucceeded)
	equal(t, "the log", s.Logs("gang"), "passed\npassed\n")
	equal(t, "attempts", len(s.Attempts("gang")), 2)
}

func TestAServerWithoutALocalNodeRequeuesTheTasksThatWereLeftToIt(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t), rig.NewFolder(t)
	s.Submit("long", rig.Job(countUntil(f, "never")))
	pid := f.AwaitLines("starts", 1)[0]
	s.Signal(syscall.SIGUSR2)
	exits(t, s.Wait(), 0)
	equal(t, "the task lives", rig.Alive(pid), true)
	s.Restart("--no-local-node")
	equal(t, "the task lives", rig.Alive(pid), false)
	s.AwaitNode("local", model.NodeStopped)
	equal(t, "why it was stopped", s.Attempts("long")[0].Outcome.Stopped, model.StopShutdown)
}

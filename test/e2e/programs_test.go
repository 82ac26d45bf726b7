package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/internal/shared/sibling"
	"github.com/candor-batch/candor/test/rig"
)

func TestEachProgramOffersEveryCommand(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"candor", sibling.Server, sibling.Agent} {
		program := filepath.Join(filepath.Dir(rig.Program), name)
		run := func(args ...string) rig.Result { return rig.Run(t, rig.Command(program, args...)) }
		exits(t, run("--help"), 0, "Run the server", "Join this machine", "Fill an empty data folder", "squeue")
		exits(t, run("serve", "--help"), 0, "candor serve", "--local-cpus")
		exits(t, run("help", "restore"), 0, "candor restore FILE", "--without-key")
		exits(t, run("__complete", "agent", "--reset"), 0, "--reset-script")
		exits(t, run("--name", "n", "agent"), 2, "--server is missing")
	}
}

func TestAMissingProgramIsNamedWithTheLineThatInstallsIt(t *testing.T) {
	t.Parallel()
	program := rig.CopyOfProgram(t)
	folder := filepath.Dir(program)
	wantMissing := func(name string, args ...string) {
		t.Helper()
		exits(t, rig.Run(t, rig.Command(program, args...)), 1, folder+"/"+name+" is missing", "GOBIN="+folder+" go install ./cmd/...")
	}
	equal(t, "removing the agent", os.Remove(filepath.Join(folder, sibling.Agent)), nil)
	wantMissing(sibling.Agent, "agent")
	wantMissing(sibling.Agent, "help", "agent")
	wantMissing(sibling.Agent, "serve", "--data-dir", t.TempDir(), "--listen", "127.0.0.1:0")
	equal(t, "removing the server", os.Remove(filepath.Join(folder, sibling.Server)), nil)
	wantMissing(sibling.Server, "serve")
	exits(t, rig.Run(t, rig.Command(program, "run", "--", "true")), 1, sibling.Server+" is missing")
}

// replaceAgentUnder restarts a server from a copy of the programs, and then gives the name of its agent to a program that only fails.
func replaceAgentUnder(t *testing.T, s *rig.Server) {
	t.Helper()
	program := rig.CopyOfProgram(t)
	s.Stop()
	s.RestartAs(program)
	agentProgram := filepath.Join(filepath.Dir(program), sibling.Agent)
	equal(t, "removing the agent", os.Remove(agentProgram), nil)
	equal(t, "installing another", os.Symlink("/bin/false", agentProgram), nil)
}

func TestTheLocalNodeKeepsTheServersAgentWhenTheFileIsReplaced(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	replaceAgentUnder(t, s)
	first := localAgentPID(s)
	equal(t, "killing the agent", syscall.Kill(first, syscall.SIGKILL), nil)
	rig.Eventually(t, "another agent has started", func() bool { return localAgentPID(s) != first })
	s.Submit("after", rig.Job("true"))
	s.Await("after", model.JobSucceeded)
	exits(t, s.Stop(), 0)
}

func TestTheAgentsProgramStopsTasksThatHaveNoAgent(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t), rig.NewFolder(t)
	s.Submit("long", rig.Job(countUntil(f, "never")))
	pid := f.AwaitLines("starts", 1)[0]
	s.Signal(syscall.SIGUSR2)
	exits(t, s.Wait(), 0)
	unattended := func(action string) rig.Result {
		program := filepath.Join(filepath.Dir(rig.Program), sibling.Agent)
		return rig.Run(t, rig.Command(program, "unattended", action, s.Folder.Path(datadir.LocalNode)))
	}
	equal(t, "the busy node", unattended("node"), rig.Result{Stdout: "local\n"})
	exits(t, unattended("stop"), 0)
	equal(t, "the task lives", rig.Alive(pid), false)
}

package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

func TestRunNeedsNoServerAndLeavesNothing(t *testing.T) {
	t.Parallel()
	f := rig.NewFolder(t)
	run := func(t *testing.T, file string) *rig.Process {
		scratch := rig.NewFolder(t).Path
		t.Cleanup(func() { equal(t, "what is left", len(rig.Must(os.ReadDir(scratch))), 0) })
		cmd := rig.Command(rig.Program, "run", "-")
		cmd.Env = append(cmd.Env, "TMPDIR="+scratch)
		cmd.Stdin = strings.NewReader(file)
		return rig.Launch(t, cmd)
	}
	t.Run("success", func(t *testing.T) {
		r := run(t, rig.Job("echo hello")).Wait()
		exits(t, r, 0, "SUCCEEDED")
		equal(t, "standard output", r.Stdout, "hello\n")
	})
	t.Run("too large", func(t *testing.T) {
		exits(t, run(t, rig.Job("true", cpus(4000))).Wait(), 1, "4000 CPUs", "largest node")
	})
	t.Run("interrupted", func(t *testing.T) {
		p := run(t, rig.Job("echo $$ > "+f.File("pid")+"; exec sleep 600"))
		pid := f.AwaitLines("pid", 1)[0]
		p.Signal(syscall.SIGINT)
		exits(t, p.Wait(), 1, "CANCELLED")
		equal(t, "the task lives", rig.Alive(pid), false)
	})
}

func TestCommandsFollowAJob(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t), rig.NewFolder(t)
	equal(t, "submit", s.Try(rig.Job("echo one; "+f.Gate("go")+"; echo two; exit 4"), "submit", "-", "--name", "train").Stdout, "train\n")
	follower := rig.Launch(t, s.CLI("logs", "-f", "train"))
	rig.Eventually(t, "the first line arrives", func() bool { return follower.Stdout() == "one\n" })
	contains(t, s.Do("jobs"), "train", "RUNNING")

	// The follower must not notice a restart of the server.
	s.Kill()
	f.Open("go")
	s.Restart()
	equal(t, "the followed log", follower.Wait().Stdout, "one\ntwo\n")
	for _, name := range []string{"train", "1", "projects/default/locations/local/jobs/train"} {
		exits(t, s.Try("", "wait", name), 1, "exited with code 4")
	}
	exits(t, s.Try(s.Do("describe", "train"), "submit", "-", "--name", "again", "--wait"), 1, "again failed")
	s.Do("delete", "train")
	exits(t, s.Try("", "why", "train"), 2, "not found")

	s.Submit("waits", held)
	s.Do("cancel", "waits")
	s.Await("waits", model.JobCancelled)
	s.Stop()
	exits(t, s.Try("", "jobs"), 3, "cannot reach the server")
}

func TestTheCLIFindsItsFoldersServer(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	exits(t, rig.Run(t, rig.Command(rig.Program, "token", "--data-dir", string(s.Folder))), 0, s.Token)
	exits(t, rig.Run(t, rig.Command(rig.Program, "nodes", "--data-dir", string(s.Folder))), 0, "local", "READY")
	exits(t, rig.Run(t, rig.Command(rig.Program, "nodes", "--data-dir", string(s.Folder), "--url", s.URL)), 2, "no token")
}

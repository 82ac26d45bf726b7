package e2e

import (
	"os"
	"syscall"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/exectest"
	"github.com/candor-batch/candor/test/rig"
)

func TestExecEntersAScript(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	s.Submit("train", rig.Job(exectest.Script, "environment: {variables: {HOME: "+rig.NewFolder(t).Path+"}}")) // The shell must leave the tester's files alone.
	exectest.Check(t, s.Client, "train")
}

func TestExecChoosesItsTaskAndItsPlace(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	f := rig.NewFolder(t)
	s.Submit("pair", rig.Job("", "taskCount: 2", "parallelism: 2", runnables(
		rig.Script("sleep 600", "background: true", "environment: {variables: {PART: helper}}"),
		rig.Script("[ $BATCH_TASK_INDEX = 1 ] || "+f.Gate("go"), "environment: {variables: {PART: main}}"),
		"{barrier: {}}",
	)))
	const who = "echo $BATCH_TASK_INDEX $PART"
	equal(t, "right after the submission", s.Do("exec", "pair", "--", "sh", "-c", who), "0 main\n")
	rig.Eventually(t, "the task at the barrier is entered beside its helper", func() bool {
		return s.Do("exec", "pair", "--task", "1", "--", "sh", "-c", who) == "1 helper\n"
	})
	equal(t, "without a dash", s.Do("exec", "1", "echo", "plain"), "plain\n")
	equal(t, "an argument that is not UTF-8", s.Do("exec", "pair", "--", "printf", "%s", "\xff"), "\xff")
	exits(t, s.Try("", "exec", "pair", "--task", "2", "--", "true"), 2, "task")
	exits(t, s.Try("", "exec", "pair", "--task", "-1", "--", "true"), 2, "counts from 0")
	exits(t, s.Try("", "exec", "--", "true"), 2, "JOB is missing")
	exits(t, s.Try("", "exec", "pair", "grep", "--", "-x"), 2, "put -- right before the command")
	exits(t, s.Try("", "exec", "nothing", "--", "true"), 2, "not found")

	unreadable := s.CLI("exec", "pair", "--", "cat")
	folder := rig.Must(os.Open(f.Path))
	defer folder.Close()
	unreadable.Stdin = folder
	exits(t, rig.Run(t, unreadable), 1, "read standard input")

	s.Submit("huge", rig.Job("true", cpus(4)))
	exits(t, s.Try("", "exec", "huge", "--", "true"), 2, "not running yet", "CPU")
}

func TestExecIsNoPartOfItsTasksWork(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	f := rig.NewFolder(t)
	s.Submit("plain", rig.Job("sleep 600"))
	guest := rig.Launch(t, s.CLI("exec", "plain", "--", "sh", "-c", hears(f, "guest")))
	f.AwaitLines("ready", 1)
	// If the guest's handler counted, the task would be spared the signal.
	s.Do("signal", "plain", "USR1")
	s.Await("plain", model.JobFailed)
	contains(t, guest.Wait().Stderr, "the task has ended")
	equal(t, "who heard it", len(f.Lines("heard")), 0)

	s.Submit("patient", rig.Job("sleep 600", "candor: {gracePeriod: 600s}"))
	stubborn := rig.Launch(t, s.CLI("exec", "patient", "--", "sh", "-c", "trap '' HUP TERM; echo $$ > "+f.File("pid")+"; sleep 600"))
	pid := f.AwaitLines("pid", 1)[0]
	s.Do("cancel", "patient")
	s.Await("patient", model.JobCancelled)
	exits(t, stubborn.Wait(), 137, "the task has ended")
	equal(t, "whether it is alive", rig.Alive(pid), false)
}

func TestExecLeavesAtTheSecondInterruptAndWhenItsServerGoes(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	s.Agent("n1")
	f := rig.NewFolder(t)
	s.Submit("train", rig.Job("sleep 600"))
	deaf := rig.Launch(t, s.CLI("exec", "train", "--", "sh", "-c", "trap '' INT; echo $$ >> "+f.File("pids")+"; sleep 600"))
	f.AwaitLines("pids", 1)
	rig.Eventually(t, "the client leaves", func() bool {
		deaf.Signal(syscall.SIGINT)
		return deaf.Exited()
	})

	screen := rig.InTerminal(t, s.CLI("exec", "train", "--", "sh", "-c", "echo $$ >> "+f.File("pids")+"; sleep 600"))
	pids := f.AwaitLines("pids", 2)
	rig.Eventually(t, "the terminal is raw", screen.IsRaw)
	s.Kill()
	exits(t, screen.Wait(), 3, "the command was cut off")
	equal(t, "whether the terminal is restored", screen.IsRestored(), true)
	rig.Eventually(t, "both commands have ended", func() bool { return !rig.Alive(pids[0]) && !rig.Alive(pids[1]) })
	s.Restart()
	rig.Eventually(t, "the task can be entered again", func() bool { return s.Try("", "exec", "train", "--", "true").Code == 0 })
}

func TestExecEntersABatchScriptsFolderOnEachOfItsNodes(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	s.Agent("n1")
	s.Agent("n2")
	sh := slurmShell(s.Client)
	sh.run("WORD=hello sbatch --nodes 2 --wrap 'sleep 600'")
	for _, task := range []string{"0", "1"} {
		got := s.Do("exec", "1", "--task", task, "--", "sh", "-c", "echo $(pwd) $WORD $SLURM_JOB_ID")
		equal(t, "the place of task "+task, got, sh.dir.Path+" hello 1\n")
	}
}

// The reader is away for longer than a script's filter may stall.
func TestExecWaitsForAFilterThatItsReaderHoldsUp(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	s.Submit("train", rig.Job("sleep 600"))
	const filtered = `exec > >(cat; head -c 30000000 /dev/zero); echo`
	plain := s.CLI("exec", "train", "--", "bash", "-c", filtered)
	piped := rig.Command("bash", append([]string{"-o", "pipefail", "-c", `"$@" | { read -r; sleep 4; wc -c; }`, "bash"}, plain.Args...)...)
	piped.Env = plain.Env
	equal(t, "what the reader gets", rig.Run(t, piped), rig.Result{Stdout: "30000000\n"})
}

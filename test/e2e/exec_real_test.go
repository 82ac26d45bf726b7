//go:build real

package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/exectest"
	"github.com/candor-batch/candor/test/rig"
)

func TestExecEntersASandbox(t *testing.T) {
	t.Parallel()
	ada := member(rig.Start(t).Client, "ada", "lab")
	ada.Submit("train", rig.Job(exectest.Script))
	equal(t, "its rights", ada.Do("exec", "train", "--", "sh", "-c", "id -u; umask; grep NoNewPrivs /proc/self/status; : >/dev/stderr"),
		"70000\n0077\nNoNewPrivs:\t1\n")
	exectest.Check(t, ada, "train")
}

func containerOf(script string) string {
	return container(fmt.Sprintf("commands: [sh, -c, %q]", script))
}

func TestExecEntersAContainer(t *testing.T) {
	t.Parallel()
	ada := member(rig.Start(t).Client, "ada", "lab")
	ada.Submit("train", rig.Job("", containerOf(exectest.Script)))
	equal(t, "its rights", ada.Do("exec", "train", "--", "sh", "-c", "id -u; grep NoNewPrivs /proc/self/status"), "70000\nNoNewPrivs:\t1\n")
	exits(t, ada.Try("", "exec", "train", "--", "echo", "\xff"), 1, "not UTF-8")
	exectest.Check(t, ada, "train")
}

// Such an agent cannot signal a container's processes, so it has a shell in there do that.
func TestExecEntersAContainerThatItsAgentCannotSee(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	plain := s.AgentCommand("n1")
	agent := rig.Command("sh", append([]string{"-c", `mount -t proc proc /proc && exec "$@"`, "sh"}, plain.Args...)...)
	agent.Env = plain.Env
	agent.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}
	rig.Launch(t, agent)
	s.AwaitNode("n1", model.NodeReady)
	s.Submit("train", rig.Job("", containerOf(exectest.Script)))
	exectest.Check(t, s.Client, "train")
}

func TestExecKeepsToItsTasksMemoryWithoutFailingIt(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	s.Agent("n1", "--enforce-memory")
	f := rig.NewFolder(t)
	s.Submit("train", rig.Job(f.Gate("go"), "computeResource: {cpuMilli: 1000, memoryMib: 64}"))
	exits(t, s.Try("", "exec", "train", "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=256M", "count=1"), 137, "lack of memory")
	f.Open("go")
	s.Await("train", model.JobSucceeded)
}

func TestExecNeverLeavesTheContainersOfATaskThatHasNoScript(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	first := `{container: {imageUri: candor-test/busybox, commands: [sh, -c, '[ $BATCH_TASK_INDEX = 0 ] || sleep 600']}}`
	s.Submit("pair", rig.Job("", "taskCount: 2", "parallelism: 2", runnables(first, "{barrier: {name: meet}, displayName: meet}")))
	rig.Eventually(t, "the task is at the barrier", func() bool {
		return strings.Contains(s.Events("pair/taskGroups/group0/tasks/0"), "[meet] reached")
	})
	exits(t, s.Try("", "exec", "pair", "--", "true"), 1, "none of its containers is running")
	s.Do("cancel", "pair")
}

// The daemon drops its mark, as one does that sudo has started. The job's second node has no process of its own.
func TestADaemonThatExecHasLostEndsWithItsTask(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	s.Agent("n1")
	s.Agent("n2")
	f := rig.NewFolder(t)
	slurmShell(s.Client).run("sbatch --nodes 2 --wrap 'sleep 600'")
	daemon := "(ulimit -S -x 100; setsid sh -c 'echo $$ > " + f.File("pid") + "; exec sleep 600' &) </dev/null >/dev/null 2>&1; "
	s.Do("exec", "1", "--task", "1", "--", "bash", "-c", daemon+f.Gate("pid"))
	pid := f.AwaitLines("pid", 1)[0]
	s.Do("cancel", "1")
	rig.Eventually(t, "the daemon has ended", func() bool { return !rig.Alive(pid) })
}

func TestAShellLeavesNoHistoryInTheTasksFolder(t *testing.T) {
	t.Parallel()
	ada := member(rig.Start(t).Client, "ada", "lab")
	ada.Submit("train", rig.Job("sleep 600"))
	screen := rig.InTerminal(t, ada.CLI("exec", "train"))
	rig.Eventually(t, "the terminal is raw", screen.IsRaw)
	screen.Type("PASSWORD=secret; exit\r")
	screen.Wait()
	equal(t, "the task's files", ada.Do("exec", "train", "--", "ls", "-A"), "")
}

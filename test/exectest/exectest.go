// Package exectest checks `candor exec` in the same way wherever a task runs: beside a script, in a container or in a pod.
package exectest

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"math/big"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// Script is what the task must run. It needs only BusyBox, and a folder that it may write to.
const Script = `echo "$(id -u) $(pwd) $BATCH_JOB_ID $PATH" > where; cat /proc/self/cgroup >> where; readlink /proc/self/ns/mnt >> where; ` +
	`echo ready; until [ -e over ]; do sleep 0.05; done; rm where over`

// task is the one task of a job that runs Script.
type task struct {
	rig.Client
	job string
}

// Check tries all of exec on a job that runs Script. It then lets the job end, which must succeed.
func Check(t *testing.T, c rig.Client, job string) {
	t.Helper()
	c.Await(job, model.JobRunning)
	rig.Eventually(t, "the task is ready", func() bool { return strings.Contains(c.Logs(job), "ready") })
	for _, check := range []struct {
		name string
		run  func(*testing.T, task)
	}{
		{"it is where the task is", isWhereTheTaskIs},
		{"bytes pass exactly", passesBytesExactly},
		{"exit codes", givesExitCodes},
		{"an interrupt reaches the command", passesOnAnInterrupt},
		{"a shell has a real terminal", hasARealTerminal},
		{"a visit wakes no other process", wakesNothing},
		{"nothing is left behind", leavesNothing},
		{"it ends with the task", endsWithTheTask},
	} {
		t.Run(check.name, func(t *testing.T) {
			c.T = t
			check.run(t, task{c, job})
		})
	}
}

func (k task) command(args ...string) *exec.Cmd {
	return k.CLI(append([]string{"exec", k.job, "--"}, args...)...)
}

func (k task) shell(script string) *exec.Cmd { return k.command("sh", "-c", script) }

// newSleep returns a command that never ends, and that no other process has.
func newSleep() string {
	return fmt.Sprintf("sleep 1%08d", rig.Must(rand.Int(rand.Reader, big.NewInt(1e8))))
}

func (k task) runs(command string) bool {
	lines := rig.Run(k.T, k.shell("cat /proc/[0-9]*/cmdline; true"))
	if lines.Code != 0 {
		k.T.Fatalf("list the task's processes: %+v", lines)
	}
	return strings.Contains(lines.Stdout, strings.ReplaceAll(command, " ", "\x00"))
}

func (k task) awaitRunning(command string, want bool) {
	k.T.Helper()
	rig.Eventually(k.T, fmt.Sprintf("it is %t that %s runs", want, command), func() bool { return k.runs(command) == want })
}

func expect(t *testing.T, got, want rig.Result) {
	t.Helper()
	if got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func isWhereTheTaskIs(t *testing.T, k task) {
	own := rig.Run(t, k.shell(`echo "$(id -u) $(pwd) $BATCH_JOB_ID $PATH"; cat /proc/self/cgroup; readlink /proc/self/ns/mnt`))
	expect(t, own, rig.Result{Stdout: rig.Run(t, k.command("cat", "where")).Stdout})
	if !strings.Contains(own.Stdout, " "+k.job+" ") {
		t.Errorf("the job's variables are missing from %q", own.Stdout)
	}
}

func passesBytesExactly(t *testing.T, k task) {
	expect(t, rig.Run(t, k.command("printf", "[%s]", "a b", "", "$HOME", "*", "--task", "é\n")), rig.Result{Stdout: "[a b][][$HOME][*][--task][é\n]"})
	expect(t, rig.Run(t, k.shell(`printf 'out\n'; printf 'err\r' >&2; test -t 0 || test -t 1`)), rig.Result{Stdout: "out\n", Stderr: "err\r", Code: 1})
	expect(t, k.Try("echo $((6*7))", "exec", k.job), rig.Result{Stdout: "42\n"})

	data := rig.Must(io.ReadAll(io.LimitReader(rand.Reader, 3<<20)))
	cat := k.command("cat")
	cat.Stdin = bytes.NewReader(data)
	cat.Env = append(cat.Env, "GITHUB_ACTIONS=true")
	if echoed := rig.Run(t, cat); echoed.Code != 0 || echoed.Stdout != string(data) {
		t.Errorf("cat exits with %d, and returns %d bytes that differ from its %d: %s", echoed.Code, len(echoed.Stdout), len(data), echoed.Stderr)
	}
	head := k.shell("head -c 3 | wc -c")
	head.Stdin = rand.Reader
	expect(t, rig.Run(t, head), rig.Result{Stdout: "3\n"})
}

func givesExitCodes(t *testing.T, k task) {
	for _, c := range []struct {
		args []string
		code int
		said string
	}{
		{[]string{"sh", "-c", "exit 42"}, 42, ""},
		{[]string{"sh", "-c", "kill -USR1 $$"}, 128 + int(syscall.SIGUSR1), ""},
		{[]string{"no-such-program"}, 127, "no-such-program"},
		{[]string{"./no-such-program"}, 127, "no-such-program"},
		{[]string{"./where"}, 126, "denied"},
	} {
		got := rig.Run(t, k.command(c.args...))
		if got.Code != c.code || got.Stdout != "" || !strings.Contains(got.Stderr, c.said) || c.said == "" && got.Stderr != "" {
			t.Errorf("%q gives %#v, want the code %d and the error %q", c.args, got, c.code, c.said)
		}
	}
}

func passesOnAnInterrupt(t *testing.T, k task) {
	p := rig.Launch(t, k.shell(`trap 'echo caught; exit 7' INT; echo set; while :; do sleep 0.05; done`))
	rig.Eventually(t, "the trap is set", func() bool { return p.Stdout() != "" })
	p.Signal(syscall.SIGINT)
	expect(t, p.Wait(), rig.Result{Stdout: "set\ncaught\n", Code: 7})
}

func hasARealTerminal(t *testing.T, k task) {
	screen := rig.InTerminal(t, k.CLI("exec", k.job))
	rig.Eventually(t, "the terminal is raw", screen.IsRaw)
	screen.Type("echo $TERM-$(stty size)-$(test -O $(tty) && echo own)\r")
	screen.Expect("xterm-24 80-own")

	screen.Type(`sh -c 'trap "stty size; exit" WINCH; echo $((6*7))x; while :; do sleep 0.05; done'` + "\r")
	screen.Expect("42x")
	screen.Resize(50, 132)
	screen.Expect("50 132")

	sleep := newSleep()
	screen.Type(sleep + "\r")
	k.awaitRunning(sleep, true)
	screen.Type("\x03")
	k.awaitRunning(sleep, false)
	screen.Type("echo code-$?\r")
	screen.Expect("code-130")

	screen.Type("exit 5\r")
	if code := screen.Wait().Code; code != 5 || !screen.IsRestored() {
		t.Errorf("the shell exits with %d, want 5; the terminal is restored: %t", code, screen.IsRestored())
	}
}

func wakesNothing(t *testing.T, k task) {
	listener := rig.Launch(t, k.shell(`trap 'echo woken' CONT; trap 'exit 0' INT; echo set; while :; do sleep 0.05; done`))
	rig.Eventually(t, "the traps are set", func() bool { return listener.Stdout() != "" })
	expect(t, rig.Run(t, k.command("true")), rig.Result{})
	listener.Signal(syscall.SIGINT)
	expect(t, listener.Wait(), rig.Result{Stdout: "set\n"})
}

func leavesNothing(t *testing.T, k task) {
	daemon := newSleep()
	expect(t, rig.Run(t, k.shell("setsid "+daemon+" >/dev/null 2>&1 &")), rig.Result{})
	if k.runs(daemon) {
		t.Error("a daemon has outlived its command")
	}
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		stubborn := newSleep()
		screen := rig.InTerminal(t, k.shell("trap '' HUP TERM; "+stubborn+"; true"))
		k.awaitRunning(stubborn, true)
		rig.Eventually(t, "the terminal is raw", screen.IsRaw)
		screen.Signal(signal)
		screen.Wait()
		if signal != syscall.SIGKILL && !screen.IsRestored() {
			t.Errorf("the terminal is not restored after %v", signal)
		}
		k.awaitRunning(stubborn, false)
	}
}

func endsWithTheTask(t *testing.T, k task) {
	screen := rig.InTerminal(t, k.CLI("exec", k.job))
	rig.Eventually(t, "the terminal is raw", screen.IsRaw)
	piped := rig.Launch(t, k.shell("trap 'exit 0' HUP TERM; echo set; while :; do sleep 0.05; done"))
	rig.Eventually(t, "the trap is set", func() bool { return piped.Stdout() != "" })
	screen.Type("touch over\r")
	screen.Expect(" has ended")
	if code := screen.Wait().Code; code == 0 || !screen.IsRestored() {
		t.Errorf("the shell exits with %d; the terminal is restored: %t", code, screen.IsRestored())
	}
	if cut := piped.Wait(); cut.Code == 0 || !strings.Contains(cut.Stderr, " has ended") {
		t.Errorf("a command that was cut off gives %#v", cut)
	}
	k.Await(k.job, model.JobSucceeded)
	if log := k.Logs(k.job); log != "ready\n" {
		t.Errorf("the task's log is %q", log)
	}
	if late := rig.Run(t, k.command("true")); late.Code == 0 || !strings.Contains(late.Stderr, "ended") {
		t.Errorf("exec after the task's end gives %#v", late)
	}
}

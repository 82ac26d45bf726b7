package rig

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// Terminal is a program that runs in a real pseudo-terminal, which the test types on and reads.
// Its Stdout is the screen: all that was shown, with the echo of what was typed, and lines that end in "\r\n".
type Terminal struct {
	*Process
	keyboard *os.File
	before   unix.Termios
	expected int // how much of the screen Expect has passed
}

// InTerminal starts a command as the foreground job of a new terminal of 24 rows and 80 columns.
// Each of its three streams that the caller has not set is that terminal.
func InTerminal(t testing.TB, cmd *exec.Cmd) *Terminal {
	t.Helper()
	keyboard, device, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer device.Close()
	t.Cleanup(func() { _ = keyboard.Close() })
	p := &Process{t: t, cmd: cmd, exited: make(chan struct{})}
	terminal := &Terminal{Process: p, keyboard: keyboard}
	terminal.Resize(24, 80)
	terminal.before = terminal.modes()
	connect(cmd, device)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go terminal.follow()
	t.Cleanup(func() {
		p.Signal(syscall.SIGHUP) // An interactive shell ignores SIGTERM.
		p.Stop()
		if strings.Contains(p.Stdout(), "DATA RACE") {
			t.Errorf("%s has a data race", cmd)
		}
		if t.Failed() {
			t.Logf("the terminal of %s showed:\n%s", cmd, p.Stdout())
		}
	})
	return terminal
}

func connect(cmd *exec.Cmd, device *os.File) {
	cmd.Env = append(cmd.Environ(), "TERM=xterm")
	cmd.WaitDelay = time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	if cmd.Stderr == nil {
		cmd.Stderr = device
		cmd.SysProcAttr.Ctty = syscall.Stderr
	}
	if cmd.Stdout == nil {
		cmd.Stdout = device
		cmd.SysProcAttr.Ctty = syscall.Stdout
	}
	if cmd.Stdin == nil {
		cmd.Stdin = device
		cmd.SysProcAttr.Ctty = syscall.Stdin
	}
}

// follow fills the screen, which is complete by the time that the program counts as ended.
func (t *Terminal) follow() {
	defer close(t.exited)
	shown := make(chan struct{})
	go func() {
		defer close(shown)
		_, _ = io.Copy(&t.stdout, t.keyboard) // It fails once no process has the terminal open.
	}()
	_ = t.cmd.Wait() // Process.Wait reports the exit code.
	select {
	case <-shown:
	case <-time.After(t.cmd.WaitDelay): // A process that it has left behind still has the terminal.
	}
}

// Type presses keys. Enter is "\r", Ctrl-C is "\x03" and Ctrl-D is "\x04".
func (t *Terminal) Type(keys string) {
	t.t.Helper()
	if _, err := t.keyboard.WriteString(keys); err != nil {
		t.t.Fatal(err)
	}
}

// Expect waits until the screen shows a text, after the one that was expected last. What is typed is
// echoed, so expect something that only a command can make of it, such as the 42 of "echo $((6*7))".
func (t *Terminal) Expect(text string) {
	t.t.Helper()
	Eventually(t.t, "the terminal shows "+text, func() bool {
		hasExited := t.Exited()
		at := strings.Index(t.Stdout()[t.expected:], text)
		if at >= 0 {
			t.expected += at + len(text)
			return true
		}
		if hasExited {
			t.t.Fatalf("the program has ended without showing %q", text)
		}
		return false
	})
}

// Resize changes the size of the window, and the kernel tells the program.
func (t *Terminal) Resize(rows, columns uint16) {
	t.t.Helper()
	if err := pty.Setsize(t.keyboard, &pty.Winsize{Rows: rows, Cols: columns}); err != nil {
		t.t.Fatal(err)
	}
}

// IsRaw reports whether the terminal passes each key on at once, Ctrl-C too.
func (t *Terminal) IsRaw() bool { return t.modes().Lflag&(unix.ICANON|unix.ISIG|unix.ECHO) == 0 }

// IsRestored reports whether all of the terminal's modes are as they were before the program.
func (t *Terminal) IsRestored() bool { return t.modes() == t.before }

func (t *Terminal) modes() unix.Termios {
	return *Must(unix.IoctlGetTermios(int(t.keyboard.Fd()), unix.TCGETS))
}

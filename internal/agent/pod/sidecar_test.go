package pod

import (
	"context"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/candor-batch/candor/internal/shared/podproto"
)

// openPod returns a pod whose runnable 0 runs in a sidecar within this process.
func openPod(t *testing.T) (*Pod, context.Context) {
	t.Helper()
	sidecar := rand.N(1 << 27) // The number names a socket and cgroups, which other test runs must not share.
	served := make(chan error, 1)
	go func() { served <- Serve(t.Context(), sidecar) }()
	t.Cleanup(func() {
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	p, ctx, err := Open(t.Context(), podproto.Config{Sidecars: map[int]int{0: sidecar}})
	if err != nil {
		t.Fatal(err)
	}
	return p, ctx
}

func TestASidecarRunsCommands(t *testing.T) {
	p, ctx := openPod(t)
	start := func(args ...string) (*Process, io.Reader, error) {
		output, writeEnd, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { output.Close() })
		defer writeEnd.Close()
		fd := int(writeEnd.Fd())
		process, err := p.Start(ctx, 0, Command{Args: args, Env: map[string]string{"WORD": "hello"}}, fd, fd)
		return process, output, err
	}

	t.Run("output and exit code", func(t *testing.T) {
		process, output, err := start("sh", "-c", "echo $WORD; exit 3")
		if err != nil {
			t.Fatal(err)
		}
		if text, err := io.ReadAll(output); string(text) != "hello\n" {
			t.Errorf("printed %q (%v), want hello", text, err)
		}
		<-process.Ended
		if code := process.Result.Status.ExitStatus(); code != 3 {
			t.Errorf("exited with %d, want 3", code)
		}
	})

	t.Run("a signal", func(t *testing.T) {
		process, _, err := start("sleep", "600")
		if err != nil {
			t.Fatal(err)
		}
		process.Signal(syscall.SIGUSR2, []int{os.Getpid()}) // That is not one of the command's processes.
		process.Signal(syscall.SIGUSR1, []int{process.PID})
		<-process.Ended
		if got := process.Result.Status.Signal(); got != syscall.SIGUSR1 {
			t.Errorf("ended by %v, want SIGUSR1", got)
		}
	})

	t.Run("missing program", func(t *testing.T) {
		_, _, err := start("no-such-program")
		if err == nil || !strings.Contains(err.Error(), `no program "no-such-program"`) {
			t.Errorf("got %v, want an error that names the program", err)
		}
	})

	for name, c := range map[string]struct {
		pauses []bool
		want   syscall.Signal
	}{
		"a resumed command is asked to end": {[]bool{true, false}, syscall.SIGTERM},
		"a paused command is killed":        {[]bool{true}, syscall.SIGKILL},
	} {
		t.Run(name, func(t *testing.T) {
			process, _, err := start("sleep", "600")
			if err != nil {
				t.Fatal(err)
			}
			for _, paused := range c.pauses {
				process.SetPaused(paused)
			}
			process.Terminate(nil)
			if got := process.Result.Status.Signal(); got != c.want {
				t.Errorf("ended by %v, want %v", got, c.want)
			}
		})
	}
}

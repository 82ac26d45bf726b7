package container

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/candor-batch/candor/internal/agent/guest"
	"github.com/candor-batch/candor/internal/shared/stream"
)

// detachKeys replaces the engine's Ctrl-P Ctrl-Q, which cannot be turned off. The engine holds the
// first key back until the next comes, so that is one which few programs use.
const detachKeys = "ctrl-^,ctrl-_,ctrl-],ctrl-@,ctrl-^,ctrl-],ctrl-_,ctrl-@"

const (
	// guestPollInterval is how often the engine is asked about a guest, where it gives no notice.
	guestPollInterval = 10 * time.Millisecond
	// guestTimeout is how long the engine may take to notice that a guest has started or was killed.
	guestTimeout = 2 * time.Second
)

// Guest is a command of `candor exec` that has started in a container.
type Guest struct {
	container   *Container
	id          string
	tag         string // a variable with its value, by which its processes are known
	hasTerminal bool
	stream      client.HijackedResponse
}

// StartGuest runs a command as the container's user, in its folder, environment and limits. Wait must follow.
func (c *Container) StartGuest(ctx context.Context, args []string, terminal *stream.Terminal) (*Guest, error) {
	for _, arg := range args {
		if !utf8.ValidString(arg) {
			return nil, fmt.Errorf("the argument %.200q is not UTF-8, which a container engine cannot pass on", arg)
		}
	}
	g := &Guest{container: c, tag: "CANDOR_EXEC_ID=" + rand.Text(), hasTerminal: terminal != nil}
	create := client.ExecCreateOptions{
		Cmd: args, Env: []string{g.tag}, DetachKeys: detachKeys,
		TTY: g.hasTerminal, AttachStdin: true, AttachStdout: true, AttachStderr: true,
	}
	if terminal != nil {
		create.Env = append(create.Env, "TERM="+terminal.Type)
		create.ConsoleSize = client.ConsoleSize{Height: uint(terminal.Size.Rows), Width: uint(terminal.Size.Columns)}
	}
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	created, err := g.api().ExecCreate(ctx, c.id, create)
	if err != nil {
		return nil, fmt.Errorf("enter the task's container: %w", err)
	}
	g.id = created.ID
	attached, err := g.api().ExecAttach(ctx, g.id, client.ExecAttachOptions{TTY: create.TTY, ConsoleSize: create.ConsoleSize})
	if err != nil {
		return nil, fmt.Errorf("enter the task's container: %w", err)
	}
	g.stream = attached.HijackedResponse
	if terminal != nil { // Docker before 23 ignores ConsoleSize.
		g.Resize(terminal.Size)
	}
	return g, nil
}

func (g *Guest) api() *client.Client { return g.container.task.engine.api }

// Write passes on input. It waits while the guest does not read.
func (g *Guest) Write(data []byte) (int, error) { return g.stream.Conn.Write(data) }

// CloseInput ends the input of a pipe. With a terminal, the engine would end the output too.
func (g *Guest) CloseInput() {
	if !g.hasTerminal {
		_ = g.stream.CloseWrite() // The guest may have ended.
	}
}

// Resize changes the size of the terminal, if there is one.
func (g *Guest) Resize(size stream.Size) {
	if !g.hasTerminal {
		return
	}
	ctx, cancel := uninterrupted(context.Background())
	defer cancel()
	_, _ = g.api().ExecResize(ctx, g.id, client.ExecResizeOptions{Height: uint(size.Rows), Width: uint(size.Columns)}) // The guest may have ended.
}

// Wait copies the guest's output, and returns once nothing of it is left. The end of ctx ends it.
func (g *Guest) Wait(ctx context.Context, stdout, stderr io.Writer) guest.Result {
	defer g.stream.Close()
	copied := make(chan struct{})
	var failure *guest.StartError
	go func() {
		defer close(copied)
		failure = g.copyOutput(stdout, stderr)
	}()
	select {
	case <-copied:
	case <-ctx.Done():
	}
	hasExited := g.awaitExit(ctx)
	g.dismiss()

	dying, cancel := context.WithTimeout(context.WithoutCancel(ctx), guestTimeout)
	defer cancel()
	cutOutput := time.AfterFunc(guestTimeout, g.stream.Close)
	<-copied
	isOutputWhole := cutOutput.Stop()
	if failure != nil {
		return guest.Result{Code: failure.Code, Reason: failure.Message}
	}
	if !hasExited {
		g.awaitExit(dying)
	}
	result := g.result()
	result.WasDismissed = !hasExited || !isOutputWhole
	return result
}

func (g *Guest) result() guest.Result {
	withContainer := guest.Result{Code: guest.ExitKilled, Reason: "the container has ended"}
	state, err := g.inspect(connectTimeout)
	switch {
	case errdefs.IsNotFound(err):
		return withContainer
	case err != nil:
		return guest.Result{Code: guest.ExitKilled, Reason: "the container engine does not say how the command ended: " + err.Error()}
	case state.Running:
		return guest.Result{Code: guest.ExitKilled}
	case state.ExitCode == guest.ExitKilled && g.isContainerEnding():
		return withContainer
	}
	return guest.Result{Code: state.ExitCode}
}

// isContainerEnding may have to wait, since the engine hears of a container's end after that of its guests.
func (g *Guest) isContainerEnding() bool {
	if g.runWithin("printf alive") == "alive" {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), connectTimeout)
	defer cancel()
	_, err := exitCode(g.api().ContainerWait(ctx, g.container.id, client.ContainerWaitOptions{Condition: container.WaitConditionNotRunning}))
	return err == nil || errdefs.IsNotFound(err)
}

// copyOutput returns at the end of the output, or with the reason why the program could not start.
func (g *Guest) copyOutput(stdout, stderr io.Writer) *guest.StartError {
	// A later Docker does not answer between a guest's exit and the dropping of its output, so silence counts as an exit.
	ahead := readAhead(g.stream.Reader, func() bool { return g.hasExited(guestTimeout / 4) })
	defer ahead.discard()
	output := bufio.NewReader(ahead)
	if failure := g.startFailure(output); failure != nil {
		return failure
	}
	_ = copyOutput(output, g.hasTerminal, Spec{Stdout: stdout, Stderr: stderr}) // The writers' owner hears of their errors.
	return nil
}

// startFailure looks at the first output, because Docker reports a failed start as if the program had printed it.
func (g *Guest) startFailure(output *bufio.Reader) *guest.StartError {
	const opening, maxBytes = "OCI runtime exec failed", 4 << 10
	_, _ = output.Peek(1) // This waits for the first chunk, if there is any.
	first, _ := output.Peek(output.Buffered())
	if !bytes.Contains(first, []byte(opening)) {
		return nil
	}
	if state, err := g.inspect(connectTimeout); err != nil || state.PID != 0 || g.container.task.engine.isPodman {
		return nil
	}
	text, _ := io.ReadAll(io.LimitReader(output, maxBytes))
	_, rest, _ := bytes.Cut(text, []byte(opening))
	return explainStartFailure(opening + string(rest))
}

// explainStartFailure shortens a message such as `OCI runtime exec failed: ...: exec: "x": permission denied: unknown`.
func explainStartFailure(text string) *guest.StartError {
	text = strings.TrimSuffix(strings.TrimSpace(text), ": unknown")
	if _, cause, found := strings.Cut(text, `exec: "`); found {
		text = `cannot run "` + cause
	}
	if strings.HasSuffix(text, "not found in $PATH") || strings.HasSuffix(text, "no such file or directory") {
		return &guest.StartError{Code: guest.ExitNotFound, Message: text}
	}
	return &guest.StartError{Code: guest.ExitCannotRun, Message: text}
}

package runner

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"syscall"

	"github.com/candor-batch/candor/internal/agent/guest"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/stream"
)

// runningGuest is a client's command that has started beside a script, in a container or in a pod's sidecar.
type runningGuest interface {
	io.Writer // its input
	CloseInput()
	Resize(stream.Size)
	Signal(syscall.Signal)
	// Wait copies its output, and returns once nothing of it is left. The end of ctx ends it.
	Wait(ctx context.Context, stdout, stderr io.Writer) guest.Result
}

// serveExec runs a client's command inside the task, until it exits, the client goes or the task ends.
func (a *Attempt) serveExec(ctx context.Context, request stream.Exec, conn *stream.Conn) error {
	args, err := guestArgs(request.Args)
	if err != nil {
		return err
	}
	terminal, err := guestTerminal(request.Terminal)
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	stopWatching := context.AfterFunc(a.ctx, func() { end(errTaskOver) })
	defer stopWatching()

	command, err := a.startGuest(ctx, args, terminal)
	failure, cannotRun := errors.AsType[*guest.StartError](err)
	switch {
	case cannotRun:
		_ = conn.Send(stream.KindReady, nil) // A client that has gone fails the next one too.
		return conn.SendJSON(stream.KindExit, stream.Exit{Code: failure.Code, Reason: failure.Message})
	case err != nil && a.ctx.Err() != nil:
		return errTaskOver
	case err != nil:
		return err
	}
	_ = conn.Send(stream.KindReady, nil) // If the client has gone, relayToGuest notices.
	go func() {
		end(a.relayToGuest(conn, command))
		_ = conn.Close() // This frees output that waits for the client.
	}()
	result := command.Wait(ctx, conn.Writer(stream.KindData), conn.Writer(stream.KindStderr))
	return conn.SendJSON(stream.KindExit, exitOfGuest(result, a.ctx.Err() != nil))
}

// chooseShell becomes the shell that the task's variables name, or else bash, or else sh.
const chooseShell = `for shell in "$SHELL" bash; do
	case $shell in "" | */nologin | */false) continue; esac
	command -v "$shell" >/dev/null && exec "$shell"
done
exec ` + defaultShell

func guestArgs(given [][]byte) ([]string, error) {
	if len(given) == 0 {
		return []string{defaultShell, "-c", chooseShell}, nil
	}
	args := make([]string, len(given))
	for i, arg := range given {
		if bytes.IndexByte(arg, 0) >= 0 {
			return nil, errors.New("an argument cannot hold a NUL byte")
		}
		args[i] = string(arg)
	}
	return args, nil
}

var terminalType = regexp.MustCompile(`^[[:print:]]{0,128}$`)

func guestTerminal(given *stream.Terminal) (*stream.Terminal, error) {
	if given == nil {
		return nil, nil
	}
	if !terminalType.MatchString(given.Type) {
		return nil, errors.New("TERM must be at most 128 printable characters")
	}
	return &stream.Terminal{Type: cmp.Or(given.Type, "xterm"), Size: given.Size}, nil
}

// relayToGuest does as the client says, until it hangs up or sends something that cannot be read.
func (a *Attempt) relayToGuest(conn *stream.Conn, command runningGuest) error {
	for {
		kind, payload, err := conn.Receive()
		if err != nil {
			return err
		}
		switch kind {
		case stream.KindData:
			_, _ = command.Write(payload) // A command need not read all of its input.
		case stream.KindEOF:
			command.CloseInput()
		case stream.KindResize:
			err = resizeGuest(command, payload)
		case stream.KindSignal:
			err = a.signalGuest(command, payload)
		default: // A later client may know more kinds.
		}
		if err != nil {
			_ = conn.Send(stream.KindRefusal, []byte(err.Error())) // The client may be gone.
			return err
		}
	}
}

func resizeGuest(command runningGuest, payload []byte) error {
	var size stream.Size
	if err := json.Unmarshal(payload, &size); err != nil {
		return errors.New("a size must have rows and columns from 0 to 65535")
	}
	command.Resize(size)
	return nil
}

func (a *Attempt) signalGuest(command runningGuest, payload []byte) error {
	var name string
	if err := json.Unmarshal(payload, &name); err != nil {
		return errors.New("a signal must be a name in a JSON string")
	}
	signal, err := model.ParseSignal(name)
	if err != nil {
		return err
	}
	number := syscall.Signal(signal.Number())
	endsPause := number == syscall.SIGCONT && a.isPaused()
	if !endsPause {
		command.Signal(number)
	}
	return nil
}

// exitOfGuest keeps a command that was cut off from passing for a success.
func exitOfGuest(result guest.Result, taskHasEnded bool) stream.Exit {
	exit := stream.Exit{Code: result.Code, Reason: result.Reason}
	if taskHasEnded && (result.WasDismissed || result.Code > guest.ExitBySignal) {
		exit.Reason = errTaskOver.Error()
	}
	if result.WasDismissed && exit.Code == 0 {
		exit.Code = guest.ExitBySignal + int(syscall.SIGHUP)
	}
	return exit
}

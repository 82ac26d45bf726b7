package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/candor-batch/candor/internal/client/terminal"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/hangup"
	"github.com/candor-batch/candor/internal/shared/stream"
)

// execSession connects this process's streams and signals to a command inside a task.
type execSession struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	terminal       *terminal.Terminal // nil for pipes
	say            func(string)
}

// run returns the error that gives this process the command's exit code.
func (s *execSession) run(ctx context.Context, conn *stream.Conn) error {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, append(hangup.StopSignals(), syscall.SIGQUIT)...)
	caught, err := s.relay(ctx, conn, signals)
	signal.Stop(signals)
	if caught != 0 {
		return endLike(syscall.WaitStatus(caught))
	}
	return err
}

// relay returns with the terminal restored. It also returns the signal of which this process is to die, if any.
func (s *execSession) relay(ctx context.Context, conn *stream.Conn, signals <-chan os.Signal) (syscall.Signal, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if s.terminal != nil {
		restore, err := s.terminal.MakeRaw()
		if err != nil {
			return 0, err
		}
		defer restore()
		// Errors in sending are ignored here and below, because receiveOutput learns of their cause.
		go s.terminal.WatchSize(ctx, func(size stream.Size) { _ = conn.SendJSON(stream.KindResize, size) })
	}
	ended := make(chan error, 2)
	go func() { ended <- s.receiveOutput(conn) }()
	go func() {
		if err := s.sendInput(conn); err != nil {
			ended <- err
		}
	}()

	isInterrupted := false
	var reminder <-chan time.Time
	for {
		select {
		case err := <-ended:
			exit, _ := errors.AsType[exitError](err)
			if isInterrupted && exit.code == exitBySignal+int(syscall.SIGINT) {
				return syscall.SIGINT, nil
			}
			return 0, err
		case caught := <-signals:
			if caught != os.Interrupt || isInterrupted || s.terminal != nil {
				return caught.(syscall.Signal), nil
			}
			isInterrupted = true
			reminder = time.After(quietWait)
			go func() { _ = conn.SendJSON(stream.KindSignal, model.Signal("INT")) }() // It may wait behind unread input.
		case <-reminder:
			s.say("The command is still running. Press Ctrl-C again to end it.")
		}
	}
}

// sendInput returns an error only if the input cannot be read, so that a part of it never passes for the whole.
func (s *execSession) sendInput(conn *stream.Conn) error {
	buffer := make([]byte, 64<<10)
	hasInput := !terminal.IsInBackground(s.stdin)
	for hasInput {
		count, err := s.stdin.Read(buffer)
		if count > 0 && conn.Send(stream.KindData, buffer[:count]) != nil {
			return nil
		}
		hasInput = err == nil
		isEnd := errors.Is(err, io.EOF) || errors.Is(err, syscall.EBADF) // nohup leaves an input that is only for writing.
		if err != nil && !isEnd {
			return fmt.Errorf("read standard input: %w", err)
		}
	}
	_ = conn.Send(stream.KindEOF, nil)
	return nil
}

// receiveOutput returns an exitError once the command has ended.
func (s *execSession) receiveOutput(conn *stream.Conn) error {
	for {
		kind, payload, err := conn.Receive()
		if err != nil {
			return explainCut(err)
		}
		switch kind {
		case stream.KindData:
			_, err = s.stdout.Write(payload)
		case stream.KindStderr:
			_, err = s.stderr.Write(payload)
		case stream.KindRefusal:
			err = stream.Refusal(payload)
		case stream.KindExit:
			err = readExit(payload)
		default: // A later node may know more kinds.
		}
		if err != nil {
			return err
		}
	}
}

func explainCut(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = stream.ErrNodeHungUp
	}
	return exitError{code: exitUnreachable, message: "the command was cut off: " + err.Error()}
}

func readExit(payload []byte) error {
	var exit stream.Exit
	if err := json.Unmarshal(payload, &exit); err != nil {
		return fmt.Errorf("read how the command ended: %w", err)
	}
	return exitError{code: exit.Code, message: exit.Reason}
}

package pod

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// Process is a Command that has started in a sidecar.
type Process struct {
	PID  int
	Mark uint64
	// Ended is closed once Result is set. Lost is closed instead if the sidecar dies first.
	Ended, Lost chan struct{}
	Result      Result

	sidecar int
	command Command
	conn    *net.UnixConn
	out     *gob.Encoder
}

// dial connects to a sidecar and sends the opening byte, with files attached.
func dial(sidecar int, opening purpose, files ...int) (*net.UnixConn, error) {
	conn, err := net.DialUnix("unix", nil, address(sidecar))
	if err != nil {
		return nil, err
	}
	if err := sendFiles(conn, opening, files); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// sendFiles sends one byte, with any files attached.
func sendFiles(conn *net.UnixConn, opening purpose, files []int) error {
	var rights []byte
	if len(files) > 0 {
		rights = unix.UnixRights(files...)
	}
	_, _, err := conn.WriteMsgUnix([]byte{byte(opening)}, rights, nil)
	return err
}

func awaitSidecar(ctx context.Context, sidecar int) (*net.UnixConn, error) {
	for {
		if conn, err := dial(sidecar, forWatching); err == nil {
			return conn, nil
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Start runs a container runnable in its sidecar. If the sidecar is dead, Start stops the agent,
// which ends ctx. The agent then reports nothing, because only Kubernetes knows what has happened.
func (p *Pod) Start(ctx context.Context, runnable int, command Command, stdout, stderr int) (*Process, error) {
	lost := func(err error) (*Process, error) {
		p.abandon()
		<-ctx.Done()
		return nil, fmt.Errorf("reach the image's container: %w", err)
	}
	conn, err := dial(p.Sidecars[runnable], forRunnable, stdout, stderr)
	if err != nil {
		return lost(err)
	}
	process := newProcess(p.Sidecars[runnable], command, conn)
	in := gob.NewDecoder(conn)
	if err := process.out.Encode(command); err != nil {
		return lost(errors.Join(err, conn.Close()))
	}
	var answer started
	if err := in.Decode(&answer); err != nil {
		return lost(errors.Join(err, conn.Close()))
	}
	if answer.Error != "" {
		return nil, errors.Join(errors.New(answer.Error), conn.Close())
	}
	process.follow(answer, in)
	return process, nil
}

func newProcess(sidecar int, command Command, conn *net.UnixConn) *Process {
	return &Process{
		sidecar: sidecar, command: command, conn: conn, out: gob.NewEncoder(conn),
		Ended: make(chan struct{}), Lost: make(chan struct{}),
	}
}

// follow takes the sidecar's first answer, and waits in the background for its Result.
func (p *Process) follow(answer started, in *gob.Decoder) {
	p.PID = answer.PID
	p.Mark = answer.Mark
	go func() {
		defer p.conn.Close()
		if err := in.Decode(&p.Result); err != nil {
			close(p.Lost)
			return
		}
		close(p.Ended)
	}()
}

// SetPaused stops or continues the command, if it still runs.
func (p *Process) SetPaused(paused bool) {
	if paused {
		p.instruct(instruction{Verb: pause})
	} else {
		p.instruct(instruction{Verb: resume})
	}
}

// Signal sends a signal to those of some processes that belong to the command.
func (p *Process) Signal(signal unix.Signal, pids []int) {
	p.instruct(instruction{Verb: sendSignal, Signal: signal, PIDs: pids})
}

func (p *Process) instruct(next instruction) {
	_ = p.out.Encode(next) // This fails only if the command has already ended.
}

// Terminate ends the command, and waits for that. Closing grace ends its time between SIGTERM and SIGKILL.
func (p *Process) Terminate(grace <-chan struct{}) {
	p.instruct(instruction{Verb: terminate})
	for {
		select {
		case <-grace:
			grace = nil
			_ = p.conn.CloseWrite() // This fails only if the command has already ended.
		case <-p.Ended:
			return
		case <-p.Lost:
			return
		}
	}
}

package runner

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"

	"github.com/candor-batch/candor/internal/agent/ports"
	"github.com/candor-batch/candor/internal/agent/procs"
	"github.com/candor-batch/candor/internal/shared/stream"
)

// servePort connects a stream to a port on which the task listens.
func (a *Attempt) servePort(ctx context.Context, request stream.Request, conn *stream.Conn) error {
	if request.Watch {
		a.serveWatch(conn)
		return nil
	}
	socket, err := a.dialPort(ctx, uint16(request.Port))
	if err != nil {
		return fmt.Errorf("port %d cannot be reached: %w", request.Port, err)
	}
	defer socket.Close()
	if conn.Send(stream.KindReady, nil) == nil {
		a.relayPort(ctx, conn, socket)
	}
	return nil
}

// serveWatch sends EOF when the task ends.
func (a *Attempt) serveWatch(conn *stream.Conn) {
	if conn.Send(stream.KindReady, nil) != nil {
		return
	}
	stopWatching := context.AfterFunc(a.ctx, func() {
		_ = conn.Send(stream.KindEOF, nil) // The client may be gone.
		_ = conn.Close()
	})
	defer stopWatching()
	conn.AwaitHangUp()
}

func (a *Attempt) dialPort(ctx context.Context, port uint16) (*net.TCPConn, error) {
	socket, err := ports.Dial(ctx, a.portHolders, port)
	if err == nil {
		return socket, nil
	}
	// A supervisor that is not root cannot look into a container, and none can into one with a kernel of its own.
	_, runnables := a.runningNow()
	for _, r := range runnables {
		if c, isContainer := r.(*containerRun); isContainer {
			if socket := c.dialFromOutside(ctx, port); socket != nil {
				return socket, nil
			}
		}
	}
	return nil, err
}

// dialFromOutside returns nil if the container has no address of its own, or takes no connection there.
func (c *containerRun) dialFromOutside(ctx context.Context, port uint16) *net.TCPConn {
	address := c.container.Address(ctx)
	if !address.IsValid() {
		return nil
	}
	dialer := net.Dialer{Timeout: ports.DialTimeout}
	socket, _ := dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, netip.AddrPortFrom(address, port))
	return socket
}

// portHolders lists all of the task's processes: those of its scripts, its steps and its containers.
func (a *Attempt) portHolders() []int {
	group, runnables := a.runningNow()
	pids := group.Members()
	for _, r := range runnables {
		if c, isContainer := r.(*containerRun); isContainer {
			pids = append(pids, c.container.Members()...)
		}
	}
	a.mu.Lock()
	inSidecars := slices.Clone(a.inSidecars)
	a.mu.Unlock()
	for _, p := range inSidecars {
		select {
		case <-p.Ended: // Its id may be another process's by now.
		default:
			pids = append(pids, procs.Family(p.PID, p.Mark)...)
		}
	}
	return pids
}

// relayPort returns once both directions have ended, or either end has broken off. The node is the
// one to hang up, because the client's hang-up would drop what the task has yet to read.
func (a *Attempt) relayPort(ctx context.Context, conn *stream.Conn, socket *net.TCPConn) {
	client := conn.NetConn()
	reset := func() {
		_ = socket.SetLinger(0)
		_ = socket.Close()
	}
	stopWatching := context.AfterFunc(ctx, reset)
	defer stopWatching()
	inputEnded := make(chan struct{})
	go func() {
		_, err := io.Copy(socket, client)
		if client.IsCutShort() { // The task must not take a part of its input for the whole.
			reset()
		} else if err == nil {
			_ = socket.CloseWrite()
		}
		close(inputEnded)
		conn.AwaitHangUp()
		reset()
	}()
	if _, err := io.Copy(client, socket); err != nil || client.CloseWrite() != nil {
		return
	}
	select {
	case <-inputEnded:
	case <-a.ctx.Done():
	case <-ctx.Done():
	}
}

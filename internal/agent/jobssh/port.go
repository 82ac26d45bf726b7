package jobssh

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/candor-batch/candor/internal/shared/agentproto"
)

const (
	// maxConnections bounds the sshd processes of one job on one node. Further
	// connections wait for their turn.
	maxConnections = 256
	acceptPause    = 100 * time.Millisecond
)

// port is where one job's connections arrive on this node.
type port struct {
	key      portKey
	listener *net.TCPListener
	closed   chan struct{}
	members  []*Member // oldest first
	changed  *sync.Cond
}

// portKey includes the port's number, because a job that is scheduled again may get another.
type portKey struct {
	job    int64
	number int
}

// add makes m a member of its job's port, and opens the port for the first member.
func (n *Node) add(m *Member, a *agentproto.Assignment) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	self := a.Hosts[a.NodeIndex]
	key := portKey{job: a.Attempt.Job, number: self.SSHPort}
	m.port = n.ports[key]
	if m.port == nil {
		listener, err := listen(self)
		if err != nil {
			return fmt.Errorf("open the job's port %d: %w", self.SSHPort, err)
		}
		m.port = &port{key: key, listener: listener, closed: make(chan struct{}), changed: sync.NewCond(&n.mu)}
		if n.ports == nil {
			n.ports = map[portKey]*port{}
		}
		n.ports[key] = m.port
		go m.port.accept()
	}
	m.port.members = append(m.port.members, m)
	return nil
}

func (n *Node) remove(m *Member) {
	n.mu.Lock()
	defer n.mu.Unlock()
	p := m.port
	i := slices.Index(p.members, m)
	if i < 0 {
		return
	}
	p.members = slices.Delete(p.members, i, i+1)
	if len(p.members) == 0 {
		delete(n.ports, p.key)
		close(p.closed)
		_ = p.listener.Close() // A listener has no unwritten data to lose.
		p.changed.Broadcast()
	}
}

// listen binds to the node's address if one of its interfaces has it. Otherwise the address is
// a name or is translated on the way, so connections may arrive on any interface.
func listen(self agentproto.Host) (*net.TCPListener, error) {
	if ip, err := netip.ParseAddr(self.Address); err == nil {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: ip.AsSlice(), Zone: ip.Zone(), Port: self.SSHPort})
		if !errors.Is(err, syscall.EADDRNOTAVAIL) {
			return listener, err
		}
	}
	return net.ListenTCP("tcp", &net.TCPAddr{Port: self.SSHPort})
}

func (p *port) accept() {
	slots := make(chan struct{}, maxConnections)
	for {
		select {
		case slots <- struct{}{}:
		case <-p.closed:
			return
		}
		conn, err := p.listener.AcceptTCP()
		if err != nil { // The port is closed, or the agent is out of file descriptors for now.
			<-slots
			time.Sleep(acceptPause)
			continue
		}
		go func() {
			defer func() { <-slots }()
			if done := p.handOver(conn); done != nil {
				<-done
			}
		}()
	}
}

// handOver gives a connection to the first task that can start an sshd; one that is ending cannot.
// It returns a channel that is closed when that sshd exits, or nil if none was started.
func (p *port) handOver(conn *net.TCPConn) <-chan struct{} {
	defer conn.Close()
	file, err := conn.File()
	if err != nil {
		return nil
	}
	defer file.Close()
	var lastErr error
	for _, m := range p.awaitServing() {
		done, err := m.launch(m.sshd, file)
		if err == nil {
			return done
		}
		lastErr = err
	}
	if lastErr != nil {
		// The protocol allows text before the greeting, and `ssh -v` shows it.
		_, _ = fmt.Fprintf(conn, "candor cannot start sshd: %v\r\n", lastErr)
	}
	return nil
}

// awaitServing waits until some members have called Serve, and returns them. It returns none once the port is closed.
func (p *port) awaitServing() []*Member {
	p.changed.L.Lock()
	defer p.changed.L.Unlock()
	for {
		serving := slices.DeleteFunc(slices.Clone(p.members), func(m *Member) bool { return m.launch == nil })
		if len(serving) > 0 || len(p.members) == 0 {
			return serving
		}
		p.changed.Wait()
	}
}

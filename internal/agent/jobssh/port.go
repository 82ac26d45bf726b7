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

// portKey has the number because a job that is placed anew may get another.
type portKey struct {
	job    int64
	number int
}

func (n *Node) add(m *Member, a *agentproto.Assignment) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	self := a.Hosts[a.NodeIndex]
	key := portKey{job: a.Attempt.Job, number: self.SSHPort}
	if m.port = n.ports[key]; m.port == nil {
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
	if p.members = slices.Delete(p.members, i, i+1); len(p.members) == 0 {
		delete(n.ports, p.key)
		close(p.closed)
		_ = p.listener.Close() // Nothing is written to it.
		p.changed.Broadcast()
	}
}

// listen keeps to the node's address where that is one of its own. A name, or an
// address that is translated on the way, may arrive on any interface.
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
		if err != nil { // Closed, or out of descriptors for now.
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

// handOver gives a connection to the first task that can start an sshd. One that
// is just ending cannot.
func (p *port) handOver(conn *net.TCPConn) <-chan struct{} {
	defer conn.Close()
	file, err := conn.File()
	if err != nil {
		return nil
	}
	defer file.Close()
	for _, m := range p.awaitServing() {
		var done <-chan struct{}
		if done, err = m.launch(m.sshd, file); err == nil {
			return done
		}
	}
	if err != nil {
		// The protocol allows text before the greeting, and `ssh -v` shows it.
		_, _ = fmt.Fprintf(conn, "candor cannot start sshd: %v\r\n", err)
	}
	return nil
}

// awaitServing returns no members only once the port is closed.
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

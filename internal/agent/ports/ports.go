// Package ports connects to a TCP port on which some processes listen, and to nobody else's. It is internal to Candor.
//
// Scripts share the node's network with other tasks and with the node's own services. So a port's
// number proves nothing, and the kernel is asked who holds each socket that could take the connection.
package ports

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/agent/procs"
)

// ErrNotListening says that none of the processes listens on the port.
var ErrNotListening = errors.New("none of the task's processes listens on it")

var errShared = errors.New("a process outside the task listens on it too, and might get the connection")

// DialTimeout bounds the wait for a listener whose queue is full.
const DialTimeout = 10 * time.Second

// Dial connects to a port of the processes that members lists, in whichever network namespace they are.
func Dial(ctx context.Context, members func() []int, port uint16) (*net.TCPConn, error) {
	failure := ErrNotListening
	pids := members()
	for _, n := range networksOf(pids) {
		conn, err := n.dial(ctx, port, pids, members)
		if err == nil {
			return conn, nil
		}
		if !errors.Is(err, ErrNotListening) {
			failure = err
		}
	}
	return nil, failure
}

// network is a network namespace.
type network struct {
	pid int // of a process in it; 0 for this process's own
}

// networksOf tells namespaces apart by their tables' inodes, which anybody may see.
func networksOf(pids []int) (networks []network) {
	own, _ := os.Stat(network{}.table("tcp"))
	var seen []os.FileInfo
	for _, pid := range pids {
		n := network{pid: pid}
		table, err := os.Stat(n.table("tcp"))
		if err != nil || slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(table, other) }) {
			continue
		}
		seen = append(seen, table)
		if os.SameFile(table, own) {
			n = network{}
		}
		networks = append(networks, n)
	}
	return networks
}

func (n network) dial(ctx context.Context, port uint16, pids []int, members func() []int) (conn *net.TCPConn, err error) {
	before := n.listeners(port)
	markHeld(before, pids)
	addresses, err := destinations(before)
	if err != nil {
		return nil, err
	}
	var reached netip.Addr
	err = n.within(func() (err error) {
		for _, reached = range addresses {
			conn, err = dialLocal(ctx, netip.AddrPortFrom(reached, port))
			if err == nil {
				break
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	// The task may have closed its socket meanwhile, and somebody else may have taken the port.
	newcomers := slices.DeleteFunc(n.listeners(port), func(l listener) bool {
		return slices.ContainsFunc(before, func(known listener) bool { return known.inode == l.inode })
	})
	if len(newcomers) > 0 {
		markHeld(newcomers, members())
	}
	if isContested(reached, newcomers) {
		return nil, errors.Join(errShared, conn.Close())
	}
	return conn, nil
}

func (n network) within(f func() error) error {
	if n.pid == 0 {
		return f()
	}
	return procs.InNetworkOf(n.pid, f)
}

// destinations lists the addresses at which a connection reaches a held socket, and can reach no other.
func destinations(listeners []listener) (addresses []netip.Addr, err error) {
	failure := ErrNotListening
	for _, l := range listeners {
		if !l.isHeld {
			continue
		}
		failure = errShared
		for _, address := range l.reachedAt() {
			if !isContested(address, listeners) {
				addresses = append(addresses, address)
			}
		}
	}
	if len(addresses) == 0 {
		return nil, failure
	}
	return addresses, nil
}

// isContested reports whether a socket that is not held could get a connection to an address.
func isContested(address netip.Addr, listeners []listener) bool {
	// For IPv4, the kernel prefers a socket of IPv4 to one on ::.
	hasOwnOfIPv4 := slices.ContainsFunc(listeners, func(l listener) bool { return l.isHeld && l.address.Is4() && l.mayAccept(address) })
	return slices.ContainsFunc(listeners, func(l listener) bool {
		isOutranked := hasOwnOfIPv4 && l.address.Is6()
		return !l.isHeld && l.mayAccept(address) && !isOutranked
	})
}

// dialLocal refuses another machine's address, to which any process can bind a socket with IP_FREEBIND.
func dialLocal(ctx context.Context, to netip.AddrPort) (*net.TCPConn, error) {
	if !IsLocal(to.Addr()) {
		return nil, fmt.Errorf("the task listens on %s, which is no address of its node", to.Addr())
	}
	dialer := net.Dialer{Timeout: DialTimeout}
	return dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, to)
}

// IsLocal reports whether an address belongs to the calling thread's network namespace.
func IsLocal(address netip.Addr) bool {
	if address.IsLoopback() {
		return true
	}
	assigned, _ := net.InterfaceAddrs() // After a failure, no address counts.
	return slices.ContainsFunc(assigned, func(a net.Addr) bool {
		subnet, isIP := a.(*net.IPNet)
		return isIP && subnet.IP.Equal(address.AsSlice())
	})
}

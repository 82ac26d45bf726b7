package rig

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Wire passes connections on, and can do to them what a network does.
type Wire struct {
	Address string
	// Cut holds all bytes back. Deaf delivers what the client sends, and then hangs up in place of the answer.
	Cut, Deaf atomic.Bool
	Delay     atomic.Int64 // in nanoseconds, for each read
	// Struck counts the reads that were held back or lost, and the connections that were broken.
	Struck atomic.Int64

	conns sync.Map
}

// NewWire listens on loopback.
func NewWire(t testing.TB, network, target string) *Wire {
	listener := Must(net.Listen("tcp", Address()+":0"))
	w := &Wire{Address: listener.Addr().String()}
	t.Cleanup(func() {
		_ = listener.Close()
		w.Cut.Store(false)
		w.Reset()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial(network, target)
			if err != nil {
				_ = client.Close()
				continue
			}
			w.conns.Store(client, server)
			go w.pass(client, server, false)
			go w.pass(server, client, true)
		}
	}()
	return w
}

func (w *Wire) pass(from, to net.Conn, isAnswer bool) {
	defer w.conns.Delete(from)
	defer to.Close()
	defer from.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if n > 0 && (w.Delay.Load() > 0 || w.Cut.Load()) {
			w.Struck.Add(1)
		}
		time.Sleep(time.Duration(w.Delay.Load()))
		for w.Cut.Load() {
			time.Sleep(10 * time.Millisecond)
		}
		if isAnswer && w.Deaf.Load() {
			w.Struck.Add(int64(min(n, 1)))
			return
		}
		if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
			return
		}
	}
}

// Reset breaks the connections that are open.
func (w *Wire) Reset() {
	w.conns.Range(func(client, _ any) bool {
		_ = client.(net.Conn).Close()
		w.Struck.Add(1)
		return true
	})
}

package ports

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestAConnectionGoesOnlyWhereNoStrangerListens(t *testing.T) {
	for _, c := range []struct {
		own, strangers, want string
		err                  error
	}{
		{own: "127.0.0.1", want: "[127.0.0.1]"},
		{own: "0.0.0.0", want: "[127.0.0.1]"},
		{own: "::1", want: "[::1]"},
		{own: "::", want: "[::1 127.0.0.1]"},
		{own: "10.1.2.3", strangers: "127.0.0.1", want: "[10.1.2.3]"},
		{own: "::1", strangers: "0.0.0.0", want: "[::1]"},
		{own: "::", strangers: "127.0.0.1", want: "[::1]"},
		{own: "0.0.0.0", strangers: "::1", want: "[127.0.0.1]"},
		{own: "0.0.0.0", strangers: "::", want: "[127.0.0.1]"},
		{own: "::", strangers: "::", err: errShared},
		{own: "0.0.0.0", strangers: "0.0.0.0", err: errShared},
		{own: "0.0.0.0", strangers: "127.0.0.1", err: errShared},
		{strangers: "127.0.0.1 ::1", err: ErrNotListening},
		{err: ErrNotListening},
	} {
		var listeners []listener
		for address := range strings.FieldsSeq(c.own) {
			listeners = append(listeners, listener{address: netip.MustParseAddr(address), isHeld: true})
		}
		for address := range strings.FieldsSeq(c.strangers) {
			listeners = append(listeners, listener{address: netip.MustParseAddr(address)})
		}
		got, err := destinations(listeners)
		if !errors.Is(err, c.err) || err == nil && fmt.Sprint(got) != c.want {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
}

func TestOnlyTheMembersSocketIsReached(t *testing.T) {
	other := exec.Command("sleep", "600")
	if err := other.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(other.Process.Kill(), other.Wait()) })
	for _, address := range []string{"127.0.0.1:0", "127.8.9.10:0", "[::1]:0"} {
		listener, err := net.Listen("tcp", address)
		if err != nil && address[0] == '[' { // The machine has no IPv6.
			continue
		}
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		port := listener.Addr().(*net.TCPAddr).AddrPort().Port()
		if _, err := Dial(t.Context(), func() []int { return []int{other.Process.Pid} }, port); !errors.Is(err, ErrNotListening) {
			t.Errorf("%s, for another process: got %v", address, err)
		}
		conn, err := Dial(t.Context(), func() []int { return []int{other.Process.Pid, os.Getpid()} }, port)
		if err != nil {
			t.Fatalf("%s: %v", address, err)
		}
		if got := conn.RemoteAddr().String(); got != listener.Addr().String() {
			t.Errorf("reached %s, want %s", got, listener.Addr())
		}
		_ = conn.Close()
	}
}

func TestAnotherMachinesAddressIsNotLocal(t *testing.T) {
	for _, address := range []netip.Addr{netip.MustParseAddr("203.0.113.77"), netip.MustParseAddr("2001:db8::77"), {}} {
		if IsLocal(address) {
			t.Errorf("%s counts as local", address)
		}
	}
}

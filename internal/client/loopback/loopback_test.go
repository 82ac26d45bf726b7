package loopback

import (
	"net"
	"os"
	"testing"
)

func TestAConnectionIsItsOwnersUntilItIsClosed(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer accepted.Close()
	check := func(what string, want bool, users ...int) {
		t.Helper()
		if got, err := IsFrom(accepted, users...); got != want || err != nil {
			t.Errorf("%s: got %v, %v", what, got, err)
		}
	}
	owner := os.Geteuid()
	check("its owner's", true, owner+1, owner)
	check("another user's", false, owner+1)
	_ = client.(*net.TCPConn).CloseWrite()
	check("its owner's once it has sent all", true, owner)
	_ = client.Close()
	check("its owner's or root's once it is closed", false, owner, 0)
}

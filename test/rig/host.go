package rig

import (
	"fmt"
	"net"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"sync/atomic"
	"testing"
)

// Host stands for another machine. It has a network and mounts of its own, and no route but its cable to the test. Making one needs root.
type Host struct {
	// Home is a folder whose files only this host sees.
	Home string

	t       testing.TB
	pid     int
	gateway string // the test's end of the cable
}

var cables atomic.Int32

// NewHost makes a host to which the hidden folders look empty.
func NewHost(t testing.TB, hidden ...string) Host {
	t.Helper()
	home := NewFolder(t).Path
	const hide = `for folder; do mount -t tmpfs tmpfs "$folder"; done; echo ready; exec sleep infinity`
	holder := Launch(t, Command("unshare", append([]string{"--net", "--mount", "sh", "-ec", hide, "sh", home}, hidden...)...))
	Eventually(t, "the namespaces exist", func() bool { return holder.Stdout() != "" || holder.Exited() })

	number := cables.Add(1)
	subnet := fmt.Sprintf("10.214.%d", number)
	connect := fmt.Sprintf(`ip link add %[1]s type veth peer name eth0 netns %[2]d
		ip addr add %[3]s.1/30 dev %[1]s
		ip link set %[1]s up
		nsenter --target %[2]d --net sh -ec 'ip addr add %[3]s.2/30 dev eth0; ip link set eth0 up; ip link set lo up'`,
		fmt.Sprintf("cdh%d-%d", os.Getpid()%1000, number), holder.PID(), subnet)
	if result := Run(t, Command("sh", "-ec", connect)); result.Code != 0 {
		t.Fatalf("connect a host: %s%s", holder.Stderr(), result.Stderr)
	}
	return Host{Home: home, t: t, pid: holder.PID(), gateway: subnet + ".1"}
}

// Balancer returns the URL of a reverse proxy through which the host reaches a server.
func (h Host) Balancer(server string) string {
	proxy := httputil.NewSingleHostReverseProxy(Must(url.Parse(server)))
	proxy.FlushInterval = -1
	balancer := httptest.NewUnstartedServer(proxy)
	_ = balancer.Listener.Close()
	balancer.Listener = Must(net.Listen("tcp", h.gateway+":0"))
	balancer.Start()
	h.t.Cleanup(balancer.Close)
	return balancer.URL
}

// Inside returns a copy of a command that runs on the host, in its home.
func (h Host) Inside(cmd *exec.Cmd) *exec.Cmd {
	enter := []string{"--target", fmt.Sprint(h.pid), "--net", "--mount", "env", "--chdir", h.Home}
	inside := exec.Command("nsenter", slices.Concat(enter, cmd.Args)...)
	inside.Env = cmd.Env
	return inside
}

// Files is the way from the test into the host's home.
func (h Host) Files() Folder { return Folder{h.t, fmt.Sprintf("/proc/%d/root%s", h.pid, h.Home)} }

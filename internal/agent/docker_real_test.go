//go:build real

package agent

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/agent/supervisor"
	"github.com/candor-batch/candor/internal/agent/supervisor/contract"
	"github.com/candor-batch/candor/internal/shared/datadir"
)

const busybox = "candor-test/busybox"

// withDocker gives a node the rig's engine, and checks that the node leaves nothing behind there.
func withDocker(_ *server, n *node) {
	if os.Getenv("CANDOR_RIG_HOST_IP") == "" {
		n.t.Fatal("run this test through scripts/with-docker")
	}
	n.env = append(n.env, "DOCKER_HOST="+os.Getenv("DOCKER_HOST"))
	n.t.Cleanup(func() { equal(n.t, n.containers()+docker(n.t, "network", "ls", "-q", n.ownLabel()), "") })
}

// proxyEngine has each of the node's requests pass through a function on its way to the engine.
func proxyEngine(n *node, intercept func(*http.Request)) {
	socket := strings.TrimPrefix(os.Getenv("DOCKER_HOST"), "unix://")
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		FlushInterval: -1,
		Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("unix", socket)
		}},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme = "http"
			r.Out.URL.Host = "engine"
			intercept(r.Out)
		},
	})
	n.t.Cleanup(proxy.Close)
	n.env = append(n.env, fmt.Sprint("DOCKER_HOST=tcp://", proxy.Listener.Addr()))
}

func docker(t testing.TB, args ...string) string {
	t.Helper()
	output, err := exec.Command("docker", args...).CombinedOutput()
	if err != nil {
		t.Fatalf("docker %v: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (n *node) ownLabel() string {
	f := folder{Dir: datadir.Dir(n.config.DataDir)}
	check(n.t, f.loadIdentity(n.t.Context(), n.config.Name))
	return "--filter=label=candor.agent=" + supervisor.ID(f.identity.AgentID, contract.Slot{DataDir: f.Dir}).String()
}

// containers returns one line with the state of each of the node's containers.
func (n *node) containers() string {
	return docker(n.t, "ps", "--all", "--format={{.State}}", n.ownLabel())
}

func (n *node) awaitContainers(states string) {
	n.t.Helper()
	eventually(n.t, "the containers to be ["+states+"]", func() bool { return n.containers() == states })
}

// shell returns the container field of a runnable that runs a script, with any further fields of the container.
func shell(text string, fields ...string) string {
	return "container: {imageUri: " + busybox + ", entrypoint: sh, commands: [-c, " + strconv.Quote(text) + "], " + strings.Join(fields, ", ") + "}"
}

// runnables returns the spec of a task, given the fields of each runnable.
func runnables(fields ...string) string {
	return "runnables: [{" + strings.Join(fields, "}, {") + "}]\n"
}

func freePort(t *testing.T) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

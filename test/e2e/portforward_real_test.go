//go:build real

package e2e

import (
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/candor-batch/candor/test/rig"
)

// servesPage is a job whose container has a page that names it.
func servesPage(id, listen, fields string) string {
	script := "mkdir /tmp/www; echo from-" + id + " > /tmp/www/index.html; httpd -h /tmp/www -p " + listen + "; sleep 600"
	return rig.Job("", container("entrypoint: sh, commands: [-c, "+strconv.Quote(script)+"]"+fields))
}

func awaitPage(c rig.Client, id string) {
	f := forwardPort(c, id, "8888")
	rig.Eventually(c.T, id+" answers", func() bool {
		page, _ := f.exchange([]byte("GET / HTTP/1.0\r\n\r\n"))
		return strings.HasSuffix(string(page), "from-"+id+"\n")
	})
}

func TestPortForwardUsesTheBridgeIfItCannotEnterAContainer(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	agent := s.AgentCommand("weak")
	agent.Path = rig.Must(exec.LookPath("setpriv"))
	agent.Args = append([]string{"setpriv", "--bounding-set", "-sys_admin"}, agent.Args...)
	rig.Launch(t, agent)
	s.Submit("web", servesPage("web", "8888", ""))
	awaitPage(s.Client, "web")
}

func TestPortForwardServesNoOtherUserOfItsMachine(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	f := forwardPort(s.Client, "echo", startEcho(s.Client, "echo"))
	const nobody = 65534
	stranger := exec.Command("bash", "-c", "exec 3<>/dev/tcp/"+strings.Replace(f.address, ":", "/", 1)+"; echo hi >&3; head -n 1 <&3")
	stranger.Dir = "/"
	stranger.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if answer, _ := stranger.Output(); len(answer) > 0 {
		t.Fatalf("another user got %q", answer)
	}
	rig.Eventually(t, "it says why", func() bool { return strings.Contains(f.Stderr(), "another user's") })
	equal(t, "its own user is served", f.echoes(), true)
}

func TestPortForwardEntersAContainersOwnNetwork(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	ada := member(s.Client, "ada", "lab")
	// All containers use one port, so each answer shows which network was reached.
	for id, c := range map[string]struct{ listen, fields string }{
		"loopback": {"127.0.0.1:8888", ""},
		"any":      {"8888", ""},
		"offline":  {"127.0.0.1:8888", ", options: --network none"},
	} {
		ada.Submit(id, servesPage(id, c.listen, c.fields))
		awaitPage(ada, id)
	}

	outside := forwardPort(ada, "any", startEcho(ada, "echo"))
	equal(t, "a port of the node's network is reached", outside.echoes(), false)
}

//go:build real

package e2e

import (
	"strconv"
	"strings"
	"testing"

	"github.com/candor-batch/candor/test/rig"
)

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
		script := "mkdir /tmp/www; echo from-" + id + " > /tmp/www/index.html; httpd -h /tmp/www -p " + c.listen + "; sleep 600"
		ada.Submit(id, rig.Job("", container("entrypoint: sh, commands: [-c, "+strconv.Quote(script)+"]"+c.fields)))
		f := forwardPort(ada, id, "8888")
		rig.Eventually(t, id+" answers", func() bool {
			page, _ := f.exchange([]byte("GET / HTTP/1.0\r\n\r\n"))
			return strings.HasSuffix(string(page), "from-"+id+"\n")
		})
	}

	outside := forwardPort(ada, "any", startEcho(ada, "echo"))
	equal(t, "a port of the node's network is reached", outside.echoes(), false)
}

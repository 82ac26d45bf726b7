//go:build real

package kube

import (
	"io"
	"net/http"
	"regexp"
	"testing"

	"github.com/candor-batch/candor/test/rig"
)

// The agent in a pod may not trace another user's processes, so the container has a user of its own.
func TestPortForwardReachesAPodsScriptAndContainer(t *testing.T) {
	t.Parallel()
	serve := func(port string) string {
		return "mkdir /tmp/" + port + "; echo from-" + port + " > /tmp/" + port + "/index.html; httpd -h /tmp/" + port + " -p 127.0.0.1:" + port + "; echo serves-" + port + "; sleep 600"
	}
	p := startPool(t)
	p.Submit("web", rig.Job("", small, runnables(rig.Script(serve("8001"), "background: true"), container(serve("8002"), "--user 1234"))))
	for _, port := range []string{"8001", "8002"} {
		p.awaitLog("web", "serves-"+port)
		forward := rig.Launch(t, p.CLI("port-forward", "web", "0:"+port))
		var address string
		rig.Eventually(t, "port-forward listens", func() bool {
			address = regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(forward.Stdout())
			return address != ""
		})
		response, err := http.Get("http://" + address)
		if err != nil {
			t.Fatalf("port %s: %v\n%s", port, err, forward.Stderr())
		}
		equal(t, "the page", string(rig.Must(io.ReadAll(response.Body))), "from-"+port+"\n")
		_ = response.Body.Close()
	}
	p.Do("cancel", "web")
	p.awaitNoPods()
}

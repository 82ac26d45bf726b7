//go:build slow

package guest

import (
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

const serverURL = "http://127.0.0.1:8080"

// tryShell runs a script as root in the machine.
func tryShell(t testing.TB, script string) rig.Result {
	t.Helper()
	return rig.Run(t, exec.Command("guest", "set -e; "+script))
}

// shell runs a script that must succeed, and returns its output without the last line break.
func shell(t testing.TB, script string) string {
	t.Helper()
	r := tryShell(t, script)
	if r.Code != 0 {
		t.Fatalf("%s: exit code %d\n%s%s", script, r.Code, r.Stdout, r.Stderr)
	}
	return strings.TrimSpace(r.Stdout)
}

// eventually is rig.Eventually with longer pauses, since each look takes from the machine's one slow CPU.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	rig.Eventually(t, what, func() bool {
		if holds() {
			return true
		}
		time.Sleep(500 * time.Millisecond)
		return false
	})
}

func awaitServer(t testing.TB) {
	t.Helper()
	client := http.Client{Timeout: 10 * time.Second}
	eventually(t, "the server is ready", func() bool {
		response, err := client.Get(serverURL + "/readyz")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	})
}

// reboot runs a command that takes the machine down, and waits until the server is back.
func reboot(t testing.TB, command string) {
	t.Helper()
	const readBootID = "cat /proc/sys/kernel/random/boot_id"
	before := shell(t, readBootID)
	tryShell(t, command) // The connection breaks.
	eventually(t, "the machine has booted again", func() bool {
		r := tryShell(t, readBootID)
		return r.Code == 0 && strings.TrimSpace(r.Stdout) != before
	})
	awaitServer(t)
}

// node is one of the nodes that share the machine. Jobs choose it by its label "name".
type node struct {
	name string
	unit string
	// labelVariable is the setting that gives it labels.
	labelVariable string
}

var (
	local  = node{name: "local", unit: "candor", labelVariable: "CANDOR_LOCAL_LABEL"}
	worker = node{name: "worker", unit: "candor-agent", labelVariable: "CANDOR_LABEL"}
	nodes  = []node{local, worker}
)

// cluster is the running server with both nodes, as one test sees it.
type cluster struct {
	t     *testing.T
	admin rig.Client
	// alpha and beta are submitters in two projects that are allowed the buckets. gamma's is allowed nothing.
	alpha, beta, gamma rig.Client
}

const clusterFile = `
projects:
  - {name: alpha, allow: &allowed {buckets: [shared, remote], hostPaths: [/srv/gates], nfs: ["127.0.0.1:/srv/export"]}}
  - {name: beta, allow: *allowed}
`

func newCluster(t *testing.T) *cluster {
	t.Helper()
	began := shell(t, "systemctl start candor candor-agent; date +%s")
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(tryShell(t, "journalctl --since @"+began+" | tail -n 80; tail -n 20 /var/lib/candor/node.log").Stdout)
		}
	})
	awaitServer(t)
	c := &cluster{t: t}
	c.admin = rig.Client{T: t, URL: serverURL, Token: shell(t, "cat /var/lib/candor/admin-token"), Project: "default", Location: "local"}
	c.admin.Apply(clusterFile)
	c.alpha = c.submitter("alpha")
	c.beta = c.submitter("beta")
	c.gamma = c.submitter("gamma")
	for _, n := range nodes {
		c.admin.AwaitNode(n.name, model.NodeReady)
	}
	return c
}

func (c *cluster) submitter(project string) rig.Client {
	client := c.admin
	client.Project = project
	client.Token = c.admin.NewToken(project, "submitter", project)
	return client
}

// onEachNode runs a test for the server's unit, and again for the agent's.
func onEachNode(t *testing.T, test func(t *testing.T, c *cluster, n node)) {
	for _, n := range nodes {
		t.Run(n.unit, func(t *testing.T) { test(t, newCluster(t), n) })
	}
}

// awaitNode waits until a node is ready and meets a condition.
func (c *cluster) awaitNode(n node, what string, holds func(model.Node) bool) {
	c.t.Helper()
	awaitServer(c.t)
	eventually(c.t, "node "+n.name+" "+what, func() bool { return holds(c.admin.AwaitNode(n.name, model.NodeReady)) })
}

// reconfigure restarts a unit with further lines in its [Service] section, for the rest of the test.
func (c *cluster) reconfigure(n node, lines ...string) {
	c.t.Helper()
	dropIns := "/run/systemd/system/" + n.unit + ".service.d"
	restart := "systemctl daemon-reload; systemctl restart " + n.unit
	// A further label shows when the node has the new settings. Only a later file overrides the unit's own.
	label := fmt.Sprintf("%s=name=%s,reconfigured=yes", n.labelVariable, n.name)
	isReconfigured := func(info model.Node) bool { return info.Labels["reconfigured"] == "yes" }
	c.t.Cleanup(func() {
		shell(c.t, "rm -r "+dropIns+"; "+restart)
		c.awaitNode(n, "has its usual settings", func(info model.Node) bool { return !isReconfigured(info) })
	})
	dropIn := "[Service]\nEnvironmentFile=" + dropIns + "/label\n" + strings.Join(lines, "\n")
	shell(c.t, fmt.Sprintf("mkdir -p %s; cd %[1]s; echo %s >label; echo '%s' >test.conf; %s", dropIns, label, dropIn, restart))
	c.awaitNode(n, "has the new settings", isReconfigured)
}

// startDocker starts the engine, with the test image in it.
func (c *cluster) startDocker() {
	c.t.Helper()
	shell(c.t, "systemctl start docker; docker image inspect "+image+" >/dev/null || docker import busybox.tar "+image)
	for _, n := range nodes {
		c.awaitNode(n, "has an engine", func(info model.Node) bool { return info.Has(model.FeatureContainers) })
	}
}

// daemons lists the processes that no task may harm: the server, Postgres, the agents and their supervisors.
func daemons(t testing.TB) string {
	t.Helper()
	return shell(t, `head -n 1 /var/lib/candor/postgres/postmaster.pid; pgrep -f '^[^ ]*candor (serve|agent)'; pgrep -x candor-super`)
}

// checkStillRunning checks that the processes of an earlier list are alive.
func (c *cluster) checkStillRunning(before string) {
	c.t.Helper()
	now := strings.Fields(daemons(c.t))
	for _, pid := range strings.Fields(before) {
		if !slices.Contains(now, pid) {
			c.t.Errorf("process %s, one of Candor's own, has ended", pid)
		}
	}
}

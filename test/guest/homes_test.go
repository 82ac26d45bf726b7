//go:build slow

package guest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
)

func TestAServerInARootShellLimitsMemory(t *testing.T) {
	c := newCluster(t)
	pid := shell(t, `
		systemctl stop candor
		grep --quiet 'session-.*\.scope' /proc/self/cgroup
		export CANDOR_DEVICE_PROBE='cat /etc/accelerators.json' # Devices that go missing would stay set aside.
		candor serve --enforce-memory --local-label name=local --local-label from=shell </dev/null >serve.log 2>&1 &
		echo $!`)
	t.Cleanup(func() { stop(t, pid) })
	c.awaitNode(local, "is the shell's", func(info model.Node) bool { return info.Labels["from"] == "shell" })
	c.checkMemoryIsEnforced(local, script)
}

// stop ends a process of the machine, and waits for that.
func stop(t testing.TB, pid string) {
	t.Helper()
	shell(t, fmt.Sprintf("kill %s; tail --pid %[1]s --follow /dev/null", pid))
}

func TestAnAgentFindsACgroupForItsTasks(t *testing.T) {
	const asAda = "systemd-run --quiet --collect --property User=ada "
	const inPlainCgroup = `mkdir -p /sys/fs/cgroup/plain; setsid --fork sh -c 'echo $$ >/sys/fs/cgroup/plain/cgroup.procs; "$@"; :' - `
	for _, way := range []struct {
		name, launcher string
		cgroup         string // what a task's cgroup begins with
	}{
		{"login", asAda + "--property PAMName=login ", "/user.slice/user-1000.slice/user@1000.service/"},
		{"delegated", asAda + "--unit delegated --property Delegate=yes ", "/system.slice/delegated.service/"},
		{"plain", inPlainCgroup, "/plain/"},
	} {
		t.Run(way.name, func(t *testing.T) {
			c := newCluster(t)
			n := c.joinAgent(way.name, way.launcher, "--enforce-memory")
			c.checkMemoryIsEnforced(n, script)
			where := n.submit(c.admin, script("cat /proc/self/cgroup"))
			where.succeeds()
			if !strings.HasPrefix(where.log(), "0::"+way.cgroup) {
				t.Errorf("the task ran in %s, want one below %s", where.log(), way.cgroup)
			}
		})
	}
	t.Run("none", func(t *testing.T) {
		c := newCluster(t)
		n := c.joinAgent("none", asAda, "")
		n.submit(c.admin, script("id --user --name")).prints("ada\n")
		warnings := strings.Join(c.admin.AwaitNode(n.name, model.NodeReady).Warnings, "\n")
		if !strings.Contains(warnings, "lacks Delegate=yes") {
			t.Errorf("the node does not say why it has no cgroups:\n%s", warnings)
		}
	})
}

// joinAgent starts another agent through a launcher, which must return at once.
func (c *cluster) joinAgent(prefix, launcher, flags string) node {
	c.t.Helper()
	n := node{name: prefix + "-" + uniqueName()}
	token := c.admin.NewToken(n.name, "agent", "")
	agent := fmt.Sprintf("/usr/bin/candor agent --name %s --label name=%[1]s --server %s --token %s %s", n.name, serverURL, token, flags)
	shell(c.t, launcher+agent+" </dev/null >>agents.log 2>&1")
	c.admin.AwaitNode(n.name, model.NodeReady)
	pid := shell(c.t, "pgrep -f '^/usr/bin/candor agent --name "+n.name+"'")
	c.t.Cleanup(func() { stop(c.t, pid) })
	return n
}

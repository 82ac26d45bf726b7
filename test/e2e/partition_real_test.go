//go:build real

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// network is a server on a bridge, with each agent in a network namespace of its own.
type network struct {
	*rig.Server
	rig.Folder
	t      *testing.T
	number int32
	agents map[string]*remote
}

type remote struct {
	*rig.Process
	command *exec.Cmd
	cable   string
}

var networks atomic.Int32

func startNetwork(t *testing.T, names ...string) *network {
	n := &network{Folder: rig.NewFolder(t), t: t, number: networks.Add(1), agents: map[string]*remote{}}
	n.shell("ip link add %[1]s type bridge; ip addr add 10.213.%[2]d.1/24 dev %[1]s; ip link set %[1]s up", n.bridge(), n.number)
	n.shell("iptables -w -I FORWARD -i %s -j ACCEPT", n.bridge()) // Docker makes the firewall drop other forwarded traffic.
	t.Cleanup(func() { n.shell("iptables -w -D FORWARD -i %[1]s -j ACCEPT; ip link del %[1]s", n.bridge()) })
	n.Server = rig.Start(t, "--listen", fmt.Sprintf("10.213.%d.1:0", n.number), "--no-local-node", "--node-lease", "3s")
	for i, name := range names {
		holder := rig.Launch(t, rig.Command("unshare", "--net", "sh", "-c", "echo ready; exec sleep infinity"))
		rig.Eventually(t, "the namespace exists", func() bool { return holder.Stdout() != "" })
		cable := fmt.Sprint(n.bridge(), name)
		enter := fmt.Sprintf("--net=/proc/%d/ns/net", holder.PID())
		n.shell(`ip link add %[1]s type veth peer name eth0 netns %[2]d; ip link set %[1]s master %[3]s up
			nsenter %[4]s sh -ec 'ip addr add 10.213.%[5]d.%[6]d/24 dev eth0; ip link set eth0 up; ip link set lo up'`, cable, holder.PID(), n.bridge(), enter, n.number, i+2)
		command := rig.Command("nsenter", append([]string{enter}, n.AgentCommand(name, "--label", "name="+name).Args...)...)
		n.agents[name] = &remote{rig.Launch(t, command), command, cable}
		n.AwaitNode(name, model.NodeReady)
	}
	return n
}

func (n *network) bridge() string { return fmt.Sprintf("cdr%d-%d", os.Getpid()%1000, n.number) }

func (n *network) shell(format string, args ...any) {
	n.t.Helper()
	exits(n.t, rig.Run(n.t, rig.Command("sh", "-ec", fmt.Sprintf(format, args...))), 0)
}

// startWorker starts a task that records each attempt and writes heartbeats until a gate opens.
func (n *network) startWorker(id string, settings ...string) (node, pid string) {
	script := fmt.Sprintf(`echo $$ >> %[1]s.pids; echo "start $BATCH_TASK_RETRY_ATTEMPT"
		until [ -e %[2]s ]; do echo $BATCH_TASK_RETRY_ATTEMPT >> %[1]s.beats; sleep 0.02; done
		echo "end $BATCH_TASK_RETRY_ATTEMPT"; echo ended >> %[1]s.ends`, n.File(id), n.File("go"))
	n.Submit(id, rig.Job(script, settings...))
	n.AwaitLines(id+".beats", 1)
	rig.Eventually(n.t, "its first line has arrived", func() bool { return n.Logs(id) != "" })
	return n.Attempts(id)[0].Node, n.Lines(id + ".pids")[0]
}

// finishRetry checks that a task's second attempt took over from its first, which never ran again.
func (n *network) finishRetry(id, firstPID string, heal func()) {
	rig.Eventually(n.t, "the retry beats", func() bool { return strings.Contains(strings.Join(n.Lines(id+".beats"), ""), "111") })
	heal()
	rig.Eventually(n.t, "the first attempt is gone", func() bool { return !rig.Alive(firstPID) })
	n.Open("go")
	n.Await(id, model.JobSucceeded)
	lacks(n.t, strings.Join(n.Lines(id+".beats"), ""), "10")
	equal(n.t, "attempts", endings(n.Client, id), []string{"0/0 50002 NODE_LOST", "0/1 0"})
	contains(n.t, n.Logs(id), "start 0\n", "start 1\n", "end 1\n")
	equal(n.t, "ends", len(n.Lines(id+".ends")), 1)
}

func TestAPartitionedNodesTaskNeverRunsTwiceAtOnce(t *testing.T) {
	t.Parallel()
	n := startNetwork(t, "a", "b")
	node, pid := n.startWorker("job", "maxRetryCount: 1")
	n.shell("ip link set %s nomaster", n.agents[node].cable)
	n.AwaitNode(node, model.NodeLost)
	n.finishRetry("job", pid, func() { n.shell("ip link set %s master %s", n.agents[node].cable, n.bridge()) })
	contains(t, fmt.Sprint(n.AwaitNode(node, model.NodeReady).History), "its agent is silent", "LOST")
}

func TestARetryByHandNeverRunsBesideAPartitionedNodesTask(t *testing.T) {
	t.Parallel()
	n := startNetwork(t, "a", "b")
	n.Submit("job", rig.Job("while :; do echo $$ >> "+n.File("beats")+"; sleep 0.02; done"))
	first := n.AwaitLines("beats", 1)[0]
	n.Await("job", model.JobRunning)
	n.shell("ip link set %s nomaster", n.agents[n.Attempts("job")[0].Node].cable)
	n.Await("job", model.JobFailed)
	n.Do("retry", "job")
	rig.Eventually(t, "the second copy has beaten for a while", func() bool {
		return len(slices.DeleteFunc(n.Lines("beats"), func(pid string) bool { return pid == first })) > 20
	})
	equal(t, "turns of the two copies", len(slices.Compact(n.Lines("beats"))), 2)
}

func TestAFrozenAgentsTaskNeverRunsTwiceAtOnce(t *testing.T) {
	t.Parallel()
	n := startNetwork(t, "a", "b")
	node, pid := n.startWorker("job", "maxRetryCount: 1")
	n.agents[node].Signal(syscall.SIGSTOP)
	n.finishRetry("job", pid, func() { n.agents[node].Signal(syscall.SIGCONT) })
	n.AwaitNode(node, model.NodeReady)
}

func TestTheTaskOfAnAgentThatStaysDeadNeverRunsTwiceAtOnce(t *testing.T) {
	t.Parallel()
	n := startNetwork(t, "a", "b")
	node, pid := n.startWorker("job", "maxRetryCount: 1")
	n.agents[node].Kill()
	n.finishRetry("job", pid, func() { rig.Launch(t, rig.Again(n.agents[node].command)) })
	n.AwaitNode(node, model.NodeReady)
}

func TestAGangThatLosesANodeIsStoppedWhole(t *testing.T) {
	t.Parallel()
	n := startNetwork(t, "a", "b")
	n.Submit("gang", rig.Job("", "taskCount: 2", "taskCountPerNode: 1", "requireHostsFile: true", "permissiveSsh: true", runnables("{barrier: {}}",
		rig.Script("for host in $(cat $BATCH_HOSTS_FILE); do ssh $host ip -o -4 addr show eth0 >> "+n.File("seen")+"; done; sleep 600"), "{barrier: {}}")))
	contains(t, strings.Join(n.AwaitLines("seen", 4), " "), fmt.Sprintf("10.213.%d.2/", n.number), fmt.Sprintf("10.213.%d.3/", n.number))
	n.agents["a"].Kill()
	n.Await("gang", model.JobFailed)
	contains(t, fmt.Sprint(endings(n.Client, "gang")), "50002 NODE_LOST", "GANG_BROKEN")
}

func TestAServerAwayForLongerThanTheLeaseFailsNoJob(t *testing.T) {
	t.Parallel()
	for name, absence := range map[string]struct{ leave, comeBack func(*network) }{
		"killed": {func(n *network) { n.Kill() }, func(n *network) { n.Restart() }},
		"frozen": {func(n *network) { n.Signal(syscall.SIGSTOP) }, func(n *network) { n.Signal(syscall.SIGCONT) }},
	} {
		t.Run(name, func(t *testing.T) {
			n := startNetwork(t, "a")
			_, pid := n.startWorker("paused")
			absence.leave(n)
			rig.Eventually(t, "the task is paused", func() bool { return rig.State(pid) == "T" })
			n.Open("go")
			absence.comeBack(n)
			n.Await("paused", model.JobSucceeded)
			equal(t, "attempts", endings(n.Client, "paused"), []string{"0/0 0"})
			contains(t, n.Logs("paused"), "candor: paused", "end 0")
		})
	}
}

//go:build slow

package guest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
)

// hogMemory takes memory until it is killed.
const hogMemory = "tail /dev/zero"

// useMemory returns a command that holds some memory for a moment.
func useMemory(mib int) string {
	return fmt.Sprintf("dd if=/dev/zero of=/dev/null bs=%dM count=1 2>/dev/null", mib)
}

// holdMemory returns a command that holds some memory until a gate opens, and fails if it has lost it.
func holdMemory(mib int, until gate) string {
	const format = `dd if=/dev/zero bs=%dM count=1 2>/dev/null | { head -c 1 >/dev/null; echo holding; %s; [ "$(head -c 1000000 | wc -c)" = 1000000 ]; }`
	return fmt.Sprintf(format, mib, until.wait())
}

func TestBothUnitsEnforceEverything(t *testing.T) {
	c := newCluster(t)
	for _, n := range nodes {
		equal(t, "the warnings of "+n.name, strings.Join(c.admin.AwaitNode(n.name, model.NodeReady).Warnings, "\n"), "")
	}
}

func TestATaskMayUseSpareMemory(t *testing.T) {
	onEachNode(t, func(t *testing.T, c *cluster, n node) {
		checkPeak(t, n.submit(c.alpha, script(useMemory(100))).succeeds(), 100, 150)
	})
}

func TestThePeakHasSpikesButNoCache(t *testing.T) {
	onEachNode(t, func(t *testing.T, c *cluster, n node) {
		c.startDocker()
		// The pauses keep the spike and the file apart, which a slow guest's readings could otherwise not do.
		const writes = "mkdir -p /var/tmp; head -c 200000000 /dev/zero >/var/tmp/peak-$$; sleep 1; "
		const removes = "rm /var/tmp/peak-$$; sleep 1; "
		for _, run := range []runnable{script, container} {
			checkPeak(t, n.submit(c.alpha, run(writes+removes)).succeeds(), 0, 20)
			checkPeak(t, n.submit(c.alpha, run(writes+useMemory(80)+"; sleep 1; "+removes)).succeeds(), 70, 100)
			checkPeak(t, n.submit(c.alpha, run(writes+removes+useMemory(80))).succeeds(), 60, 100)
		}
	})
}

func checkPeak(t *testing.T, outcome model.Outcome, leastMiB, mostMiB int64) {
	t.Helper()
	peak := outcome.Usage.PeakMemoryBytes >> 20
	if peak < leastMiB || peak > mostMiB {
		t.Errorf("the peak of memory is %d MiB, want %d to %d", peak, leastMiB, mostMiB)
	}
}

func TestTheTaskFurthestOverItsMemoryIsKilled(t *testing.T) {
	onEachNode(t, func(_ *testing.T, c *cluster, n node) { c.checkOnlyTheHogDies(n, script) })
}

// checkOnlyTheHogDies runs the machine out of memory. The hog's neighbour is the larger of
// the two, so it is the one that the kernel would choose by itself.
func (c *cluster) checkOnlyTheHogDies(n node, hog runnable) {
	c.t.Helper()
	before := daemons(c.t)
	done := newGate()
	neighbour := n.submit(c.alpha, script(holdMemory(1000, done)), request(100, 1050))
	neighbour.awaitOutput("holding")
	n.submit(c.beta, hog(hogMemory)).failsWith(model.CauseOutOfMemory)
	done.open(c.t)
	neighbour.succeeds()
	c.checkStillRunning(before)
}

func TestEnforcedMemory(t *testing.T) {
	onEachNode(t, func(t *testing.T, c *cluster, n node) {
		c.startDocker()
		c.reconfigure(n, "Environment=CANDOR_ENFORCE_MEMORY=true")
		c.checkMemoryIsEnforced(n, script)
		c.checkMemoryIsEnforced(n, container)
		equal(t, "restarts", shell(t, "systemctl show --value --property NRestarts "+n.unit), "0")
	})
}

func (c *cluster) checkMemoryIsEnforced(n node, run runnable) {
	c.t.Helper()
	outcome := n.submit(c.admin, run(useMemory(200)), request(100, 64)).failsWith(model.CauseOutOfMemory)
	equal(c.t, "the limit", outcome.MemoryLimitMiB, 64)
}

func TestTheLimitsOfAUnitBoundItsTasks(t *testing.T) {
	onEachNode(t, func(t *testing.T, c *cluster, n node) {
		c.startDocker()
		c.reconfigure(n, "MemoryMax=600M", "TasksMax=300")
		shell(t, "systemctl daemon-reload") // Any package's installation does this, and it must change nothing.
		before := daemons(t)
		done := newGate()
		neighbour := n.submit(c.alpha, script("echo waiting; "+done.wait()))
		neighbour.awaitOutput("waiting")
		for _, run := range []runnable{script, container} {
			checkPeak(t, n.submit(c.beta, run(hogMemory)).failsWith(model.CauseOutOfMemory), 0, 600)
			n.submit(c.beta, run(`sh -c 'while :; do sleep 1000 & done'`)).failsWith(model.CauseProcessLimit)
		}
		done.open(t)
		neighbour.succeeds()
		c.checkStillRunning(before)
	})
}

func TestCPUIsSharedByRequest(t *testing.T) {
	onEachNode(t, func(_ *testing.T, c *cluster, n node) { c.checkCPUShares(n, script) })
}

// checkCPUShares runs one busy process against six of a task that has asked for a third as much.
func (c *cluster) checkCPUShares(n node, crowded runnable) {
	c.t.Helper()
	begin := newGate()
	end := newGate()
	spin := fmt.Sprintf("until [ -e %s ]; do :; done", end)
	crowd := n.submit(c.beta, request(200, 16), crowded(fmt.Sprintf("echo waiting; %s; for i in 1 2 3 4 5 6; do %s & done; wait", begin.wait(), spin)))
	crowd.awaitOutput("waiting")
	const spinForEightSeconds = `perl -e '1 until (times)[0] + (times)[1] > 8'`
	single := n.submit(c.alpha, request(600, 16), script(fmt.Sprintf("touch %s; %s; touch %s", begin, spinForEightSeconds, end)))
	singleTime := single.succeeds().Usage.CPUTime
	crowdTime := crowd.succeeds().Usage.CPUTime
	if crowdTime == 0 || crowdTime > singleTime*3/4 {
		c.t.Errorf("the crowd got %v of CPU time, want about a third of the other task's %v", crowdTime, singleTime)
	}
}

func TestAScriptOpensOnlyItsOwnDevices(t *testing.T) {
	const listOpenable = `for name in /dev/accelerator0 /dev/accelerator1; do if (: <$name) 2>/dev/null; then echo $name; fi; done`
	onEachNode(t, func(t *testing.T, c *cluster, n node) {
		equal(t, "what a process outside a task can open", shell(t, listOpenable), "/dev/accelerator0\n/dev/accelerator1")
		withOne := n.submit(c.alpha, script(listOpenable), "candor: {devices: {example.com/accelerator: 1}, nodeSelector: {name: "+n.name+"}}")
		withOne.succeeds()
		equal(t, "what a task with one can open", withOne.log(), withOne.Attempts(withOne.id)[0].Devices[0]+"\n")
		n.submit(c.alpha, script(listOpenable)).prints("")
	})
}

func TestTheTaskThatFillsTheDiskFails(t *testing.T) {
	// The disk is also that of the database.
	const fillDisk = `i=0; while fallocate --length 100M file$i; do i=$((i + 1)); done; cat /dev/zero >rest`
	onEachNode(t, func(t *testing.T, c *cluster, n node) {
		done := newGate()
		neighbour := n.submit(c.alpha, script("echo waiting; "+done.wait()+"; head -c 10M /dev/zero >result"))
		neighbour.awaitOutput("waiting")
		n.submit(c.beta, script(fillDisk)).failsWith(model.CauseDiskFull)
		done.open(t)
		neighbour.succeeds()
	})
}

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// BenchmarkNode measures the memory that a submitter's tasks cost a node. It needs root. docs/performance.md describes the rows.
func BenchmarkNode(b *testing.B) {
	compareWithPeer(b, 1, []string{"--local-cpus", "2"}, func(c *benchCluster, _ int) {
		c.Token = c.NewToken("ada", "submitter", c.Project)
		c.run(rig.Job("true"))
		c.measureMemory()
	})
}

func (c *benchCluster) measureMemory() {
	const tasks = 1000
	idle := c.settledNodeKiB()
	c.Submit("sleepers", rig.Job("exec sleep 1000", fmt.Sprint("taskCount: ", tasks), "computeResource: {cpuMilli: 1, memoryMib: 4}"))
	rig.Eventually(c.T, "all tasks run", func() bool { return c.Summary("sleepers").Tasks.Running == tasks })
	c.record("the idle node, MiB", idle/1024)
	c.record("a running task, KiB", (c.settledNodeKiB()-idle)/tasks)
	c.Do("cancel", "sleepers")
	c.Await("sleepers", model.JobCancelled)
	c.record("the idle node after those tasks, MiB", c.settledNodeKiB()/1024)
}

// settledNodeKiB returns the anonymous memory of the local node's agent and its children that are no tasks.
func (c *benchCluster) settledNodeKiB() (kiB float64) {
	time.Sleep(6 * time.Second) // A resting process gives its spare memory back.
	agent := localAgentPID(c.Server)
	for _, process := range rig.Must(procfs.AllProcs()) {
		stat, _ := process.Stat() // It may have ended.
		status, _ := process.NewStatus()
		if stat.PID == agent || stat.PPID == agent && stat.Comm != "sleep" {
			kiB += float64(status.RssAnon) / 1024
		}
	}
	return kiB
}

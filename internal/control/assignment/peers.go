package assignment

import (
	"fmt"
	"slices"

	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// addPeers adds the nodes that a task must know of, and the keys with which it reaches them.
func (b *Builder) addPeers(a *agentproto.Assignment, j *job, hosts []agentproto.Host) {
	steps := a.Launch.Steps
	stepsSpanNodes := steps != nil && steps.AcrossNodes
	switch {
	case j.group.GetPermissiveSsh():
		a.Hosts = withSSHPorts(a.Attempt.Job, j.firstOfGang(a.Attempt.Task), hosts)
		a.SSHSeed = b.options.Key.For("ssh " + j.uid)
	case a.HostsFile || stepsSpanNodes:
		a.Hosts = hosts
	default:
		a.Hosts = hosts[:1] // for BATCH_MAIN_NODE_HOSTNAME
	}

	// This key lets its holder run commands as the job. So it is good for one attempt only,
	// unless the job's nodes must share it.
	switch {
	case stepsSpanNodes && j.gangSize > 0: // A gang's members always have the same attempt number.
		a.StepSeed = b.options.Key.For(fmt.Sprintf("steps %s gang %d %d", j.uid, a.Attempt.Task/j.gangSize, a.Attempt.Number))
	case stepsSpanNodes:
		a.StepSeed = b.options.Key.For("steps " + j.uid)
	case steps != nil:
		a.StepSeed = b.options.Key.For(fmt.Sprintf("steps %s %d %d", j.uid, a.Attempt.Task, a.Attempt.Number))
	}
}

// withSSHPorts gives different ports to different jobs, and to the nodes and gangs of a job that share
// a machine. The ports lie below Linux's ephemeral range.
func withSSHPorts(job int64, firstTask int, hosts []agentproto.Host) []agentproto.Host {
	const (
		firstPort   = 20000
		portCount   = 12000
		portsPerJob = 16
	)
	hosts = slices.Clone(hosts)
	for i := range hosts {
		hosts[i].SSHPort = firstPort + int((job*portsPerJob+int64(firstTask+i))%portCount)
	}
	return hosts
}

// firstOfGang is the first of the tasks that share their hosts with one.
func (j *job) firstOfGang(task int) int {
	if j.gangSize == 0 {
		return 0
	}
	return task - task%j.gangSize
}

package explain_test

import (
	"strings"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

func firstRemedy(c *cluster, j *sched.Job) (steps []string) {
	for _, step := range c.why(j).Remedies[0].Steps {
		steps = append(steps, strings.TrimSpace(step.Action+" "+step.Command))
	}
	return steps
}

func TestARemedyHasTheSimplestSteps(t *testing.T) {
	for name, c := range map[string]struct {
		cause func(*cluster, *sched.Job) // The job needs 2 CPUs.
		want  []string
	}{
		"held by its file": {func(_ *cluster, j *sched.Job) {
			j.Held = true
			j.Demand.Hold = true
		}, []string{"candor release job"}},
		"held in another project": {func(_ *cluster, j *sched.Job) {
			j.Held = true
			j.Name.Project = "lab"
		}, []string{"candor release 1"}},
		"a later hold does not pass to a new job": {func(_ *cluster, j *sched.Job) {
			j.Held = true
			j.Demand.PerTask = model.Resources{CPUMilli: 9000, MemoryMiB: 9000}
		}, []string{"submit it again with computeResource.cpuMilli at most 4000 and with computeResource.memoryMib at most 4096"}},
		"a queue is down and small": {func(c *cluster, j *sched.Job) {
			c.config.Queues[0].State = model.QueueDown
			c.config.Queues[0].Limits = map[string]float64{"cpus": 1, "memoryMib": 5}
			j.Demand.PerTask.MemoryMiB = 10
		}, []string{"candor queue open default", "candor queue set default --limit cpus=2 --limit memoryMib=10"}},
		"a gang is too large twice over": {func(_ *cluster, j *sched.Job) {
			makeGang(j, 2)
			j.Demand.PerTask.CPUMilli = 16000
		}, []string{"submit it again with computeResource.cpuMilli at most 4000", "join a node (candor agent) with 4 CPUs and 1 MiB of memory"}},
		"it is held and too long": {func(c *cluster, j *sched.Job) {
			c.config.Queues[0].MaxRunDuration = model.Duration(90 * time.Minute)
			j.Demand.MaxRunDuration = model.Duration(2 * time.Hour)
			j.Held = true
		}, []string{"candor release job", "candor update job --max-run-duration 1h30m"}},
		"it is too long and too large": {func(c *cluster, j *sched.Job) {
			c.config.Queues[0].MaxRunDuration = model.Duration(time.Hour)
			j.Demand.MaxRunDuration = model.Duration(2 * time.Hour)
			j.Demand.PerTask.CPUMilli = 9000
		}, []string{"submit it again with a maxRunDuration of at most 1h and with computeResource.cpuMilli at most 4000"}},
		"many nodes are drained": {func(c *cluster, j *sched.Job) {
			for range 11 {
				c.join().State = model.NodeDrained
			}
			makeGang(j, 24)
		}, []string{"candor node resume 'n[1-11]'"}},
	} {
		cluster := newCluster()
		j := newJob("default", "job", 2)
		c.cause(cluster, j)
		cluster.submit(j)
		equal(t, name, firstRemedy(cluster, j), c.want)
	}
}

func TestAJobFromSbatchIsToldOfItsOptions(t *testing.T) {
	const hour = model.Duration(time.Hour)
	for name, c := range map[string]struct {
		options       slurmspec.Job
		cause         func(*cluster, *sched.Job) // The job needs 8 CPUs, unless it has a cause.
		message, step string
	}{
		"-c":        {slurmspec.Job{CPUsPerTask: 8}, nil, "each task needs 8 CPUs, and the largest node (n0) has 4", "submit it again with -c 4 or fewer"},
		"-n and -c": {slurmspec.Job{Tasks: 2, CPUsPerTask: 4}, nil, "it needs 8 CPUs on one node, and the largest node (n0) has 4", "submit it again with -c 2 or fewer"},
		"-n": {
			slurmspec.Job{Tasks: 8}, nil, "it needs 8 CPUs on one node, and the largest node (n0) has 4",
			"submit it again with -n 4 or fewer",
		},
		"--mem-per-cpu": {
			slurmspec.Job{CPUsPerTask: 2, MemoryPerCPU: 4000}, func(_ *cluster, j *sched.Job) { j.Demand.PerTask.MemoryMiB = 8000 },
			"it needs 8000 MiB of memory on one node, and the largest node (n0) has 4096 MiB", "submit it again with --mem-per-cpu 2048M or less",
		},
		"-c and --mem-per-cpu": {
			slurmspec.Job{CPUsPerTask: 8, MemoryPerCPU: 4000}, func(_ *cluster, j *sched.Job) { j.Demand.PerTask = model.Resources{CPUMilli: 8000, MemoryMiB: 32000} },
			"each task needs 8 CPUs, and the largest node (n0) has 4", "submit it again with -c 4 or fewer and with --mem-per-cpu 1024M or less",
		},
		"--time": {slurmspec.Job{}, func(c *cluster, j *sched.Job) {
			c.config.Queues[0].MaxRunDuration = 36 * hour
			j.Demand.MaxRunDuration = 48 * hour
		}, "its --time is 48h, and partition default allows 36h", "scontrol update JobId=1 TimeLimit=36:00:00"},
		"--hold": {slurmspec.Job{}, func(_ *cluster, j *sched.Job) { j.Held = true }, "it is held", "candor release 1"},
		"no --mem": {slurmspec.Job{}, func(c *cluster, _ *sched.Job) {
			c.config.Queues[0].Limits = map[string]float64{"memoryMib": 100}
			holder := newJob("default", "holder", 1)
			holder.Demand.PerTask.MemoryMiB = 100
			c.submit(holder)
		}, "it needs some memory, and partition default allows 100 MiB, with 100 MiB in use by job 1 (owner-holder, 100 MiB)", "candor queue set default --limit memoryMib=101"},
	} {
		cluster := newCluster()
		j := newJob("default", "job", 8)
		if c.cause != nil {
			j.Demand.PerTask.CPUMilli = 2000
			c.cause(cluster, j)
		}
		c.options.Amend(&j.Demand)
		j.Demand.Features = nil
		cluster.submit(j)
		equal(t, name, cluster.why(j).Blockers[0].Message, c.message)
		equal(t, name, firstRemedy(cluster, j), []string{c.step})
	}
}

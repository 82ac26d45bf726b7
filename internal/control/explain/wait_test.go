package explain_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

var now = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func nameOf(project, id string) model.JobName {
	return model.JobName{Project: project, Location: "local", ID: id}
}

// cluster gets its blockers from the real scheduler, so that the words are tested on what it finds.
type cluster struct {
	*sched.Cluster
	config model.ClusterConfig
	nodes  []*sched.Node
	jobs   []*sched.Job
}

// newCluster has one node of 4 CPUs.
func newCluster() *cluster {
	c := &cluster{config: model.ClusterConfig{Queues: []model.Queue{{Name: model.DefaultQueue, Weight: 1, State: model.QueueUp}}}}
	c.Cluster = sched.New(c.config)
	c.join()
	return c
}

func (c *cluster) join() *sched.Node {
	n := &sched.Node{Name: fmt.Sprint("n", len(c.nodes)), State: model.NodeReady, Since: now, Info: model.NodeInfo{CPUMilli: 4000, MemoryMiB: 4096}}
	c.nodes = append(c.nodes, n)
	c.AddNode(n)
	return n
}

func newJob(project, id string, cpus int64) *sched.Job {
	return &sched.Job{Name: nameOf(project, id), Owner: "owner-" + id, Pending: 1, Demand: model.Demand{
		PerTask: model.Resources{CPUMilli: cpus * 1000, MemoryMiB: 1}, TaskCount: 1, Parallelism: 1, Queue: model.DefaultQueue,
	}}
}

// submit adds a job, and starts what can start.
func (c *cluster) submit(j *sched.Job) {
	c.Configure(c.config, now)
	c.jobs = append(c.jobs, j)
	j.Number = int64(len(c.jobs))
	c.Add(j)
	c.Apply(c.Decide(now), now)
}

func (c *cluster) lookup(number int64) *sched.Job {
	if number < 1 || int(number) > len(c.jobs) {
		return nil
	}
	return c.jobs[number-1]
}

func (c *cluster) subject(j *sched.Job) explain.Subject {
	return explain.Subject{Name: j.Name, Number: j.Number, UID: "uid", Demand: &j.Demand, Now: now, Lookup: c.lookup}
}

func (c *cluster) why(j *sched.Job) explain.Wait {
	return c.subject(j).Wait(c.Explain(j, now), nil, func(sched.Await) explain.Upstream { return explain.Upstream{} })
}

func makeGang(j *sched.Job, tasks int) {
	j.Pending = tasks
	j.Demand.TaskCount = tasks
	j.Demand.Parallelism = tasks
	j.Demand.Gang = tasks
}

// outline writes a blocker as "CODE, cleared by: message [fix]", and then its causes.
func outline(blockers []model.Blocker) (lines []string) {
	for _, b := range blockers {
		line := fmt.Sprintf("%s, %s: %s", b.Code, b.ClearedBy, b.Message)
		if b.Fix != "" {
			line += " [" + b.Fix + "]"
		}
		lines = append(lines, line)
		lines = append(lines, outline(b.Causes)...)
	}
	return lines
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestWhyAJobWaits(t *testing.T) {
	const hour = model.Duration(time.Hour)
	for name, c := range map[string]struct {
		cause func(*cluster, *sched.Job) // The job needs 2 CPUs.
		want  []string
	}{
		"held": {func(_ *cluster, j *sched.Job) { j.Held = true }, []string{"HELD, OWNER: it is held [candor release job]"}},
		"early": {func(_ *cluster, j *sched.Job) {
			j.Early = true
			j.Demand.BeginTime = now.Add(24 * time.Hour)
		}, []string{"BEGIN_TIME, TIME: its beginTime is 2030-01-02 12:00:00 UTC"}},
		"a dependency has failed": {func(_ *cluster, j *sched.Job) {
			j.Awaits = []sched.Await{{Dependency: model.Dependency{Job: "first", Number: 7, State: "SUCCEEDED"}, Result: model.JobFailed}}
		}, []string{"DEPENDENCY_NEVER_SATISFIED, OWNER: job first was to succeed, but it failed [candor retry first]"}},
		"a right is withdrawn": {func(_ *cluster, j *sched.Job) {
			j.Forbidden = &model.Forbidden{Lacks: []model.Permission{{List: model.AllowBuckets, Name: "reads"}}}
		}, []string{`NOT_PERMITTED, ADMIN: project default no longer has "reads" in allow.buckets [candor project allow default buckets reads]`}},
		"too long for its queue": {func(c *cluster, j *sched.Job) {
			c.config.Queues[0].MaxRunDuration = hour
			j.Demand.MaxRunDuration = 48 * hour
		}, []string{"QUEUE_LIMIT, OWNER: its maxRunDuration is 48h, and queue default allows 1h [candor update job --max-run-duration 1h]"}},
		"a quota is in use": {func(c *cluster, _ *sched.Job) {
			c.config.Quotas = []model.Quota{{Project: "default", Location: "local", Metric: "CPUS", Limit: 2.5}}
			c.submit(newJob("default", "holder", 1))
		}, []string{"QUOTA_EXCEEDED, TIME: it needs 2 CPUs, and the CPUS quota of project default in local is 2.5, with 1 in use by holder (owner-holder, 1 CPU) " +
			"[candor quota set CPUS 3 --project default --location local]"}},
		"the node is busy": {func(c *cluster, _ *sched.Job) { c.submit(newJob("default", "holder", 3)) },
			[]string{"INSUFFICIENT_RESOURCES, TIME: it needs 2 CPUs, and only 1 is free; in use by holder (owner-holder, 3 CPUs)"}},
		"room is held for another": {func(c *cluster, _ *sched.Job) {
			holder := newJob("default", "holder", 1)
			holder.Demand.MaxRunDuration = hour
			c.submit(holder)
			c.submit(newJob("default", "wide", 4))
		}, []string{"PRIORITY, TIME: the free room is held for wide (owner-wide, 4 CPUs), which is to start by 13:00:00 UTC; a maxRunDuration that ends before then would let this job in"}},
		"the node has no file descriptors to spare": {func(c *cluster, _ *sched.Job) {
			c.nodes[0].Info.MaxTasks = 1
			c.submit(newJob("default", "holder", 1))
		}, []string{"INSUFFICIENT_RESOURCES, TIME: it needs room for 1 more task, and n0 has file descriptors for only 1 task at once; in use by holder (owner-holder, 1 task) " +
			"[restart the agent of n0 with a higher limit on open files (LimitNOFILE in its unit, or ulimit -n)]"}},
		"a gang has too few file descriptors": {func(c *cluster, j *sched.Job) {
			c.nodes[0].Info.MaxTasks = 1
			makeGang(j, 2)
		}, []string{
			"GANG_UNSCHEDULABLE, ADMIN: its 2 tasks must start together, and only 1 fits [join a node (candor agent) with 2 CPUs and 1 MiB of memory]",
			"NEVER_FITS, ADMIN: all the nodes together hold 1 task of this size, even when empty; n0 has file descriptors for only 1 task at once " +
				"[join a node (candor agent) with 2 CPUs and 1 MiB of memory]",
		}},
		"too large": {func(_ *cluster, j *sched.Job) { j.Demand.PerTask.CPUMilli = 64000 },
			[]string{"NEVER_FITS, OWNER: each task needs 64 CPUs, and the largest node (n0) has 4 [submit it again with computeResource.cpuMilli at most 4000]"}},
		"no node has its kind of device": {func(c *cluster, j *sched.Job) {
			c.nodes[0].Devices = []model.Device{{DeviceReport: model.DeviceReport{ID: "0", Resource: "nvidia-l4", Healthy: true}}}
			j.Demand.PerTask.Set("nvidia-l5", 1)
			j.Demand.Defaults = model.Defaults{CPU: true, Memory: true}
		}, []string{"NEVER_FITS, ADMIN: each task needs 1 nvidia-l5, and no node has any; the nodes have nvidia-l4 [join a node (candor agent) with 1 nvidia-l5]"}},
		"a default is called a default": {func(c *cluster, j *sched.Job) {
			c.nodes[0].Info.MemoryMiB = 1000
			j.Demand.PerTask.MemoryMiB = 2000
			j.Demand.Defaults.Memory = true
		}, []string{"NEVER_FITS, OWNER: each task needs 2000 MiB of memory (the default), and the largest node (n0) has 1000 MiB " +
			"[submit it again with computeResource.memoryMib at most 1000]"}},
		"a feature is lacking": {func(_ *cluster, j *sched.Job) { j.Demand.Features = []model.Feature{model.FeatureContainers} },
			[]string{"NEVER_FITS, ADMIN: it needs a container engine, and no node has that [give n0 a container engine]"}},
		"a selector matches nothing": {func(c *cluster, j *sched.Job) {
			c.nodes[0].Info.Labels = map[string]string{"chip": "910"}
			j.Demand.NodeSelector = map[string]string{"chip": "910b"}
		}, []string{"NODE_SELECTOR_MISMATCH, OWNER: its nodeSelector chip=910b rules out every node; the nodes' values are 910 [submit it again without chip in candor.nodeSelector]"}},
		"a gang spans switches": {func(c *cluster, j *sched.Job) {
			c.nodes[0].Info.Labels = map[string]string{"tor": "a"}
			c.join().Info.Labels = map[string]string{"tor": "b"}
			makeGang(j, 3)
			j.Demand.TopologyKey = "tor"
		}, []string{"TOPOLOGY_UNSATISFIED, OWNER: it needs room for 3 tasks on nodes with the same tor, and the best, tor=a, has room for 2 [submit it again without candor.topologyKey]"}},
		"a gang needs a drained node": {func(c *cluster, j *sched.Job) {
			n := c.join()
			n.State = model.NodeDrained
			n.Reason = "new fan"
			makeGang(j, 3)
		}, []string{
			"GANG_UNSCHEDULABLE, ADMIN: its 3 tasks of 2 CPUs must start together, and only 2 fit [candor node resume n1]",
			"NODE_UNAVAILABLE, ADMIN: n1 is drained since 12:00:00 UTC: new fan [candor node resume n1]",
		}},
		"a device is faulty": {func(c *cluster, j *sched.Job) {
			c.nodes[0].Devices = []model.Device{{DeviceReport: model.DeviceReport{ID: "npu 0; reboot", Resource: "npu", Code: "0x80", Message: "ECC error"}, FaultTime: now}}
			j.Demand.PerTask.Set("npu", 1)
		}, []string{"DEVICE_UNHEALTHY, ADMIN: n0 has 0 of 1 usable: npu 0; reboot is unhealthy since 12:00:00 UTC: 0x80, ECC error [candor device clear n0 'npu 0; reboot']"}},
		"its reservation does not exist": {func(_ *cluster, j *sched.Job) { j.Demand.Reservation = "r" },
			[]string{"RESERVATION_UNAVAILABLE, OWNER: it names the reservation r, which does not exist [submit it again without a reservation in its allocationPolicy]"}},
	} {
		cluster := newCluster()
		j := newJob("default", "job", 2)
		c.cause(cluster, j)
		cluster.submit(j)
		equal(t, name, outline(cluster.why(j).Blockers), c.want)
	}
}

func TestTheEstimateSaysWhenOrWhyNot(t *testing.T) {
	for limit, want := range map[time.Duration]model.Estimate{
		time.Hour: {StartTime: now.Add(time.Hour), Message: "That holds if each task before it runs to its time limit and no job overtakes it."},
		0:         {Message: "There is no estimate of its start: it depends on holder, which has no time limit."},
	} {
		c := newCluster()
		holder := newJob("default", "holder", 4)
		holder.Demand.MaxRunDuration = model.Duration(limit)
		c.submit(holder)
		equal(t, "the estimate", *c.why(newJob("default", "job", 1)).Estimate, want)
	}
}

func TestManyUnavailableNodesAreSummedUp(t *testing.T) {
	c := newCluster()
	for range 6 {
		c.join().State = model.NodeLost
	}
	j := newJob("default", "job", 4)
	makeGang(j, 7)
	c.submit(j)
	causes := outline(c.why(j).Blockers[0].Causes)
	equal(t, "the last cause", causes[4:], []string{"NODE_UNAVAILABLE, ADMIN: 2 more nodes are unavailable [candor nodes]"})
}

func TestAWaitForQuotaHasGooglesEvent(t *testing.T) {
	c := newCluster()
	c.config.Quotas = []model.Quota{{Project: "default", Location: "local", Metric: "CPUS", Limit: 1}}
	j := newJob("default", "job", 2)
	c.submit(j)
	equal(t, "the event", c.subject(j).WaitEvent(c.Explain(j, now).Blockers, c.why(j).Blockers),
		"Quota checking process decides to delay scheduling for the job uid due to inadequate quotas [Quota: CPUS, limit: 1, usage: 0, wanted: 2.]. "+
			"Job is waiting (QUOTA_EXCEEDED): it needs 2 CPUs, and the CPUS quota of project default in local is 1. Waiting will not help.")
}

func TestAPoolsReportNamesOnlyTheJobsThatTheReaderSees(t *testing.T) {
	report := []model.Blocker{{Message: fmt.Sprintf("It is held by job %s (8), job %s (4).", nameOf("other", "secret"), nameOf("default", "mine"))}}
	subject := explain.Subject{Name: nameOf("default", "job")}
	equal(t, "for a user", subject.OfPool(report)[0].Message, "It is held by job of another project (8), job mine (4).")
	subject.SeesAll = true
	equal(t, "for an admin, afterwards", strings.Contains(subject.OfPool(report)[0].Message, "secret"), true)
}

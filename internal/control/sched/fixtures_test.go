package sched_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

type (
	config = model.ClusterConfig
	nodes  = []*sched.Node
	jobs   = []*sched.Job
	limits = map[string]float64
)

type nodeOption func(*sched.Node)

// node has a GiB for each CPU.
func node(name string, cpus int64, options ...nodeOption) *sched.Node {
	n := &sched.Node{Name: name, State: model.NodeReady, Info: model.NodeInfo{CPUMilli: cpus * 1000, MemoryMiB: cpus * 1024, Labels: map[string]string{}}}
	for _, option := range options {
		option(n)
	}
	return n
}

func label(key, value string) nodeOption { return func(n *sched.Node) { n.Info.Labels[key] = value } }

func state(s model.NodeState) nodeOption { return func(n *sched.Node) { n.State = s } }

// pausedFor makes a node that has drained itself after failed launches.
func pausedFor(d time.Duration) nodeOption {
	return func(n *sched.Node) {
		fault(model.FaultLaunch)(n)
		n.Info.PausedUntil = epoch.Add(d)
	}
}

func fault(kind model.FaultKind) nodeOption {
	return func(n *sched.Node) {
		n.State = model.NodeDrained
		n.Reason = "its own fault"
		n.Paused = kind.Passes()
		n.Info.Fault = n.Reason
		n.Info.FaultKind = kind
	}
}

func maxTasks(most int) nodeOption { return func(n *sched.Node) { n.Info.MaxTasks = most } }

func npus(count int, faulty ...int) nodeOption {
	return func(n *sched.Node) {
		for i := range count {
			n.Devices = append(n.Devices, model.Device{DeviceReport: model.DeviceReport{
				ID: fmt.Sprint("npu", i), Resource: npu, Healthy: !slices.Contains(faulty, i),
			}})
		}
	}
}

type option func(*sched.Job)

// job has one task, which takes no memory to speak of.
func job(id string, cpus int64, options ...option) *sched.Job {
	j := &sched.Job{
		Name: model.JobName{Project: "p", Location: "local", ID: id}, Pending: 1,
		Demand: model.Demand{PerTask: model.Resources{CPUMilli: cpus * 1000, MemoryMiB: 1}, TaskCount: 1, Parallelism: 1, Queue: model.DefaultQueue},
	}
	for _, option := range options {
		option(j)
	}
	return j
}

func tasks(n int) option {
	return func(j *sched.Job) { j.Pending, j.Demand.TaskCount, j.Demand.Parallelism = n, n, n }
}

func gang(n int) option         { return func(j *sched.Job) { tasks(n)(j); j.Demand.Gang = n } }
func minAvailable(n int) option { return func(j *sched.Job) { j.Demand.Gang = n } }
func parallelism(n int) option  { return func(j *sched.Job) { j.Demand.Parallelism = n } }
func perNode(n int) option      { return func(j *sched.Job) { j.Demand.TasksPerNode = n } }
func priority(n int) option     { return func(j *sched.Job) { j.Demand.Priority = n } }
func memory(gib int64) option   { return func(j *sched.Job) { j.Demand.PerTask.MemoryMiB = gib * 1024 } }
func devices(n int64) option    { return func(j *sched.Job) { j.Demand.PerTask.Set(npu, n) } }
func lasts(d time.Duration) option {
	return func(j *sched.Job) { j.Demand.MaxRunDuration = model.Duration(d) }
}
func grace(d time.Duration) option {
	return func(j *sched.Job) { j.Demand.GracePeriod = new(model.Duration(d)) }
}
func queue(name string) option    { return func(j *sched.Job) { j.Demand.Queue = name } }
func project(name string) option  { return func(j *sched.Job) { j.Name.Project = name } }
func owner(name string) option    { return func(j *sched.Job) { j.Owner = name } }
func topology(key string) option  { return func(j *sched.Job) { j.Demand.TopologyKey = key } }
func excludes(n ...string) option { return func(j *sched.Job) { j.Demand.ExcludeNodes = n } }
func reserves(name string) option { return func(j *sched.Job) { j.Demand.Reservation = name } }
func barriers(j *sched.Job)       { j.Demand.Barriers = true }
func held(j *sched.Job)           { j.Held = true }
func skipsQuota(j *sched.Job)     { j.Demand.SkipQuota = true }
func inPool(j *sched.Job)         { j.Demand.Pool = "cloud" }
func containers(j *sched.Job)     { j.Demand.Features = []model.Feature{model.FeatureContainers} }

func exclusive(j *sched.Job)       { j.Demand.Exclusive = true }
func wholeNodes(j *sched.Job)      { j.Demand.Exclusive, j.Demand.JobToken = true, true }
func nice(n int) option            { return func(j *sched.Job) { j.Demand.Nice = n } }
func onlyOn(n ...string) option    { return func(j *sched.Job) { j.Demand.Nodes = n } }
func requires(n ...string) option  { return func(j *sched.Job) { j.Demand.RequiredNodes = n } }
func constrained(by string) option { return func(j *sched.Job) { j.Demand.Constraint = by } }

func orIn(queues ...string) option { return func(j *sched.Job) { j.Demand.OtherQueues = queues } }

func gangs(count, size int) option {
	return func(j *sched.Job) {
		tasks(count * size)(j)
		j.Demand.Gang, j.Demand.GangSize = size, size
	}
}

func selects(key, value string) option {
	return func(j *sched.Job) { j.Demand.NodeSelector = map[string]string{key: value} }
}

func beginsIn(d time.Duration) option {
	return func(j *sched.Job) { j.Early, j.Demand.BeginTime = true, epoch.Add(d) }
}

func after(result model.JobState) option {
	return func(j *sched.Job) {
		j.Awaits = []sched.Await{{Dependency: model.Dependency{Job: "first", State: "SUCCEEDED"}, Result: result}}
	}
}

func queues(all ...model.Queue) config { return config{Queues: all} }

func limited(to limits) config { return queues(model.Queue{Name: model.DefaultQueue, Limits: to}) }

func cpuQuota(limit float64) []model.Quota {
	return []model.Quota{{Project: "p", Location: "local", Metric: "CPUS", Limit: limit}}
}

func reservation(project, nodes string, specific bool, sharedWith ...string) []model.Reservation {
	return []model.Reservation{{Name: "r", Project: project, Location: "local", Nodes: nodes, SpecificRequired: specific, SharedWith: sharedWith}}
}

// outline writes blockers as "CODE resource available/needed (causes)". A "!"
// marks one that waiting does not clear, a "?" one that need not be cleared.
func outline(blockers []sched.Blocker) string {
	var all []string
	for _, b := range blockers {
		text := string(b.Code)
		if b.Optional {
			text += "?"
		} else if !b.WaitingHelps {
			text += "!"
		}
		if b.Resource != "" {
			text += fmt.Sprintf(" %s %d/%d", strings.Replace(b.Resource, npu, "npu", 1), b.Available, b.Needed)
		}
		if len(b.Causes) > 0 {
			text += " (" + outline(b.Causes) + ")"
		}
		all = append(all, text)
	}
	return strings.Join(all, ", ")
}

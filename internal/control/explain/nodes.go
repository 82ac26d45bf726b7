package explain

import (
	"fmt"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

// ofNodes is the message of a blocker that comes from the nodes.
func (s Subject) ofNodes(b sched.Blocker) string {
	switch d := b.Detail.(type) {
	case sched.Shortage:
		return s.shortage(b, d)
	case sched.Exclusion:
		return s.exclusion(b, d)
	case sched.Quorum:
		return s.quorum(d)
	case sched.Combination:
		return "no set of nodes with room meets all of its rules for nodes and its limits together"
	case sched.TooLarge:
		return s.tooLarge(b, d)
	case sched.TooFewNodes:
		return s.tooFewNodes(b) + prefixed("; ", taskCap(d.Capped))
	case sched.Gang:
		return s.gang(b, d)
	case sched.Lacking:
		return lacking(d)
	case sched.Unselected:
		return s.unselected(b, d)
	case sched.Spread:
		return spread(b, d)
	case sched.NodeDown:
		return s.nodeDown(d)
	case sched.FaultyDevice:
		return s.faultyDevice(b, d)
	}
	return string(b.Code)
}

func (s Subject) shortage(b sched.Blocker, d sched.Shortage) string {
	holders := prefixed("; in use by ", s.holders(d.Holders, b.Resource))
	if d.Capped.Node != "" {
		return "it needs room for " + plural(b.Needed, "more task") + ", and " + taskCap(d.Capped) + holders
	}
	perTask := s.Demand.PerTask.Get(b.Resource)
	if isGang := b.Needed > perTask; isGang && (s.Demand.TasksPerNode > 0 || s.Demand.GangSize > 0) {
		return "too few nodes" + prefixed(" of reservation ", d.Reservation) + " have " + s.need(b.Resource, perTask) + " free" + holders
	}
	text := "it needs " + s.need(b.Resource, b.Needed) + prefixed(" of reservation ", d.Reservation) + ", and "
	free := number(b.Resource, d.Free) + " " + isOrAre(b.Resource, d.Free) + " free"
	switch {
	case d.Free == 0:
		text += "none is free"
	case d.Free < b.Needed:
		text += "only " + free
	default:
		text += free + ", but at most " + number(b.Resource, d.MostOnOne) + " on one node"
	}
	return text + holders
}

func (s Subject) tooFewNodes(b sched.Blocker) string {
	return s.either("all the nodes together hold "+plural(b.Available, "task")+" of this size, even when empty", "the cluster has only "+plural(b.Available, "such node"))
}

func taskCap(c sched.TaskCap) string {
	if c.Node == "" {
		return ""
	}
	return c.Node + " has file descriptors for only " + plural(c.MaxTasks, "task") + " at once"
}

func (s Subject) tooLarge(b sched.Blocker, d sched.TooLarge) string {
	needs := "each task needs " + s.need(b.Resource, b.Needed)
	// Of the amounts that sbatch takes, only -c is that of one of its tasks.
	if s.isFromSbatch() && (b.Resource != model.ResourceCPU || s.copiesOnANode() > 1) {
		needs = "it needs " + s.need(b.Resource, b.Needed) + " on one node"
	}
	has := number(b.Resource, b.Available)
	switch {
	case d.Elsewhere:
		return fmt.Sprintf("%s, and no node has that with the rest of the request: the closest (%s) has %s", needs, d.Node, has)
	case b.Available > 0:
		return fmt.Sprintf("%s, and the largest node (%s) has %s", needs, d.Node, has)
	case len(d.Kinds) > 0:
		const mostKinds = 8
		return needs + ", and no node has any; the nodes have " + list(d.Kinds[:min(len(d.Kinds), mostKinds)], len(d.Kinds))
	}
	return needs + ", and no node has any GPU or other device"
}

func (s Subject) gang(b sched.Blocker, d sched.Gang) string {
	fit := "none fits"
	if d.Fit > 0 {
		fit = fmt.Sprint("only ", d.Fit, verb(d.Fit, " fits", " fit"))
	}
	switch isShrunk := b.Resource != "tasks" && d.PerTask < s.Demand.PerTask.Get(b.Resource); {
	case isShrunk: // The scheduler has gone on with the largest task that a node could take.
		return fmt.Sprintf("its %s must start together, and even at %s each, %s", plural(d.Tasks, s.taskNoun()), amount(b.Resource, d.PerTask), fit)
	case s.isFromSbatch():
		return fmt.Sprintf("it needs %s at once, and %s", plural(d.Tasks, "node"), fit)
	case s.Demand.GangSize > 0:
		return fmt.Sprintf("a gang of %d of its tasks must start together on distinct nodes, and %s", d.Tasks, fit)
	case d.PerNode > 0:
		return fmt.Sprintf("its %d tasks must start together, at most %d on a node by its taskCountPerNode, and %s", d.Tasks, d.PerNode, fit)
	case b.Resource == "tasks":
		return fmt.Sprintf("its %d tasks must start together, and %s", d.Tasks, fit)
	}
	return fmt.Sprintf("its %d tasks of %s must start together, and %s", d.Tasks, s.need(b.Resource, d.PerTask), fit)
}

func lacking(d sched.Lacking) string {
	where := "no node has that"
	if d.Anywhere {
		where = "the nodes that would do otherwise lack that"
	}
	text := "it needs " + feature(d.Feature) + ", and " + where
	if d.Why != "" {
		text += " (" + d.Node + ": " + d.Why + ")"
	}
	return text
}

func feature(f model.Feature) string {
	if bucket, ok := f.ServedBucket(); ok {
		return "the server's bucket " + bucket
	}
	if bucket, ok := f.Bucket(); ok {
		return "the bucket " + bucket
	}
	if disk, ok := f.Disk(); ok {
		return "the Compute Engine disk " + disk
	}
	if name, ok := f.UnixUser(); ok {
		return "the Unix user " + name
	}
	switch f {
	case model.FeatureContainers:
		return "a container engine"
	case model.FeatureMounts:
		return "the right to mount volumes"
	case model.FeatureNFS:
		return "an NFS client"
	case model.FeatureUsers:
		return "a user of its own, as it is not an admin's"
	case model.FeatureSSH:
		return "an SSH server"
	case model.FeatureLaunch, model.FeatureSteps, model.FeatureTaskFiles, model.FeatureStreams:
		return "an agent of the server's release"
	case model.FeatureGracePeriod:
		return "an agent that applies its gracePeriod"
	case model.FeatureSignals:
		return "an agent that sends its warning signal"
	case model.FeatureContainerRoot:
		return "an agent that applies allow.containerRoot"
	}
	return string(f)
}

func (s Subject) unselected(b sched.Blocker, d sched.Unselected) string {
	rules := fmt.Sprintf(" rules out %d of %s", b.Nodes, plural(d.Of, "node"))
	if b.Nodes == d.Of {
		rules = " rules out every node"
	}
	switch {
	case d.Kind == sched.ByNodes:
		return "its " + s.terms().nodes + " " + someNodes(s.Demand.Nodes) + rules
	case d.Kind == sched.ByRequiredNodes:
		return "its " + s.terms().requiredNodes + " " + someNodes(s.Demand.RequiredNodes) + rules
	case d.Kind == sched.ByConstraint:
		return s.partOfConstraint(d.Value) + rules
	case d.Key == "" && d.Queue == "":
		return "its " + s.terms().exclusion + rules
	case d.Key == "":
		return "the list of nodes of " + s.queue(d.Queue) + rules
	}
	text := "its " + s.terms().selector + " " + d.Key + "=" + d.Value + rules
	if d.Queue != "" {
		text = "the nodeSelector " + d.Key + "=" + d.Value + " of " + s.queue(d.Queue) + rules
	}
	if len(d.Values) == 0 {
		return text + "; no node has the label " + d.Key
	}
	return text + "; the nodes' values are " + list(d.Values[:min(len(d.Values), mostAlike)], len(d.Values))
}

func spread(b sched.Blocker, d sched.Spread) string {
	if d.Best == "" {
		return "its topologyKey is " + d.Key + ", and no node that could hold a task has that label"
	}
	return fmt.Sprintf("it needs room for %s on nodes with the same %s, and the best, %s=%s, has room for %d",
		plural(b.Needed, "task"), d.Key, d.Key, d.Best, b.Available)
}

func (s Subject) nodeDown(d sched.NodeDown) string {
	if d.Name == "" {
		return "no node has joined"
	}
	state := strings.ToLower(strings.ReplaceAll(string(d.State), "_", " "))
	return fmt.Sprintf("%s is %s since %s%s", d.Name, state, formatTime(d.Since, s.Now), prefixed(": ", d.Reason))
}

func (s Subject) faultyDevice(b sched.Blocker, d sched.FaultyDevice) string {
	state := "unhealthy"
	if d.Device.Healthy {
		state = "set aside"
	}
	return fmt.Sprintf("%s has %d of %d usable: %s is %s since %s%s",
		d.Node, b.Available, b.Needed, d.Device.ID, state, formatTime(d.Device.FaultTime, s.Now), prefixed(": ", Fault(d.Device)))
}

// Fault is a device's code with its meaning.
func Fault(d model.Device) string {
	return strings.TrimPrefix(d.Code+prefixed(", ", d.Message), ", ")
}

// SilentNode is the blocker for a node that holds some of the job's tasks and does not respond.
func (s Subject) SilentNode(name string, tasks, nodes int, since, leaseEnd time.Time) model.Blocker {
	return model.Blocker{
		Code: model.NodeUnavailable, SlurmReason: slurmspec.Reason(model.NodeUnavailable), Nodes: nodes, WaitingHelps: true, ClearedBy: model.ByTime,
		Message: fmt.Sprintf("%s, which holds %s, is not responding since %s, and is given up at %s", name, plural(tasks, "task"), formatTime(since, s.Now), formatTime(leaseEnd, s.Now)),
		Fix:     "bring the agent of " + name + " back",
	}
}

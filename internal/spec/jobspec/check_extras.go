package jobspec

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/hostlist"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

// The labels that stand in for fields of the candor object, for Google's SDKs.
const (
	queueLabel        = "candor-queue"
	minAvailableLabel = "candor-min-available"
	profileLabel      = "candor-profile"
)

const (
	maxExcludedNodes = 10_000
	maxAfter         = 1000
	maxDependencies  = 4

	minProfileInterval = 10 * time.Millisecond
)

var (
	profileForm = syntax.Pattern(`(?i)all|none|task`, "all, task or none")
	jobForm     = syntax.Form{Matches: isJobReference, Words: "a job's id, number or full name"}
	endingForm  = syntax.Pattern(`SUCCEEDED|FAILED|FINISHED`, "SUCCEEDED, FAILED or FINISHED")
)

// options is the candor object with its labels read into it.
func (j *Job) options() Options {
	var o Options
	if j.Extras.Candor != nil {
		o = *j.Extras.Candor
	}
	labels := j.Batch.GetLabels()
	o.Queue = cmp.Or(o.Queue, labels[queueLabel])
	o.Profile = cmp.Or(o.Profile, labels[profileLabel])
	if label, ok := labels[minAvailableLabel]; ok && o.MinAvailable == 0 {
		o.MinAvailable, _ = strconv.ParseInt(label, 10, 64) // Parse refuses a bad one.
	}
	return o
}

func (c *checker) options(j *Job) {
	o := j.options()
	labels := j.Batch.GetLabels()
	// source is the path of the field or of its label, which must agree.
	source := func(field, label, value string) string {
		text, labelled := labels[label]
		if !labelled {
			return field
		}
		if text != value {
			c.Failf("labels."+label, "is %s, but %s is %s; make them agree, or leave one out", syntax.Quote(text), field, syntax.Quote(value))
			return field
		}
		return "labels." + label
	}
	c.Optional(source("candor.queue", queueLabel, o.Queue), o.Queue, QueueForm)
	c.Optional(source("candor.profile", profileLabel, strings.ToLower(o.Profile)), o.Profile, profileForm)

	if text, ok := labels[minAvailableLabel]; ok {
		if n, err := strconv.ParseInt(text, 10, 64); err != nil || strconv.FormatInt(n, 10) != text {
			c.Failf("labels."+minAvailableLabel, "must be a whole number, not %s", syntax.Quote(text))
		}
	}
	at := source("candor.minAvailable", minAvailableLabel, strconv.FormatInt(o.MinAvailable, 10))
	if most := atOnce(j.group()); o.MinAvailable > most && !c.LostWithin("taskGroups") {
		c.Failf(at, "is %d, but taskCount and parallelism let only %d run at once, so the job could never start", o.MinAvailable, most)
	}
	c.Between(at, o.MinAvailable, 0, maxTasks)

	c.placement(&o)
	if interval := time.Duration(o.ProfileInterval); interval != 0 && (interval < minProfileInterval || interval > time.Hour) {
		c.Failf("candor.profileInterval", "must be from %v to 1h, not %v", minProfileInterval, interval)
	}
	if grace := o.GracePeriod; grace != nil && time.Duration(*grace) > model.MaxGracePeriod {
		c.Failf("candor.gracePeriod", "must be from 0s to 1h, not %v", time.Duration(*grace))
	}
	if o.Slurm != nil {
		c.slurm(o.Slurm, j.group())
	}
	if len(o.After) > maxAfter {
		c.Failf("candor.after", "has %d entries; the limit is %d", len(o.After), maxAfter)
	}
	for i := range o.After {
		after := &o.After[i] // The list is shared with the job, so the default is stored too.
		after.State = cmp.Or(after.State, Succeeded)
		c.Required(syntax.Index("candor.after", i)+".job", after.Job, jobForm)
		c.Optional(syntax.Index("candor.after", i)+".state", string(after.State), endingForm)
	}
}

func (c *checker) placement(o *Options) {
	for _, resource := range sortedKeys(o.Devices) {
		at := "candor.devices" + syntax.PathKey(resource)
		if resource == model.ResourceCPU || resource == model.ResourceMemory {
			c.Failf(at, "is no device; move it to %s.computeResource", specPath)
		}
		c.Required(at, resource, KeyForm)
		c.Between(at, o.Devices[resource], 1, maxDevices)
	}
	for _, key := range sortedKeys(o.NodeSelector) {
		at := "candor.nodeSelector" + syntax.PathKey(key)
		c.Required(at, key, KeyForm)
		if fault := textFault(o.NodeSelector[key], ""); fault != "" {
			c.Failf(at, "%s", fault)
		}
	}
	c.Optional("candor.topologyKey", o.TopologyKey, KeyForm)
	if fault := textFault(o.ExcludeNodes, ""); fault != "" {
		c.Failf("candor.excludeNodes", "%s", fault)
	}
	if _, err := hostlist.Expand(o.ExcludeNodes, maxExcludedNodes); err != nil {
		c.Failf("candor.excludeNodes", "must be a host list such as node[3-4],gpu1: %v", err)
	}
}

func (c *checker) dependencies(dependencies []Dependency) {
	if len(dependencies) == 0 {
		return
	}
	if len(dependencies) > 1 {
		c.Failf("dependencies[1]", "dependencies has at most one entry; list all the jobs in the items of the first")
	}
	const at = "dependencies[0].items"
	items := dependencies[0].Items
	if len(items) == 0 || len(items) > maxDependencies {
		c.Failf(at, "must name from 1 to %d jobs, not %d; candor.after takes more", maxDependencies, len(items))
	}
	for _, job := range sortedKeys(items) {
		c.Required(at+syntax.PathKey(job), job, jobForm)
		c.Required(at+syntax.PathKey(job), string(items[job]), endingForm)
	}
}

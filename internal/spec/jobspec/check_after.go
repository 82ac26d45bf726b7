package jobspec

import (
	"cmp"

	"github.com/candor-batch/candor/internal/spec/syntax"
)

const (
	maxAfter        = 1000
	maxDependencies = 4
)

var (
	jobForm    = syntax.Form{Matches: isJobReference, Words: "a job's id, number or full name"}
	endingForm = syntax.Pattern(`SUCCEEDED|FAILED|FINISHED`, "SUCCEEDED, FAILED or FINISHED")
)

func (c *checker) after(list []After) {
	if len(list) > maxAfter {
		c.Failf("candor.after", "has %d entries; the limit is %d", len(list), maxAfter)
	}
	for i := range list {
		at := syntax.Index("candor.after", i)
		after := &list[i] // The list is shared with the job, so the default is stored too.
		after.State = cmp.Or(after.State, Succeeded)
		c.Required(at+".job", after.Job, jobForm)
		if after.Delay != 0 && after.State != Started {
			c.Failf(at+".delay", "goes only with the state STARTED")
		}
		if after.Task != nil {
			c.Between(at+".task", *after.Task, 0, maxTasks-1)
		}
		if after.EachTask && (after.State == Started || after.Task != nil) {
			c.Failf(at+".eachTask", "goes with neither task nor the state STARTED")
		}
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

package jobspec

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

// The labels that stand in for fields of the candor object, for Google's SDKs.
const (
	queueLabel        = "candor-queue"
	minAvailableLabel = "candor-min-available"
	profileLabel      = "candor-profile"
)

const minProfileInterval = 10 * time.Millisecond

var profileForm = syntax.Pattern(`(?i)all|none|task`, "all, task or none")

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
	c.gangs(j, &o)
	c.slurmGangs(&o)
	c.Between("candor.nice", o.Nice, 0, math.MaxInt32)
	if interval := time.Duration(o.ProfileInterval); interval != 0 && (interval < minProfileInterval || interval > time.Hour) {
		c.Failf("candor.profileInterval", "must be from %v to 1h, not %v", minProfileInterval, interval)
	}
	if grace := o.GracePeriod; grace != nil && time.Duration(*grace) > model.MaxGracePeriod {
		c.Failf("candor.gracePeriod", "must be from 0s to 1h, not %v", time.Duration(*grace))
	}
	if timeout := time.Duration(o.ClientTimeout); timeout != 0 && (timeout < model.MinClientTimeout || timeout > model.MaxClientTimeout) {
		c.Failf("candor.clientTimeout", "must be from 1s to 1h, not %v", timeout)
	}
	if o.Slurm != nil {
		c.slurm(o.Slurm, j.group())
	}
	c.outputs(&o)
	c.after(o.After)
	c.warnSignal(o.WarnSignal)
	c.workdir(&o)
}

const defaultWarning = time.Minute

// warnSignal also gives the signal its usual name and its default time, which are stored with the job.
func (c *checker) warnSignal(w *WarnSignal) {
	if w == nil {
		return
	}
	signal, err := model.ParseSignal(string(w.Signal))
	if w.Signal == "" {
		c.Failf("candor.warnSignal.signal", "is required: a name such as USR1")
	} else if err != nil {
		c.Failf("candor.warnSignal.signal", "%v", err)
	}
	w.Signal = signal
	w.Before = cmp.Or(w.Before, new(model.Duration(defaultWarning)))
	if *w.Before == 0 {
		c.Failf("candor.warnSignal.before", "must be more than 0s, since the task is stopped at its time limit")
	}
}

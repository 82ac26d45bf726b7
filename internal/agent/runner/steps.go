package runner

import (
	"strconv"
	"syscall"
	"time"

	"github.com/candor-batch/candor/internal/agent/procs"
	"github.com/candor-batch/candor/internal/agent/sampler"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// stepID is what a runnable is called among its task's steps.
func (a *Attempt) stepID(i int) string {
	switch steps := a.task.Launch.Steps; {
	case steps == nil:
		return strconv.Itoa(i)
	case i == 0:
		return steps.ScriptID
	default: // The plain numbers belong to the steps that the script starts.
		return "runnable" + strconv.Itoa(i)
	}
}

// beginStep records a runnable's start, and returns a function that records its end. A lone
// runnable needs no record, and nor does a script that starts steps: the attempt's says the same.
func (a *Attempt) beginStep(i int) (recordEnd func(model.Outcome)) {
	runnables := a.spec.GetRunnables()
	if len(runnables) == 1 || a.task.Launch.Steps != nil {
		return func(model.Outcome) {}
	}
	return a.recordStep(model.JobStep{ID: a.stepID(i), Name: runnables[i].GetDisplayName()})
}

func (a *Attempt) recordStep(started model.JobStep) (recordEnd func(model.Outcome)) {
	started.StartTime = time.Now().UTC()
	a.reporter.Append(agentproto.Report{Step: &started})
	return func(outcome model.Outcome) {
		ended := started
		ended.EndTime = time.Now().UTC()
		ended.Outcome = &outcome
		a.reporter.Append(agentproto.Report{Step: &ended})
	}
}

// beginMetering starts to measure the attempt, once its group has been made.
func (a *Attempt) beginMetering() {
	a.meter = a.node.Sampler.Meter(func(used model.Usage) { a.reporter.Append(agentproto.Report{Usage: &used}) })
	if a.hasMemoryCgroup() {
		a.meter.Add(a.group.Cgroup())
	}
}

// hasMemoryCgroup reports whether a cgroup counts the memory of the attempt's scripts.
func (a *Attempt) hasMemoryCgroup() bool {
	cgroup := a.group.Cgroup()
	return cgroup != nil && cgroup.CountsMemory()
}

// targetOf returns the tree of a process in the attempt's group, as the sampler takes it.
func (a *Attempt) targetOf(process *procs.Process) sampler.Target {
	pid, mark := process.Identity()
	return sampler.Target{PID: pid, Mark: mark, InCgroup: a.hasMemoryCgroup()}
}

// sample starts to profile a step's processes.
func (a *Attempt) sample(t sampler.Target) *sampler.Watch {
	t.Profile = a.task.Profile
	t.Interval = time.Duration(a.task.ProfileInterval)
	t.Report = func(s *agentproto.Samples) { a.reporter.Append(agentproto.Report{Samples: s}) }
	for _, device := range a.task.Devices {
		t.GPUs = append(t.GPUs, device.ID)
	}
	return a.meter.Watch(t)
}

// SignalSteps sends a signal to all processes of a step that the script has started, as far as they
// run on this node. An empty id stands for all such steps. It reports whether any process was found.
func (a *Attempt) SignalSteps(id string, signal syscall.Signal) bool {
	a.mu.Lock()
	group := a.group
	a.mu.Unlock()
	return group != nil && group.SignalStep(id, signal)
}

package slurm

import (
	"cmp"
	"fmt"
	"time"
)

func (c *control) showJobs(name string, steps bool) error {
	refs, bad := parseRefs([]string{name})
	if bad != "" || len(refs) > 1 {
		return c.fail("scontrol_print_job error: Invalid job id specified")
	}
	jobs, known, err := c.recentJobs(refs, steps)
	switch {
	case err != nil:
		return err
	case !known && refs != nil:
		return c.fail("slurm_load_jobs error: Invalid job id specified")
	case len(jobs) == 0 && refs != nil:
		c.print("Job %s not found", name)
		return exit(1)
	case steps:
		c.showSteps(jobs, refs)
	case c.data.wanted():
		return c.data.write(c.session, "jobs", mapped(jobs, jobData))
	case len(jobs) == 0:
		c.print("No jobs in the system")
	default:
		for _, j := range jobs {
			c.showJob(j)
		}
	}
	return nil
}

func (c *control) showJob(j *job) {
	when := func(t time.Time) string { return c.clock.or(t, unknown) }
	f := fmt.Sprintf
	array := ""
	if j.elements != nil {
		array = f("ArrayJobId=%d ArrayTaskId=%s ", j.Number, j.shownIndexes())
		if j.throttle() > 0 {
			array += f("ArrayTaskThrottle=%d ", j.throttle())
		}
	}
	memoryUnit := "Node"
	if j.Slurm.MemoryPerCPU > 0 {
		memoryUnit = "CPU"
	}
	cancelIfNever := ""
	if j.CancelIfNever {
		cancelIfNever = "KillOInInvalidDependent=Yes" // Slurm spells it so.
	}
	ofScript := func(line string) string {
		if j.Slurm.Allocation {
			return ""
		}
		return line
	}
	c.record(
		f("JobId=%d %sJobName=%s", j.rawID(), array, j.name()),
		f("UserId=%s(%d) GroupId=%s(%d) MCS_label=N/A", j.Owner, j.account().uid, j.account().group, j.account().gid),
		f("Priority=%d Nice=%d Account=%s QOS=(null)", j.priority(), j.Nice, j.accountName()),
		f("JobState=%s Reason=%s Dependency=%s", j.state, j.reason, orNull(j.dependency())),
		f("Requeue=%d Restarts=%d BatchFlag=%d Reboot=0 ExitCode=%s", j.mayRequeue(), j.restarts(), j.batchFlag(), exitText(j.outcome)),
		f("RunTime=%s TimeLimit=%s TimeMin=N/A", fullSpan(j.elapsed()), limit(j.timeLimit(), fullSpan, unlimited)),
		f("SubmitTime=%s EligibleTime=%s", when(j.submitted()), when(j.eligible())),
		"AccrueTime="+when(j.eligible()),
		f("StartTime=%s EndTime=%s Deadline=%s", when(j.expectedStart()), when(j.expectedEnd()), c.clock.or(j.Deadline, notGiven)),
		f("SuspendTime=None SecsPreSuspend=0 LastSchedEval=%s Scheduler=Main", when(j.lastEvaluated())),
		f("Partition=%s AllocNode:Sid=%s:0", j.partitionList(), orNull(j.Slurm.SubmitHost)),
		f("ReqNodeList=%s ExcNodeList=%s", orNull(j.requestedNodes()), orNull(j.ExcludeNodes)),
		"NodeList="+j.nodeList(),
		ifSet(j.batchHost(), "BatchHost=%s"),
		f("NumNodes=%d NumCPUs=%d NumTasks=%d CPUs/Task=%d ReqB:S:C:T=0:0:*:*", j.nodeCount(), j.cpus(), j.taskCount(), j.cpusPerTask()),
		"TRES="+j.tres(),
		f("Socks/Node=* NtasksPerN:B:S:C=%d:0:*:* CoreSpec=*", j.Slurm.TasksPerNode),
		f("MinCPUsNode=%d MinMemory%s=%s MinTmpDiskNode=0", j.minCPUsOnANode(), memoryUnit, mebibytes(j.memory())),
		f("Features=%s DelayBoot=00:00:00", orNull(j.features())),
		ifSet(j.Reservation, "Reservation=%s"),
		f("OverSubscribe=%s Contiguous=0 Licenses=(null) Network=(null)", j.overSubscribe()),
		"Command="+orNull(j.Slurm.Command),
		"WorkDir="+orNull(j.Slurm.WorkDir),
		ifSet(j.Slurm.Comment, "Comment=%s "),
		ofScript("StdErr="+orNull(j.stderr())), ofScript("StdIn="+j.stdin()), ofScript("StdOut="+orNull(j.stdout())),
		"Power=",
		cancelIfNever,
		cmp.Or(ifSet(j.tresPerNode(), "TresPerNode=%s"), blank),
	)
}

func (c *control) showSteps(jobs []*job, refs []ref) {
	shown := false
	for _, j := range jobs {
		for _, s := range j.steps() {
			if s.Outcome == nil && (refs == nil || refs[0].step == "" || refs[0].step == s.ID) {
				shown = true
				c.record(
					fmt.Sprintf("StepId=%s UserId=%d StartTime=%s TimeLimit=UNLIMITED", s.id(), j.account().uid, c.clock.or(s.StartTime, unknown)),
					fmt.Sprintf("State=RUNNING Partition=%s NodeList=%s", j.Queue, s.Nodes),
					fmt.Sprintf("CPUs=%d Tasks=%d Name=%s", s.cpus(), s.tasks(), s.Name),
				)
			}
		}
	}
	if !shown {
		c.print("No job steps in the system")
	}
}

package slurm

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/hostlist"
	"github.com/candor-batch/candor/openapi/client"
)

func (c *control) show(words []string) error {
	if len(words) == 0 {
		return c.fail("too few arguments for keyword:show")
	}
	entity, name, _ := strings.Cut(words[0], "=")
	name = strings.Trim(strings.Join(append([]string{name}, words[1:]...), ","), ",")
	switch {
	case abbreviates(entity, "jobs", 1) || abbreviates(entity, "jobid", 1):
		return c.showJobs(name, false)
	case abbreviates(entity, "steps", 2):
		return c.showJobs(name, true)
	case abbreviates(entity, "nodes", 1) || abbreviates(entity, "nodename", 1):
		return c.showNodes(name)
	case abbreviates(entity, "partitions", 1) || abbreviates(entity, "partitionname", 1):
		return c.showPartitions(name)
	case abbreviates(entity, "reservations", 1) || abbreviates(entity, "reservationname", 1):
		return c.showReservations(name)
	case abbreviates(entity, "hostnames", 5), abbreviates(entity, "hostlistsorted", 5):
		return c.showHosts(strings.ToLower(entity), name)
	}
	return c.fail("invalid entity:%s for keyword:show ", entity)
}

// record prints lines of KEY=VALUE, leaving out the empty ones.
func (c *control) record(lines ...string) {
	lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
	if c.oneLine {
		c.print("%s", strings.TrimSuffix(strings.Join(lines, " "), blank))
		return
	}
	for i, line := range lines {
		c.print("%s%s", strings.Repeat(" ", 3*min(i, 1)), strings.TrimSuffix(line, blank))
	}
	c.print("")
}

// blank is a line of a record that holds nothing, and is printed all the same.
const blank = "\u00a0"

func ifSet(value, format string) string {
	if value == "" {
		return ""
	}
	return fmt.Sprintf(format, value)
}

func (c *control) showJobs(name string, steps bool) error {
	refs, bad := parseRefs([]string{name})
	if bad != "" {
		return c.fail("scontrol_print_job error: Invalid job id specified")
	}
	q := query{refs: refs, steps: steps}
	if refs == nil {
		q.endedSince = c.now.Add(-finishedAge)
	}
	jobs, err := c.jobs(q)
	switch {
	case err != nil:
		return err
	case len(jobs) == 0 && refs != nil:
		return c.fail("slurm_load_jobs error: Invalid job id specified")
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
	when, f := func(t time.Time) string { return c.clock.or(t, unknown) }, fmt.Sprintf
	array, memoryUnit := "", "Node"
	if j.elements != nil {
		if array = f("ArrayJobId=%d ArrayTaskId=%s ", j.Number, j.shownIndexes()); j.throttle() > 0 {
			array += f("ArrayTaskThrottle=%d ", j.throttle())
		}
	}
	if j.Slurm.MemoryPerCPU > 0 {
		memoryUnit = "CPU"
	}
	c.record(
		f("JobId=%d %sJobName=%s", j.rawID(), array, j.name()),
		f("UserId=%s(%d) GroupId=%s(%d) MCS_label=N/A", j.Owner, j.account().uid, j.account().group, j.account().gid),
		f("Priority=%d Nice=0 Account=%s QOS=(null)", j.priority(), j.Project),
		f("JobState=%s Reason=%s Dependency=%s", j.state, j.reason, orNull(j.dependency())),
		f("Requeue=1 Restarts=%d BatchFlag=1 Reboot=0 ExitCode=%s", j.restarts(), exitText(j.outcome)),
		f("RunTime=%s TimeLimit=%s TimeMin=N/A", fullSpan(j.elapsed()), limit(j.timeLimit(), fullSpan, unlimited)),
		f("SubmitTime=%s EligibleTime=%s", when(j.submitted()), when(j.eligible())),
		"AccrueTime="+when(j.eligible()),
		f("StartTime=%s EndTime=%s Deadline=N/A", when(j.expectedStart()), when(j.expectedEnd())),
		f("SuspendTime=None SecsPreSuspend=0 LastSchedEval=%s Scheduler=Main", when(j.lastEvaluated())),
		f("Partition=%s AllocNode:Sid=%s:0", j.Queue, orNull(j.Slurm.SubmitHost)),
		"ReqNodeList=(null) ExcNodeList="+orNull(j.ExcludeNodes),
		"NodeList="+j.nodeList(),
		ifSet(j.batchHost(), "BatchHost=%s"),
		f("NumNodes=%d NumCPUs=%d NumTasks=%d CPUs/Task=%d ReqB:S:C:T=0:0:*:*", j.nodeCount(), j.cpus(), j.taskCount(), j.cpusPerTask()),
		"TRES="+j.tres(),
		"Socks/Node=* NtasksPerN:B:S:C=0:0:*:* CoreSpec=*",
		f("MinCPUsNode=%d MinMemory%s=%s MinTmpDiskNode=0", j.cpusPerTask(), memoryUnit, mebibytes(j.memory())),
		f("Features=%s DelayBoot=00:00:00", orNull(j.features())),
		ifSet(j.Reservation, "Reservation=%s"),
		"OverSubscribe=OK Contiguous=0 Licenses=(null) Network=(null)",
		"Command="+orNull(j.Slurm.Command),
		"WorkDir="+orNull(j.Slurm.WorkDir),
		ifSet(j.Slurm.Comment, "Comment=%s "),
		"StdErr="+orNull(j.stderr()), "StdIn="+j.stdin(), "StdOut="+orNull(j.stdout()),
		"Power=",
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

func (c *control) notFound(kind, name string) error {
	c.print("%s %s not found", kind, name)
	return exit(1)
}

func (c *control) showNodes(list string) error {
	all, err := c.cluster()
	if err != nil {
		return err
	}
	names, err := hostlist.Expand(list, maxHosts)
	if err != nil {
		return c.notFound("Node", list)
	}
	nodes := all.nodes
	if names != nil {
		nodes = mapped(names, all.node)
	}
	if c.data.wanted() && !slices.Contains(nodes, nil) {
		return c.data.write(c.session, "nodes", mapped(nodes, nodeData))
	}
	for i, n := range nodes {
		if n == nil {
			return c.notFound("Node", names[i])
		}
		c.showNode(n)
	}
	return nil
}

func (c *control) showNode(n *node) {
	f, reason := fmt.Sprintf, ""
	if n.reason() != "" {
		reason = f("Reason=%s [%s@%s]", n.reason(), n.reasonUser(), c.clock.or(n.reasonTime(), unknown))
	}
	c.record(
		f("NodeName=%s Arch=%s CoresPerSocket=1 ", n.Name, orNull(n.Arch)),
		f("CPUAlloc=%d CPUEfctv=%d CPUTot=%[2]d CPULoad=N/A", n.allocated(), n.cpus()),
		"AvailableFeatures="+orNull(n.features()), "ActiveFeatures="+orNull(n.features()), "Gres="+orNull(n.gres()),
		f("NodeAddr=%s NodeHostName=%s Version=%s", n.Address, n.Name, n.Version),
		f("OS=%s ", n.Kernel),
		f("RealMemory=%d AllocMem=%d FreeMem=N/A Sockets=%d Boards=1", n.MemoryMiB, n.Used.MemoryMiB, n.cpus()),
		f("State=%s ThreadsPerCore=1 TmpDisk=0 Weight=1 Owner=N/A MCS_label=N/A", n.completeState()),
		ifSet(strings.Join(n.partitions, ","), "Partitions=%s "),
		f("BootTime=%s SlurmdStartTime=Unknown", c.clock.or(n.BootTime, "None")),
		"LastBusyTime=Unknown", "CfgTRES="+n.tres(), "AllocTRES="+n.tresUsed(),
		"CapWatts=n/a", "CurrentWatts=0 AveWatts=0", "ExtSensorsJoules=n/s ExtSensorsWatts=0 ExtSensorsTemp=n/s",
		reason,
	)
}

func (c *control) showPartitions(name string) error {
	all, err := c.cluster()
	if err != nil {
		return err
	} else if name != "" && all.partition(name) == nil {
		return c.notFound("Partition", name)
	}
	hidden, err := c.hiddenPartitions(false)
	for _, p := range all.partitions {
		if p.Name == name || name == "" && (c.all || !slices.Contains(hidden, p.Name)) {
			c.showPartition(p)
		}
	}
	return err
}

func (c *control) showPartition(p *partition) {
	var cpus, memory int64
	devices, f := map[string]int64{}, fmt.Sprintf
	for _, n := range p.nodes {
		cpus, memory = cpus+n.cpus(), memory+n.MemoryMiB
		for _, d := range n.Devices {
			devices[d.Resource]++
		}
	}
	c.record(
		"PartitionName="+p.Name,
		"AllowGroups=ALL AllowAccounts=ALL AllowQos=ALL",
		f("AllocNodes=ALL Default=%s QoS=N/A", yesNo(p.Default)),
		"DefaultTime=NONE DisableRootJobs=NO ExclusiveUser=NO GraceTime=0 Hidden="+yesNo(p.Hidden),
		f("MaxNodes=UNLIMITED MaxTime=%s MinNodes=0 LLN=NO MaxCPUsPerNode=UNLIMITED", limit(time.Duration(p.MaxRunDuration), fullSpan, unlimited)),
		"Nodes="+orNull(namesOf(p.nodes)),
		"PriorityJobFactor=1 PriorityTier=1 RootOnly=NO ReqResv=NO OverSubscribe=NO",
		"OverTimeLimit=NONE PreemptMode="+p.preemptMode(),
		f("State=%s TotalCPUs=%d TotalNodes=%d SelectTypeParameters=NONE", strings.ToUpper(string(p.State)), cpus, len(p.nodes)),
		"JobDefaults=(null)", "DefMemPerNode=UNLIMITED MaxMemPerNode=UNLIMITED",
		f("TRES=cpu=%d,mem=%s,node=%d,billing=%[1]d%[4]s", cpus, mebibytes(memory), len(p.nodes), deviceTres(devices)),
	)
}

func (s *session) loadReservations() ([]model.ReservationStatus, error) {
	if err := s.connect(); err != nil {
		return nil, err
	}
	all, err := client.Decode[struct{ Reservations []model.ReservationStatus }](s.api.ListReservations(s.ctx))
	if err != nil {
		return nil, s.loadFailure("reservations", err)
	}
	return all.Reservations, nil
}

func (c *control) showReservations(name string) error {
	reservations, err := c.loadReservations()
	if err != nil {
		return err
	}
	reservations = slices.DeleteFunc(reservations, func(r model.ReservationStatus) bool { return name != "" && r.Name != name })
	if len(reservations) == 0 && name != "" {
		return c.notFound("Reservation", name)
	} else if len(reservations) == 0 {
		c.print("No reservations in the system")
	}
	all, err := c.cluster()
	if err != nil {
		return err
	}
	for _, r := range reservations {
		var cpus int64
		names, _ := hostlist.Expand(r.Nodes, maxHosts) // the server has checked it
		for _, n := range mapped(names, all.node) {
			if n != nil {
				cpus += n.cpus()
			}
		}
		c.record(
			fmt.Sprintf("ReservationName=%s StartTime=Unknown EndTime=Unknown Duration=UNLIMITED", r.Name),
			fmt.Sprintf("Nodes=%s NodeCnt=%d CoreCnt=%d Features=%s PartitionName=(null) Flags=SPEC_NODES", orNull(r.Nodes), r.Size, cpus, orNull(r.MachineType)),
			fmt.Sprint("TRES=cpu=", cpus),
			fmt.Sprintf("Users=(null) Groups=(null) Accounts=%s Licenses=(null) State=ACTIVE BurstBuffer=(null) Watts=n/a", strings.Join(append([]string{r.Project}, r.SharedWith...), ",")),
			"MaxStartDelay=(null)",
		)
	}
	return nil
}

func (c *control) showHosts(entity, list string) error {
	expands := strings.HasPrefix(entity, "hostn")
	if expands {
		list = cmp.Or(list, os.Getenv("SLURM_JOB_NODELIST"), os.Getenv("SLURM_NODELIST"))
	} else if strings.HasPrefix(list, "/") {
		text, err := os.ReadFile(list)
		if err != nil {
			return err
		}
		list = strings.Join(strings.Fields(string(text)), ",")
	}
	switch names, err := hostlist.Expand(list, maxHosts); {
	case list == "":
		c.complain("host list is empty")
	case err != nil:
		c.say("Invalid hostlist: %s", list)
	case expands:
		for _, name := range names {
			c.print("%s", name)
		}
	case len(entity) > len("hostlist"):
		c.print("%s", hostlist.Fold(slices.SortedFunc(slices.Values(names), hostlist.Compare)))
	default:
		c.print("%s", hostlist.Fold(names))
	}
	return nil
}

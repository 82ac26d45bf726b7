package slurm

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/spec/hostlist"
)

func (c *control) showNodes(list string) error {
	all, err := c.clusterWithReservations()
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
	f := fmt.Sprintf
	reason := ""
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
		reason, ifSet(c.nodeComment(n), "Comment=%s"),
	)
}

func (c *control) showPartitions(name string) error {
	all, err := c.cluster()
	if err != nil {
		return err
	}
	if name != "" && all.partition(name) == nil {
		return c.notFound("Partition", name)
	}
	hidden, err := c.hiddenPartitions(false)
	for _, p := range all.partitions {
		isListed := c.all || !slices.Contains(hidden, p.Name)
		if p.Name == name || name == "" && isListed {
			c.showPartition(p)
		}
	}
	return err
}

func (p *partition) defaultMemory() string {
	if p.DefaultMemoryMiBPerCPU == 0 {
		return "DefMemPerNode=UNLIMITED"
	}
	return fmt.Sprint("DefMemPerCPU=", p.DefaultMemoryMiBPerCPU)
}

func (c *control) showPartition(p *partition) {
	var cpus, memory int64
	devices := map[string]int64{}
	f := fmt.Sprintf
	for _, n := range p.nodes {
		cpus += n.cpus()
		memory += n.MemoryMiB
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
		"JobDefaults=(null)", p.defaultMemory()+" MaxMemPerNode=UNLIMITED",
		f("TRES=cpu=%d,mem=%s,node=%d,billing=%[1]d%[4]s", cpus, mebibytes(memory), len(p.nodes), deviceTres(devices)),
	)
}

package slurm

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/indexes"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

// showConfig prints those of Slurm's settings that tools and people read, with the values that describe Candor.
func (c *control) showConfig() error {
	all, err := c.cluster()
	if err != nil {
		return err
	}
	server := c.host.Server()
	c.print("Configuration data as of %s", c.clock(c.now))
	for _, setting := range settings(all, server) {
		c.print("%-23s = %s", setting[0], setting[1])
	}
	c.print("")
	c.print("Slurmctld(primary) at %s is UP", server.Hostname())
	return nil
}

func settings(all *cluster, server *url.URL) [][2]string {
	seconds := func(d time.Duration) string { return fmt.Sprint(int(d.Seconds()), " sec") }
	preemptMode := "OFF"
	preemptType := "preempt/none"
	if slices.ContainsFunc(all.partitions, func(p *partition) bool { return p.Preemption }) {
		preemptMode = "REQUEUE"
		preemptType = "preempt/partition_prio"
	}
	return [][2]string{
		{"AccountingStorageEnforce", "none"},
		{"AccountingStorageHost", server.Hostname()},
		{"AccountingStorageTRES", strings.Join(all.tresNames(), ",")},
		// By this value, tools learn that sacct and sacctmgr answer.
		{"AccountingStorageType", "accounting_storage/slurmdbd"},
		{"AccountingStoreFlags", "job_comment"},
		{"AcctGatherNodeFreq", "0 sec"},
		{"AcctGatherProfileType", "acct_gather_profile/hdf5"},
		{"ClusterName", slurmspec.ClusterName},
		all.defaultMemory(),
		{"Epilog", null},
		{"FirstJobId", "1"},
		{"GresTypes", orNull(strings.Join(all.gresNames(), ","))},
		{"JobAcctGatherType", "jobacct_gather/cgroup"},
		{"JobFileAppend", "0"},
		{"JobRequeue", "1"},
		{"KillOnBadExit", "0"},
		{"KillWait", seconds(model.ScriptGracePeriod)},
		{"Licenses", null},
		{"MaxArraySize", fmt.Sprint(indexes.MaxCount)},
		{"MaxMemPerNode", unlimited},
		{"MinJobAge", seconds(finishedAge)},
		{"MpiDefault", "pmi2"},
		{"OverTimeLimit", "0 min"},
		{"PreemptMode", preemptMode},
		{"PreemptType", preemptType},
		{"PriorityType", "priority/multifactor"},
		{"PrivateData", "none"},
		{"ProctrackType", "proctrack/cgroup"},
		{"Prolog", null},
		{"SchedulerParameters", null},
		// The scheduler has no cycle. Toil pauses for about this long between polls, and 0 would make it spin.
		{"SchedulerTimeSlice", "1 sec"},
		{"SchedulerType", "sched/backfill"},
		{"SelectType", "select/cons_tres"},
		{"SelectTypeParameters", "CR_CPU_MEMORY"},
		{"SlurmctldHost[0]", server.Hostname()},
		{"SlurmctldPort", portOf(server)},
		{"SLURM_VERSION", slurmRelease},
		{"TaskPlugin", "task/cgroup"},
		{"TmpFS", "/tmp"},
		{"TopologyPlugin", "topology/none"},
		{"TrackWCKey", "No"},
	}
}

func portOf(server *url.URL) string {
	if server.Scheme == "https" {
		return cmp.Or(server.Port(), "443")
	}
	return cmp.Or(server.Port(), "80")
}

// defaultMemory is the setting for a job that names neither memory nor a partition.
func (c *cluster) defaultMemory() [2]string {
	if p := c.partition(""); p != nil && p.DefaultMemoryMiBPerCPU > 0 {
		return [2]string{"DefMemPerCPU", fmt.Sprint(p.DefaultMemoryMiBPerCPU)}
	}
	return [2]string{"DefMemPerNode", unlimited}
}

// gresNames lists the kinds of devices that the nodes have, such as gpu.
func (c *cluster) gresNames() (names []string) {
	for _, n := range c.nodes {
		for _, g := range gresList(n.deviceCounts()) {
			names = append(names, g.name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// tresNames lists the resources that jobs are charged for.
func (c *cluster) tresNames() []string {
	devices := mapped(c.gresNames(), func(name string) string { return "gres/" + name })
	return append([]string{"cpu", "mem", "node", "billing"}, devices...)
}

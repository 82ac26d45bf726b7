package slurm

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

// allJobLetters are the fields of %all. The underscore is an empty column, which Slurm keeps for a field that it has dropped.
const allJobLetters = "abcdefghijklmnopqr_tuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

// moment adds a field that shows a point in time. Rows that have none sort last.
func moment[Row any](f *fields[Row], s *session, spelling string, value func(*Row) time.Time) *field[Row] {
	added := f.define(spelling, func(r *Row) string { return s.clock.or(value(r), notGiven) })
	added.order = func(r *Row) float64 {
		if value(r).IsZero() {
			return math.Inf(1)
		}
		return float64(value(r).Unix())
	}
	return added
}

// length adds a field that shows a duration. A negative one stands for no limit, and sorts last.
func length[Row any](f *fields[Row], spelling string, value func(*Row) time.Duration) {
	added := f.define(spelling, func(r *Row) string {
		if value(r) < 0 {
			return unlimited
		}
		return span(value(r))
	})
	added.order = func(r *Row) float64 { return float64(uint64(value(r))) }
	added.uncut = func(r *Row) bool { return value(r) >= 0 }
}

func (s *session) jobFields(convert bool) (f fields[job]) {
	f.define("i jobarrayid JOBID", func(j *job) string {
		if id := j.id(); len(id) > 31 && os.Getenv("SLURM_BITSTR_LEN") == "" {
			return id[:31]
		}
		return j.id()
	}).order = func(j *job) float64 {
		if j.folded {
			return float64(j.Number) + 0.999999 // after the array's single elements
		}
		return float64(j.Number) + float64(j.firstTask())/1e6
	}
	f.number("A jobid JOBID", (*job).rawID)
	f.number("F arrayjobid ARRAY_JOB_ID", func(j *job) int64 { return j.Number })
	f.define("K arraytaskid ARRAY_TASK_ID", func(j *job) string { return cmp.Or(j.shownIndexes(), notGiven) })
	f.define("j name NAME", (*job).name)
	f.define("a account ACCOUNT", (*job).accountName)
	f.define("P partition PARTITION", (*job).partitionList)
	f.define("u username USER", func(j *job) string { return j.Owner })
	f.number("U userid UID", func(j *job) int64 { return j.account().uid })
	f.number("G groupid GROUP", func(j *job) int64 { return j.account().gid })
	f.define("g groupname GROUP", func(j *job) string { return j.account().group })
	f.define("t statecompact ST", (*job).shortState)
	f.define("T state STATE", func(j *job) string { return j.state })
	f.define("r reason REASON", func(j *job) string { return j.reason })
	f.define("- why WHY", func(j *job) string { return j.why })
	f.number("Q prioritylong PRIORITY", (*job).priority)
	f.number("p priority PRIORITY", (*job).priority).text = func(j *job) string { return fmt.Sprintf("%.14f", float64(j.priority())/math.MaxUint32) }
	f.define("E dependency DEPENDENCY", func(j *job) string { return orNull(j.dependency()) })
	f.number("y nice NICE", func(j *job) int64 { return int64(j.Nice) })
	f.number("- requeue REQUEUE", (*job).mayRequeue)
	f.number("- exit_code EXIT_CODE", (*job).waitStatus)
	f.number("- restartcnt RESTART_COUNT", (*job).restarts)
	f.define("- profile PROFILE", func(j *job) string {
		return map[string]string{"": "NotSet", "all": "All", "task": "Task", "none": "None"}[j.Profile]
	})
	s.addResourceFields(&f, convert)
	s.addTimeFields(&f)
	addScriptFields(&f)
	addUnsetJobFields(&f)
	return f
}

func (s *session) addResourceFields(f *fields[job], convert bool) {
	nodes := f.define("N nodelist NODELIST", (*job).nodeList)
	nodes.uncut = always
	nodes.kind = nodeList
	reasons := f.define("R reasonlist NODELIST(REASON)", func(j *job) string {
		if j.showsReason() {
			return "(" + j.reason + ")"
		}
		return j.nodeList()
	})
	reasons.uncut = func(j *job) bool { return !j.showsReason() }
	reasons.kind = nodeList
	f.define("B batchhost EXEC_HOST", func(j *job) string { return cmp.Or(j.batchHost(), "n/a") })
	f.number("D numnodes NODES", (*job).nodeCount)
	f.number("- maxnodes MAX_NODES", (*job).nodeCount)
	f.number("C numcpus CPUS", (*job).cpus)
	f.number("- maxcpus MAX_CPUS", (*job).cpus)
	f.number("c mincpus MIN_CPUS", (*job).minCPUsOnANode)
	f.number("- cpus-per-task CPUS_PER_TASK", (*job).cpusPerTask)
	f.number("- numtasks TASKS", (*job).taskCount)
	f.number("m minmemory MIN_MEMORY", (*job).memory).text = func(j *job) string {
		if convert || j.memory() == 0 {
			return mebibytes(j.memory())
		}
		return fmt.Sprint(j.memory(), "M")
	}
	f.define("b tres-per-node,gres TRES_PER_NODE", func(j *job) string { return cmp.Or(j.tresPerNode(), notGiven) })
	f.define("- tres-alloc,tres TRES_ALLOC", (*job).tres)
	f.define("f feature FEATURES", func(j *job) string { return orNull(j.features()) })
	f.number("- ntpernode NTASKS_PER_NODE", func(j *job) int64 { return int64(j.Slurm.TasksPerNode) })
	f.define("h oversubscribe OVER_SUBSCRIBE", (*job).overSubscribe)
	f.define("n reqnodes REQ_NODES", (*job).requestedNodes)
	f.define("x excnodes EXC_NODES", func(j *job) string { return j.ExcludeNodes })
	f.define("v reservation RESERVATION", func(j *job) string { return orNull(j.Reservation) })
}

func (s *session) addTimeFields(f *fields[job]) {
	length(f, "M timeused TIME", (*job).elapsed)
	length(f, "l timelimit TIME_LIMIT", func(j *job) time.Duration { return cmp.Or(j.timeLimit(), -1) })
	length(f, "L timeleft TIME_LEFT", func(j *job) time.Duration {
		if j.TimeLimit == 0 {
			return -1
		}
		return max(0, j.timeLimit()-j.elapsed())
	})
	moment(f, s, "V submittime SUBMIT_TIME", (*job).submitted)
	moment(f, s, "S starttime START_TIME", (*job).expectedStart)
	moment(f, s, "- deadline DEADLINE", func(j *job) time.Time { return j.Deadline })
	moment(f, s, "- eligibletime ELIGIBLE_TIME", (*job).eligible)
	moment(f, s, "- accruetime ACCRUE_TIME", (*job).eligible)
	moment(f, s, "- lastschedeval LAST_SCHED_EVAL", (*job).lastEvaluated)
	moment(f, s, "e endtime END_TIME", (*job).expectedEnd).text = func(j *job) string {
		if j.state == running {
			return s.clock.or(j.expectedEnd(), "NONE")
		}
		return s.clock.or(j.expectedEnd(), notGiven)
	}
	f.number("- pendingtime PENDING_TIME", func(j *job) int64 {
		if j.state == pending {
			return s.now.Unix() - j.Created
		}
		return max(0, j.start.Unix()-j.Created)
	})
}

func addScriptFields(f *fields[job]) {
	f.define("o command COMMAND", func(j *job) string { return orNull(j.Slurm.Command) })
	f.define("k comment COMMENT", func(j *job) string { return orNull(j.Slurm.Comment) })
	f.define("Z workdir WORK_DIR", func(j *job) string { return orNull(j.Slurm.WorkDir) })
	f.define("- allocnodes ALLOC_NODES", func(j *job) string { return orNull(j.Slurm.SubmitHost) })
	f.define("- stdin STDIN", (*job).stdin)
	f.define("- stdout STDOUT", func(j *job) string { return orNull(j.stdout()) })
	f.define("- stderr STDERR", func(j *job) string { return orNull(j.stderr()) })
}

func addUnsetJobFields(f *fields[job]) {
	f.unset(null, `q qos QOS; w wckey WCKEY; W licenses LICENSES; Y schednodes SCHEDNODES; - admin_comment ADMIN_COMMENT; - burstbuffer BURST_BUFFER;
		- burstbufferstate BURST_BUFFER_STATE; - clusterfeature CLUSTER_FEATURES; - container CONTAINER; - containerid CONTAINERID;
		- licensesalloc LICENSES_ALLOC; - mcslabel MCSLABEL; - network NETWORK; - prefer PREFER; - system_comment SYSTEM_COMMENT`)
	f.unset("0", `d mintmpdisk MIN_TMP_DISK; O contiguous CONTIGUOUS; - allocsid ALLOC_SID; - associd ASSOC_ID; - derivedec DERIVED_EC;
		- boardspernode BOARDS_PER_NODE; - ntperboard NTASKS_PER_BOARD; - reboot REBOOT; - reqswitch REQ_SWITCH;
		- sperboard SOCKETS_PER_BOARD; - segmentsize SEGMENT_SIZE`)
	f.unset(notGiven, `X corespec CORE_SPEC; - cpus-per-tres CPUS_PER_TRES; - hetjobid HET_JOB_ID; - hetjobidset HET_JOB_ID_SET;
		- hetjoboffset HET_JOB_OFFSET; - mem-per-tres MEM_PER_TRES; - ntpercore NTASKS_PER_CORE; - ntpersocket NTASKS_PER_SOCKET;
		- preempttime PREEMPT_TIME; - resizetime RESIZE_TIME; - tres-bind TRES_BIND; - tres-freq TRES_FREQ; - tres-per-job TRES_PER_JOB;
		- tres-per-socket TRES_PER_SOCKET; - tres-per-task TRES_PER_TASK`)
	f.unset("NA", `- origin ORIGIN; - originraw ORIGIN_RAW; - siblingsactive ACTIVE_SIBLINGS; - siblingsactiveraw ACTIVE_SIBLINGS_RAW;
		- siblingsviable VIABLE_SIBLINGS; - siblingsviableraw VIALBLE_SIBLINGS_RAW`)
	f.unset("*", "H sockets SOCKETS_PER_NODE; I cores CORES_PER_SOCKET; J threads THREADS_PER_CORE")
	f.unset("0:00", "- delayboot DELAY_BOOT; - mintime TIME_MIN; - wait4switch WAIT4SWITCH")
	f.unset("1", "- batchflag BATCH_FLAG")
	f.unset("*:*:*", "z sct S:C:T")
	f.unset("No", "- cronjob CRON_JOB")
	f.unset(slurmspec.ClusterName, "- cluster CLUSTER")
}

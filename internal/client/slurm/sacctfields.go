package slurm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/hostlist"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

// accountingField is a field of sacct. A negative width aligns it to the left.
type accountingField struct {
	name   string
	width  int
	ofJob  func(*job) any
	ofStep func(*jobStep) any // nil if the field is empty for steps
}

func (v *accountingView) readFormat(format string) error {
	all := v.allFields()
	if strings.EqualFold(format, "all") {
		v.columns = all
		return nil
	}
	names := mapped(all, func(e accountingField) string { return e.name })
	for _, text := range splitList(format) {
		at, width, err := findField(names, text)
		if err != nil {
			return err
		}
		column := all[at]
		column.width = cmp.Or(width, column.width)
		v.columns = append(v.columns, column)
	}
	return nil
}

// allFields lists the fields. An abbreviation picks the first that it fits, so a name comes before the longer ones that begin with it.
func (v *accountingView) allFields() []accountingField {
	when := func(t time.Time) any { return v.clock.or(t, unknown) }
	reserved := func(d time.Duration, cpus int64) time.Duration { return d * time.Duration(cpus) }
	jobCPUs := func(j *job) any { return j.cpus() }
	stepCPUs := func(s *jobStep) any { return s.cpus() }
	return append([]accountingField{
		{"JobID", -12, func(j *job) any { return j.id() }, func(s *jobStep) any { return s.id() }},
		{"JobIDRaw", -12, func(j *job) any { return j.rawID() }, func(s *jobStep) any { return fmt.Sprint(s.job.rawID(), ".", s.ID) }},
		{"JobName", 10, func(j *job) any { return j.name() }, func(s *jobStep) any { return s.Name }},
		{"Account", 10, func(j *job) any { return j.accountName() }, func(s *jobStep) any { return s.job.accountName() }},
		{"AllocCPUS", 10, jobCPUs, stepCPUs},
		{"AllocNodes", 10, func(j *job) any { return j.nodeCount() }, stepNodes},
		{"AllocTRES", 10, func(j *job) any { return j.tres() }, nil},
		{"Cluster", 10, func(*job) any { return slurmspec.ClusterName }, func(*jobStep) any { return slurmspec.ClusterName }},
		{"Comment", 14, func(j *job) any { return j.Slurm.Comment }, nil},
		{"CPUTime", 10, func(j *job) any { return fullSpan(reserved(j.elapsed(), j.cpus())) }, func(s *jobStep) any { return fullSpan(reserved(s.elapsed(), s.cpus())) }},
		{"CPUTimeRAW", 10, func(j *job) any { return int64(reserved(j.elapsed(), j.cpus()).Seconds()) }, func(s *jobStep) any { return int64(reserved(s.elapsed(), s.cpus()).Seconds()) }},
		{"Elapsed", 10, func(j *job) any { return fullSpan(j.elapsed()) }, func(s *jobStep) any { return fullSpan(s.elapsed()) }},
		{"ElapsedRaw", 10, func(j *job) any { return int64(j.elapsed().Seconds()) }, func(s *jobStep) any { return int64(s.elapsed().Seconds()) }},
		{"Eligible", 19, func(j *job) any { return when(j.eligible()) }, func(s *jobStep) any { return when(s.StartTime) }},
		{"End", 19, func(j *job) any { return when(j.end) }, func(s *jobStep) any { return when(s.EndTime) }},
		{"ExitCode", 8, jobExit, func(s *jobStep) any { return exitText(s.Outcome) }},
		{"Group", 9, func(j *job) any { return j.account().group }, nil},
		{"MaxRSS", 10, v.jobPeak, func(s *jobStep) any { return v.size(s.usage.PeakMemoryBytes, true) }},
		{"NCPUS", 10, jobCPUs, stepCPUs},
		{"NNodes", 8, func(j *job) any { return j.nodeCount() }, stepNodes},
		{"NodeList", 15, func(j *job) any { return cmp.Or(j.nodeList(), "None assigned") }, func(s *jobStep) any { return s.Nodes }},
		{"NTasks", 8, func(*job) any { return "" }, func(s *jobStep) any { return s.tasks() }},
		{"Partition", 10, func(j *job) any { return j.Queue }, nil},
		{"Priority", 10, func(j *job) any { return j.priority() }, nil},
		{"Reason", 22, func(j *job) any { return j.reason }, nil},
		{"ReqCPUS", 8, func(j *job) any { return j.cpusRequested() }, stepCPUs},
		{"ReqMem", 10, func(j *job) any { return mebibytes(min(j.memory(), 1) * j.MemoryMiB * j.shares()) }, nil},
		{"ReqTRES", 10, func(j *job) any { return j.tresRequested() }, nil},
		{"Start", 19, func(j *job) any { return when(j.start) }, func(s *jobStep) any { return when(s.StartTime) }},
		{"State", 10, func(j *job) any { return j.state }, func(s *jobStep) any { return s.state() }},
		{"Submit", 19, func(j *job) any { return when(j.submitted()) }, func(s *jobStep) any { return when(s.StartTime) }},
		{"Timelimit", 10, func(j *job) any { return limit(j.timeLimit(), fullSpan, unlimited) }, nil},
		{"TotalCPU", 10, func(j *job) any { return cpuTime(j.usage()) }, func(s *jobStep) any { return cpuTime(s.usage) }},
		{"UID", 6, func(j *job) any { return j.account().uid }, nil},
		{"User", 9, func(j *job) any { return j.Owner }, nil},
		{"WorkDir", 20, func(j *job) any { return j.Slurm.WorkDir }, nil},
	}, mapped(unmeasured, func(name string) accountingField { return accountingField{name, 10, func(*job) any { return "" }, nil} })...)
}

// unmeasured fields are empty, as they are in a Slurm that does not gather them. A job's profile has most of the values.
var unmeasured = strings.Fields(`AveCPU AveRSS AveVMSize AveDiskRead AveDiskWrite MaxVMSize MaxRSSNode MaxRSSTask MaxDiskRead MaxDiskWrite MaxPages
	MinCPU UserCPU SystemCPU ConsumedEnergy QOS WCKey Reservation DerivedExitCode`)

func stepNodes(s *jobStep) any {
	names, _ := hostlist.Expand(s.Nodes, maxHosts) // Candor has folded it
	return len(names)
}

// jobExit is a job's exit code. If Candor ended the job, only its steps show the signal, as in Slurm.
func jobExit(j *job) any {
	if j.state == cancelled || j.state == timedOut || j.state == requeued {
		return "0:0"
	}
	return exitText(j.outcome)
}

func (j *job) usage() (total model.Usage) {
	for _, a := range j.attempts {
		total.CPUTime += a.Usage.CPUTime
		total.PeakMemoryBytes = max(total.PeakMemoryBytes, a.Usage.PeakMemoryBytes)
	}
	return total
}

// jobPeak is a job's MaxRSS. As in Slurm, it is left to a step if one is listed that stands for the whole job.
func (v *accountingView) jobPeak(j *job) any {
	hasWholeStep := !v.noSteps && slices.ContainsFunc(j.steps(), func(s *jobStep) bool { return s.isWhole })
	return v.size(j.usage().PeakMemoryBytes, !hasWholeStep)
}

func (v *accountingView) size(bytes int64, shown bool) string {
	switch unit := strings.ToUpper(v.units); {
	case bytes == 0 || !shown:
		return ""
	case unit == "K":
		return fmt.Sprint(bytes>>10, "K")
	default:
		return fmt.Sprintf("%.2f%s", float64(bytes)/float64(int64(1)<<(10+10*strings.Index("KMGT", unit))), unit)
	}
}

func cpuTime(u model.Usage) string {
	if d := time.Duration(u.CPUTime); d > 0 && d < time.Hour {
		return fmt.Sprintf("%s.%03d", fullSpan(d)[3:], d.Milliseconds()%1000)
	}
	return fullSpan(time.Duration(u.CPUTime))
}

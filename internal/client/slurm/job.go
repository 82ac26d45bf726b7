package slurm

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/hostlist"
	"github.com/candor-batch/candor/internal/spec/indexes"
)

// job is what Slurm calls one: a job of Candor's, an element of an array, or the
// elements that have not started.
type job struct {
	*model.JobRecord
	*model.JobRequest
	session *session

	elements []int // the index of each of an array's tasks; nil outside an array
	tasks    []int // those of an array that it stands for
	folded   bool

	state      string
	reason     string
	attempts   []model.Attempt
	start, end time.Time
	outcome    *model.Outcome
	why        string
}

// The states.
const (
	pending    = "PENDING"
	running    = "RUNNING"
	completing = "COMPLETING"
	completed  = "COMPLETED"
	cancelled  = "CANCELLED"
	failed     = "FAILED"
)

// states are in Slurm's order, each before its short form.
var states = strings.Fields(`PENDING PD RUNNING R SUSPENDED S COMPLETED CD CANCELLED CA FAILED F TIMEOUT TO NODE_FAIL NF PREEMPTED PR
BOOT_FAIL BF DEADLINE DL OUT_OF_MEMORY OOM COMPLETING CG CONFIGURING CF RESIZING RS RESV_DEL_HOLD RD REQUEUED RQ REQUEUE_FED RF
REQUEUE_HOLD RH REVOKED RV SIGNALING SI SPECIAL_EXIT SE STAGE_OUT SO STOPPED ST`)

// stateNamed takes either form in any case, and is empty for neither.
func stateNamed(name string) string {
	if at := slices.Index(states, strings.ToUpper(name)); at >= 0 {
		return states[at&^1]
	}
	return ""
}

func (j *job) shortState() string { return states[slices.Index(states, j.state)+1] }

func (j *job) isLive() bool { return j.state == pending || j.state == running || j.state == completing }

var endings = map[model.Cause][2]string{
	model.CauseTaskTimeout:     {"TIMEOUT", "TimeLimit"},
	model.CauseRunnableTimeout: {"TIMEOUT", "TimeLimit"},
	model.CauseOutOfMemory:     {"OUT_OF_MEMORY", "OutOfMemory"},
	model.CauseNodeLost:        {"NODE_FAIL", "NodeDown"},
	model.CauseRebooted:        {"NODE_FAIL", "NodeDown"},
	model.CauseDeviceFailed:    {"NODE_FAIL", "NodeDown"},
	model.CausePreempted:       {"PREEMPTED", "None"},
	model.CauseSetupFailed:     {"BOOT_FAIL", "JobLaunchFailure"},
	model.CauseLaunchFailed:    {failed, "JobLaunchFailure"},
	model.CauseImagePullFailed: {failed, "JobLaunchFailure"},
}

func ending(o *model.Outcome) (state, reason string) {
	switch e, special := endings[o.Cause]; {
	case special:
		return e[0], e[1]
	case o.Stopped != "":
		return cancelled, "None"
	case o.Succeeded():
		return completed, "None"
	}
	return failed, "NonZeroExitCode"
}

// isArray is false for tasks that all start together, which are one job on several nodes.
func isArray(r *model.JobRequest) bool {
	return r.Slurm.Array != "" || r.TaskCount > 1 && r.Gang < r.TaskCount
}

// split turns a record into jobs.
func (s *session) split(jobs []*job, record *model.JobRecord, request *model.JobRequest) []*job {
	whole := &job{JobRecord: record, JobRequest: request, session: s}
	if !isArray(request) {
		return append(jobs, whole.settle(record.Attempts, record.Waiting != ""))
	}
	if whole.elements, _ = indexes.Parse(request.Slurm.Array); whole.elements == nil { // not an array of sbatch's
		whole.elements, _ = indexes.Parse(fmt.Sprint("0-", request.TaskCount-1))
	}
	slices.SortFunc(record.Attempts, func(a, b model.Attempt) int { return a.Task - b.Task })
	for i, a := range record.Attempts {
		jobs = append(jobs, whole.part([]int{a.Task}, false).settle(record.Attempts[i:i+1], false))
	}
	for i, list := range []string{record.Waiting, record.Abandoned} {
		if tasks, _ := indexes.Parse(list); tasks != nil {
			jobs = append(jobs, whole.part(tasks, true).settle(nil, i == 0))
		}
	}
	return jobs
}

func (j *job) part(tasks []int, folded bool) *job {
	part := *j
	part.tasks, part.folded = tasks, folded
	return &part
}

// settle works out the state from the attempts.
func (j *job) settle(attempts []model.Attempt, waits bool) *job {
	j.attempts, j.reason = attempts, "None"
	live := false
	for _, a := range attempts {
		if start := cmp.Or(a.StartTime, a.AssignTime); j.start.IsZero() || start.Before(j.start) {
			j.start = start.Truncate(time.Second)
		}
		if live = live || a.Outcome == nil; a.EndTime.After(j.end) {
			j.end = a.EndTime.Truncate(time.Second)
		}
		if o := a.Outcome; o != nil && (j.outcome == nil || j.outcome.Cause == "" && !o.Succeeded()) {
			j.outcome = o
		}
	}
	switch {
	case live:
		j.state, j.end, j.outcome = running, time.Time{}, nil
		if slices.ContainsFunc(attempts, func(a model.Attempt) bool { return slices.Contains(j.Stopping, a.Task) }) {
			j.state = completing
		}
	case waits:
		j.state, j.reason = pending, cmp.Or(j.Reason, "None")
		j.attempts, j.start, j.end, j.outcome = nil, time.Time{}, time.Time{}, nil
	case j.outcome != nil:
		j.state, j.reason = ending(j.outcome)
	case j.State == model.JobFailed && len(j.Attempts) == 0:
		j.state, j.reason = failed, cmp.Or(j.Reason, "None")
	default:
		j.state = cancelled
	}
	if len(attempts) == 0 && !waits && j.Ended != 0 {
		j.start, j.end = time.Unix(j.Ended, 0), time.Unix(j.Ended, 0)
	}
	return j
}

// unfold gives each element a job of its own.
func unfold(jobs []*job) (all []*job) {
	for _, j := range jobs {
		if !j.folded {
			all = append(all, j)
		}
		for i := 0; j.folded && i < len(j.tasks); i++ {
			all = append(all, j.part(j.tasks[i:i+1], false))
		}
	}
	return all
}

func (j *job) name() string { return cmp.Or(j.Slurm.Name, j.ID) }

// rawID is SLURM_JOB_ID.
func (j *job) rawID() int64 {
	if j.elements == nil || j.folded {
		return j.Number
	}
	return model.ElementID(j.Number, j.tasks[0])
}

func (j *job) throttle() int {
	if j.Slurm.Name == "" && j.Parallelism < j.TaskCount {
		return j.Parallelism
	}
	return j.Slurm.Throttle
}

// indexList is empty outside an array.
func (j *job) indexList() string {
	list := make([]int, len(j.tasks))
	for i, task := range j.tasks {
		list[i] = j.elements[task]
	}
	if j.folded && j.throttle() > 0 {
		return fmt.Sprint(indexes.Fold(list), "%", j.throttle())
	}
	return indexes.Fold(list)
}

// shownIndexes is indexList within the length that SLURM_BITSTR_LEN allows.
func (j *job) shownIndexes() string {
	most, err := strconv.Atoi(os.Getenv("SLURM_BITSTR_LEN"))
	if err != nil || most < 0 {
		most = 64
	}
	if list := j.indexList(); most == 0 || len(list) < most {
		return list
	}
	return j.indexList()[:max(most-4, 0)] + "..."
}

// id is as in 3, 3_0 and 3_[2-9%2].
func (j *job) id() string {
	number := strconv.FormatInt(j.Number, 10)
	switch {
	case j.folded:
		return number + "_[" + j.shownIndexes() + "]"
	case j.elements != nil:
		return number + "_" + j.indexList()
	}
	return number
}

func (j *job) nodes() (names []string) {
	for _, a := range j.attempts {
		names = append(names, a.Node)
	}
	slices.SortFunc(names, hostlist.Compare)
	return slices.Compact(names)
}

func (j *job) nodeList() string { return hostlist.Fold(j.nodes()) }

// batchHost is the node of the first task.
func (j *job) batchHost() string {
	if len(j.attempts) == 0 {
		return ""
	}
	return slices.MinFunc(j.attempts, func(a, b model.Attempt) int { return a.Task - b.Task }).Node
}

// shares is how many of Candor's tasks the job is made of.
func (j *job) shares() int64 {
	if j.elements != nil {
		return 1
	}
	return int64(j.TaskCount)
}

func (j *job) nodeCount() int64 {
	switch {
	case len(j.attempts) > 0:
		return int64(len(j.nodes()))
	case j.TasksPerNode > 0:
		return (j.shares() + int64(j.TasksPerNode) - 1) / int64(j.TasksPerNode)
	}
	return 1
}

func wholeCPUs(milli int64) int64 { return (milli + 999) / 1000 }

func (j *job) cpus() int64 { return wholeCPUs(j.CPUMilli * j.shares()) }

func (j *job) cpusPerTask() int64 {
	if j.Slurm.Name != "" {
		return int64(max(1, j.Slurm.CPUsPerTask))
	}
	return wholeCPUs(j.CPUMilli)
}

func (j *job) taskCount() int64 { return cmp.Or(int64(j.Slurm.Tasks), j.shares()) }

// memory is as it was asked for: for each node or CPU, or 0.
func (j *job) memory() int64 {
	if j.Slurm.Name != "" {
		return int64(j.Slurm.MemoryPerNode + j.Slurm.MemoryPerCPU)
	}
	return j.MemoryMiB
}

// mebibytes is in the largest unit that leaves no more than a half over.
func mebibytes(mib int64) string {
	value, units := float64(mib), "MGTP"
	for len(units) > 1 && value >= 1024 && int64(value)%512 == 0 {
		value, units = value/1024, units[1:]
	}
	switch {
	case mib == 0:
		return "0"
	case value != float64(int64(value)):
		return fmt.Sprintf("%.2f%c", value, units[0])
	}
	return fmt.Sprintf("%.0f%c", value, units[0])
}

func (j *job) devices() (all []gres) {
	for _, pair := range splitList(j.Devices) {
		resource, count, _ := strings.Cut(pair, "=")
		n, _ := strconv.ParseInt(count, 10, 64) // the server wrote it
		all = append(all, gresOf(resource, n))
	}
	return all
}

func (j *job) tres() string {
	text := fmt.Sprint("cpu=", j.cpus())
	if j.memory() > 0 {
		text += ",mem=" + mebibytes(j.MemoryMiB*j.shares())
	}
	text += fmt.Sprint(",node=", j.nodeCount(), ",billing=", j.cpus())
	for _, g := range j.devices() {
		text += fmt.Sprint(",gres/", g.name, "=", g.count*j.shares())
	}
	return text
}

func (j *job) tresPerNode() string {
	var all []string
	for _, g := range j.devices() {
		all = append(all, "gres:"+g.String())
	}
	return strings.Join(all, ",")
}

// priority falls with age within each of Candor's priorities, as Slurm's does.
func (j *job) priority() int64 {
	const each = 40_000_000
	if j.Held {
		return 0
	}
	return int64(j.Priority+1)*each - j.Number%each
}

func (j *job) submitted() time.Time { return time.Unix(j.Created, 0) }

func (j *job) eligible() time.Time {
	switch {
	case j.state == pending && (j.Held || len(j.Awaits) > 0 || j.reason == "JobArrayTaskLimit"):
		return time.Time{}
	case j.BeginTime.After(j.submitted()):
		return j.BeginTime
	}
	return j.submitted()
}

func (j *job) timeLimit() time.Duration { return time.Duration(j.TimeLimit) }

func (j *job) elapsed() time.Duration {
	if j.state == pending || j.start.IsZero() {
		return 0
	}
	return max(0, cmp.Or(j.end, j.session.now).Sub(j.start)).Truncate(time.Second)
}

// expectedStart is the real one, an estimate that has been asked for, or the begin time.
func (j *job) expectedStart() time.Time {
	if j.start.IsZero() && j.BeginTime.After(j.session.now) {
		return j.BeginTime
	}
	return j.start
}

func (j *job) expectedEnd() time.Time {
	if j.end.IsZero() && !j.expectedStart().IsZero() && j.TimeLimit > 0 {
		return j.expectedStart().Add(j.timeLimit())
	}
	return j.end
}

func (j *job) restarts() (most int64) {
	for _, a := range j.attempts {
		most = max(most, int64(a.Number))
	}
	return most
}

// exitOf is the status and the signal. A step that Candor ended had SIGTERM.
func exitOf(o *model.Outcome) (status, signal int) {
	switch {
	case o == nil:
		return 0, 0
	case o.Signal != "":
		return 0, int(unix.SignalNum(o.Signal))
	case o.Stopped != "" || o.ExitCode == model.ExitTimeout:
		return 0, int(unix.SIGTERM)
	case o.ExitCode > 255:
		return 1, 0
	}
	return o.ExitCode, 0
}

func exitText(o *model.Outcome) string {
	status, signal := exitOf(o)
	return fmt.Sprint(status, ":", signal)
}

func (j *job) waitStatus() int64 {
	status, signal := exitOf(j.outcome)
	return int64(status<<8 | signal)
}

var dependencyKinds = map[string]string{"SUCCEEDED": "afterok", "FAILED": "afternotok", "FINISHED": "afterany"}

func (j *job) dependency() string {
	var all []string
	for _, a := range j.Awaits {
		fate := "unfulfilled"
		if a.Never {
			fate = "failed"
		}
		all = append(all, fmt.Sprintf("%s:%d(%s)", dependencyKinds[a.State], a.Job, fate))
	}
	return strings.Join(all, ",")
}

func (j *job) features() string {
	return cmp.Or(j.Slurm.Constraint, strings.ReplaceAll(j.NodeSelector, ",", "&"))
}

// file is the path that a pattern stands for. A job that is not sbatch's has only its log.
func (j *job) file(pattern string) string {
	if j.Slurm.Name == "" {
		return ""
	}
	id, index := strconv.FormatInt(j.rawID(), 10), model.NoArrayIndex
	if j.elements != nil && !j.folded {
		index = j.indexList()
	}
	words := model.FileWords{'j': id, 'J': id, 'A': strconv.FormatInt(j.Number, 10), 'a': index, 'x': j.name(), 'u': j.Owner, 'n': "0", 't': "0", 's': model.BatchStep}
	if host := j.batchHost(); host != "" {
		words['N'] = host
	}
	return words.File(j.Slurm.WorkDir, pattern)
}

func (j *job) stdout() string { return j.file(j.Slurm.OutputPattern()) }
func (j *job) stderr() string { return j.file(cmp.Or(j.Slurm.Error, j.Slurm.OutputPattern())) }
func (j *job) stdin() string  { return cmp.Or(j.file(cmp.Or(j.Slurm.Input, os.DevNull)), os.DevNull) }

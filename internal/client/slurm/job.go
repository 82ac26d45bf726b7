package slurm

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/indexes"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

// job is what Slurm calls a job. It is a whole job of Candor's, one element of an array, or
// several elements that have not started, folded into one row.
type job struct {
	*model.JobRecord
	*jobRequest
	session *session

	elements *indexes.Set // the array's indexes, of which element N has the Nth; nil outside an array
	members  indexes.Set  // the first task of each element that this job stands for
	folded   bool

	missed    bool   // it could no longer end by its deadline
	partition string // the one of its partitions that this row is for, if it has a row for each

	state      string
	reason     string
	attempts   []model.Attempt
	start, end time.Time
	outcome    *model.Outcome
	why        string // the full explanation, if it has been asked for
}

// jobRequest is a request whose field for Slurm has been decoded. That field is zero for a job that is not sbatch's.
type jobRequest struct {
	*model.JobRequest
	Slurm slurmspec.Job
	// tokenUser is set if Owner has been replaced by the job's Unix user, which is what Slurm calls its user.
	tokenUser string
}

// isOfAny reports whether a list has either name of the job's user. No list stands for everyone.
func (j *job) isOfAny(users list) bool {
	return users.has(j.Owner) || j.tokenUser != "" && users.has(j.tokenUser)
}

// isFromSbatch reports whether the job was made by sbatch, salloc or srun, which always give it a name.
func (j *job) isFromSbatch() bool { return j.Slurm.Name != "" }

// hasScript reports whether the job has a batch step and its files, which an allocation has not.
func (j *job) hasScript() bool { return j.isFromSbatch() && !j.Slurm.Allocation }

func (j *job) batchFlag() int {
	if j.Slurm.Allocation {
		return 0
	}
	return 1
}

func (j *job) name() string { return cmp.Or(j.Slurm.Name, j.ID) }

// priority falls with age and with nice within each of Candor's priorities, as Slurm's does.
func (j *job) priority() int64 {
	const each = 40_000_000
	if j.Held {
		return 0
	}
	return int64(j.Priority+1)*each - min(j.Number%each+int64(j.Nice), each-1)
}

func (j *job) restarts() (most int64) {
	for _, a := range j.attempts {
		most = max(most, int64(a.Number-a.Unstarted))
	}
	return most
}

// partitions are all that the job may start in, until it has started in one.
func (j *job) partitions() []string {
	switch {
	case j.partition != "":
		return []string{j.partition}
	case len(j.attempts) > 0:
		return []string{j.Queue}
	}
	others := slices.DeleteFunc(splitList(j.OtherQueues), func(name string) bool { return name == j.Queue })
	return append([]string{j.Queue}, others...)
}

func (j *job) partitionList() string {
	if j.OtherQueues == "" { // This is the usual case, and a listing sorts by it.
		return j.Queue
	}
	return strings.Join(j.partitions(), ",")
}

// requestedNodes is what -w has named.
func (j *job) requestedNodes() string { return cmp.Or(j.RequiredNodes, j.Nodes) }

func (j *job) minCPUsOnANode() int64 { return j.cpusPerTask() * int64(max(1, j.Slurm.TasksPerNode)) }

func (j *job) overSubscribe() string {
	if j.Exclusive {
		return "NO"
	}
	return "OK"
}

func (j *job) mayRequeue() int64 {
	if j.Slurm.NoRequeue {
		return 0
	}
	return 1
}

func (j *job) features() string {
	terms := splitList(j.NodeSelector)
	switch {
	case j.Slurm.Constraint != "":
		return j.Slurm.Constraint
	case len(terms) > 0 && strings.Contains(j.Constraint, "|"):
		terms = append(terms, "("+j.Constraint+")")
	case j.Constraint != "":
		terms = append(terms, j.Constraint)
	}
	return strings.Join(terms, "&")
}

// file is the path that a pattern stands for. It is empty for a job that sbatch did not submit, which has only its log.
func (j *job) file(pattern string) string {
	if !j.hasScript() {
		return ""
	}
	id := strconv.FormatInt(j.rawID(), 10)
	index := slurmspec.NoArrayIndex
	if j.isElement() {
		index = j.indexList()
	}
	words := slurmspec.FileWords{
		'j': id, 'J': id, 'A': strconv.FormatInt(j.Number, 10), 'a': index,
		'x': j.name(), 'u': j.Owner, 'n': "0", 't': "0", 's': slurmspec.BatchStep,
	}
	if host := j.batchHost(); host != "" {
		words['N'] = host
	}
	return words.File(j.Slurm.WorkDir, pattern)
}

func (j *job) stdout() string { return j.file(j.Slurm.OutputPattern()) }

func (j *job) stderr() string {
	if j.Slurm.Error == "" {
		return j.stdout()
	}
	return j.file(j.Slurm.Error)
}

func (j *job) stdin() string {
	if !j.isFromSbatch() || j.Slurm.Input == "" {
		return os.DevNull
	}
	return j.file(j.Slurm.Input)
}

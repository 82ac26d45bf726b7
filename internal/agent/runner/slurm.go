package runner

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/procs"
	"github.com/candor-batch/candor/internal/agent/tasklog"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/slurmnames"
	"github.com/candor-batch/candor/internal/shared/step"
	"github.com/candor-batch/candor/internal/spec/hostlist"
)

// batch is the set-up of an sbatch job's task.
type batch struct {
	nodes     []string // the allocation, of which this is the one at index
	index     int
	cpus      int // on each
	dir       string
	commands  string // a folder with Slurm's
	variables variables

	input          *os.File // nil for none
	output, errors *os.File // nil on the further nodes of an allocation
}

// runsScript is false on the further nodes of an allocation, which only wait for srun.
func (a *Attempt) runsScript(i int) bool { return a.batch == nil || i > 0 || a.batch.index == 0 }

func (a *Attempt) prepareBatch() (err error) {
	s := a.task.Slurm
	if s == nil {
		return nil
	}
	b := &batch{nodes: []string{a.node.Name}, cpus: int(max(1, a.spec.GetComputeResource().GetCpuMilli()/1000)), variables: maps.Clone(s.Variables)}
	if s.Array == "" && a.task.NodeCount > 1 {
		b.nodes, b.index = nil, a.task.NodeIndex
		for _, host := range a.task.Hosts {
			b.nodes = append(b.nodes, host.Name)
		}
	}
	if b.commands, err = a.node.Workspaces.commands(a.user); err != nil {
		return nodeFault{fmt.Errorf("offer Slurm's commands: %w", err)}
	}
	if len(s.Authority) > 0 {
		if b.variables["CANDOR_CA_FILE"], err = a.workspace.write("authority.pem", string(s.Authority), 0o644); err != nil {
			return nodeFault{err}
		}
	}
	a.batch = b
	a.describeAllocation()
	a.useSubmittersUmask()
	if b.index > 0 { // Each step checks its own folder there.
		return nil
	}
	return a.openBatchFiles()
}

// useSubmittersUmask lets the submitter choose who may read the job's files, as in Slurm.
// Only a confined task's thread has a umask of its own.
func (a *Attempt) useSubmittersUmask() {
	mask, err := strconv.ParseUint(a.task.Slurm.Umask, 8, 32)
	if err != nil || a.task.Confinement == nil {
		return
	}
	enter := a.enter
	a.enter = func(f func() error) error {
		return enter(func() error {
			defer unix.Umask(unix.Umask(int(mask)))
			return f()
		})
	}
}

// asUser sees and makes files as the task's scripts do.
func (a *Attempt) asUser(f func() error) error {
	if a.enter == nil {
		return a.user.accessFiles(f)
	}
	return a.enter(func() error { return a.user.accessFiles(f) })
}

// masked keeps the credentials in a script's environment from those who read its output.
func (a *Attempt) masked(sink io.WriteCloser) io.WriteCloser {
	if a.batch == nil {
		return sink
	}
	for _, name := range []string{"CANDOR_TOKEN", step.KeyVariable} {
		sink = tasklog.Mask(sink, a.batch.variables[name])
	}
	return sink
}

func (a *Attempt) describeAllocation() {
	s, b := a.task.Slurm, a.batch
	tasks, perNode := cmp.Or(s.Tasks, len(b.nodes)), make([]int, len(b.nodes))
	for i := range perNode {
		perNode[i] = (tasks + len(perNode) - 1 - i) / len(perNode)
	}
	for names, value := range map[string]any{
		"JOBID": s.Variables["SLURM_JOB_ID"], "JOB_NAME": s.Name, "CLUSTER_NAME": model.ClusterName, "SUBMIT_DIR": s.SubmitDir, "SUBMIT_HOST": s.SubmitHost,
		"JOB_UID": a.user.uid, "JOB_GID": a.user.gid, "JOB_NODELIST NODELIST": hostlist.Fold(b.nodes), "JOB_NUM_NODES NNODES": len(b.nodes),
		"CPUS_ON_NODE": b.cpus, "JOB_CPUS_PER_NODE": step.Counts(slices.Repeat([]int{b.cpus}, len(b.nodes))), "TASKS_PER_NODE": step.Counts(perNode),
		"NODEID PROCID LOCALID GTIDS PRIO_PROCESS": 0,
	} {
		b.set(names, value)
	}
	for names, value := range map[string]int{
		"NTASKS NPROCS": s.Tasks, "CPUS_PER_TASK": s.CPUsPerTask, "MEM_PER_NODE": s.MemoryPerNode, "MEM_PER_CPU": s.MemoryPerCPU,
		"GPUS_ON_NODE": len(a.task.Devices), "RESTART_COUNT": a.task.Attempt.Number,
	} {
		if value > 0 {
			b.set(names, value)
		}
	}
	b.variables["SLURMD_NODENAME"], b.variables[step.KeyVariable] = a.node.Name, hex.EncodeToString(s.StepSeed)
	if own := a.node.ServerURL(); own != "" && own != b.variables["CANDOR_URL"] {
		b.variables["CANDOR_URL"] = own + "," + b.variables["CANDOR_URL"]
	}
	// A login shell sets PATH anew, and keeps functions.
	if shell := interpreter(a.spec.GetRunnables()[0].GetScript().GetText()); len(shell) > 1 && loginFlag.MatchString(shell[1]) {
		for _, name := range slurmnames.All {
			b.variables["BASH_FUNC_"+name+"%%"] = fmt.Sprintf(`() { %s "$@"; }`, shellescape.Quote(b.commands+"/"+name))
		}
	}
}

var loginFlag = regexp.MustCompile(`(^|\s)(--login|-[a-z]*l)`)

func (b *batch) set(names string, value any) {
	for name := range strings.FieldsSeq(names) {
		b.variables["SLURM_"+name] = fmt.Sprint(value)
	}
}

// adapt makes a command the job's script.
func (b *batch) adapt(command *procs.Command, args []string) {
	if command.Args, command.Dir = append(command.Args, args...), b.dir; b.input != nil {
		command.Files[0] = b.input.Fd()
	}
}

// tellBatchEnd leaves the line in the job's file that scripts look for in Slurm's.
func (a *Attempt) tellBatchEnd(cause error) {
	if a.batch == nil || a.batch.errors == nil {
		return
	}
	why := ""
	if _, timedOut := errors.AsType[*timeoutError](cause); timedOut {
		why = " DUE TO TIME LIMIT"
	}
	_, _ = fmt.Fprintf(a.batch.errors, "slurmstepd: error: *** JOB %s ON %s CANCELLED AT %s%s ***\n", // the log has the reason too
		a.batch.variables["SLURM_JOB_ID"], a.node.Name, time.Now().Format("2006-01-02T15:04:05"), why)
}

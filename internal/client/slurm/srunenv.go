package slurm

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/client/connect"
	"github.com/candor-batch/candor/internal/spec/hostlist"
	"github.com/candor-batch/candor/internal/spec/lazyregexp"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

// envList is variables as NAME=VALUE. Of two with one name, the later counts.
type envList []string

// set gives one value to some variables.
func (e *envList) set(value any, names ...string) {
	for _, name := range names {
		*e = append(*e, fmt.Sprint(name, "=", value))
	}
}

var (
	// alwaysExported are the variables that describe the job, and those that Slurm's commands need within it.
	alwaysExported = lazyregexp.New(`^(SLURM_|SLURMD_|SRUN_|CANDOR_|TMPDIR$)`)
	// ofAnotherStep would mislead a copy if the step that srun itself runs in, or the script, passed them on.
	ofAnotherStep = lazyregexp.New(`^(PMI_(FD|PORT|ID|RANK|SIZE|JOBID)|SLURM_STEP_GPUS|SLURM_GPUS_ON_NODE)$`)
)

// exported applies --export to srun's own variables.
func (r *stepRun) exported() (env envList) {
	wanted := splitExports(r.export)
	wantsAll := slices.ContainsFunc(wanted, func(word string) bool { return strings.EqualFold(word, "all") })
	for _, pair := range r.environ() {
		name, _, _ := strings.Cut(pair, "=")
		isWanted := wantsAll || slices.Contains(wanted, name) || alwaysExported.MatchString(name)
		if isWanted && !ofAnotherStep.MatchString(name) {
			env = append(env, pair)
		}
	}
	for _, word := range wanted {
		name, _, isPair := strings.Cut(word, "=")
		switch {
		case !isPair:
		case r.origin != withinJob && r.holdsToken(word):
			r.warn("the variable %s is not passed on: it holds your token", name)
		default:
			env = append(env, word)
		}
	}
	return env
}

// environ is the variables that --export chooses among.
func (r *stepRun) environ() envList {
	if r.origin == withinJob {
		return connect.Environ()
	}
	own := slices.DeleteFunc(connect.UsersEnviron(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		isOfOtherUser := ofLocalUser.MatchString(name) && !r.isJobsUser
		return r.holdsToken(pair) || notPassedOn.MatchString(name) || name == "HOSTNAME" || isOfOtherUser
	})
	return slices.Concat(r.jobVariables, own)
}

func (r *stepRun) holdsToken(text string) bool {
	_, _, token := r.host.Settings()
	return len(token) > 8 && strings.Contains(text, token) // A short one could match by chance.
}

// stepEnv is what all copies get. own is an address of srun's, as the step's nodes see it.
func (r *stepRun) stepEnv(own string) envList {
	env := r.exported()
	counts := slurmspec.Counts(mapped(r.stepNodes, func(n *stepNode) int { return n.Tasks }))
	env.set(r.id, "SLURM_STEP_ID", "SLURM_STEPID")
	env.set(hostlist.Fold(mapped(r.stepNodes, func(n *stepNode) string { return n.name })), "SLURM_STEP_NODELIST")
	env.set(len(r.stepNodes), "SLURM_STEP_NUM_NODES")
	env.set(r.ask.Tasks, "SLURM_STEP_NUM_TASKS")
	env.set(counts, "SLURM_STEP_TASKS_PER_NODE")
	if !r.preserveEnv {
		env.set(len(r.stepNodes), "SLURM_NNODES")
		env.set(r.ask.Tasks, "SLURM_NTASKS", "SLURM_NPROCS")
		env.set(counts, "SLURM_TASKS_PER_NODE")
	}
	host, port, _ := net.SplitHostPort(own) // It is that of a connection.
	env.set(host, "SLURM_LAUNCH_NODE_IPADDR", "SLURM_SRUN_COMM_HOST")
	env.set(port, "SLURM_SRUN_COMM_PORT", "SLURM_STEP_LAUNCHER_PORT")
	env.set(r.distributionName(), "SLURM_DISTRIBUTION")
	env.set(fmt.Sprintf("%04o", stepUmask()), "SLURM_UMASK")
	env.set(3, "SRUN_DEBUG") // It is the level of Slurm's usual messages.
	r.describeOptions(&env)
	return env
}

// describeOptions sets the variables that repeat an option.
func (r *stepRun) describeOptions(env *envList) {
	options := []struct {
		variable string
		isSet    bool
		value    any
	}{
		{"SLURM_JOB_NAME", r.given["job-name"], r.stepName},
		{"SLURM_CPUS_PER_TASK", r.given["cpus-per-task"] || os.Getenv("SRUN_CPUS_PER_TASK") != "", r.cpusPerTask},
		{"SLURM_NTASKS_PER_NODE", r.given["ntasks-per-node"], r.tasksPerNode},
		{"SLURM_NTASKS_PER_GPU", r.given["ntasks-per-gpu"], r.tasksPerGPU},
		{"SLURM_DIST_PLANESIZE", r.order.method == "plane", r.order.planeSize},
		{"SLURM_MPI_TYPE", r.given["mpi"], r.mpiType},
		{"SLURM_LABELIO", r.label, 1},
		{"SLURM_OVERCOMMIT", r.overcommit, 1},
	}
	for _, option := range options {
		if option.isSet {
			env.set(option.value, option.variable)
		}
	}
}

// nodeEnv is what the copies on one node get besides.
func (r *stepRun) nodeEnv(n *stepNode) (env envList) {
	env.set(n.id, "SLURM_NODEID")
	env.set(n.name, "SLURM_TOPOLOGY_ADDR")
	env.set(strings.Join(mapped(n.ranks, strconv.Itoa), ","), "SLURM_GTIDS")
	cpus := r.job[n.index].CPUs
	if r.exact || r.exclusive || r.givesOrRivals("cpus-per-task") || os.Getenv("SRUN_CPUS_PER_TASK") != "" {
		cpus = n.CPUs
	}
	env.set(cpus, "SLURM_CPUS_ON_NODE")
	if count := countAccelerators(n.Devices); count > 0 {
		env.set(count, "SLURM_GPUS_ON_NODE")
	}
	return env
}

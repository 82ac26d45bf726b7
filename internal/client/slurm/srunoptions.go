package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

// stepOptions are srun's options, from its command line and from variables.
type stepOptions struct {
	command []string
	given   map[string]bool // the options on the command line
	flags   *options

	stepName, dir, export, jobID                  string
	tasks, tasksPerNode, cpusPerTask              int
	nodeRange, nodeList, nodeFile, exclude        string
	constraint, distribution                      string
	relative                                      int
	exact, exclusive, overlap, overcommit         bool
	memory, memoryPerCPU, memoryPerGPU            string
	gres, gpus, gpusPerNode, gpusPerTask, gpuBind string
	tresPerTask                                   string
	tasksPerGPU, cpusPerGPU                       int

	input, output, errors, openMode string
	label, unbuffered, quiet, pty   bool

	mpiType, propagate                     string
	multiProg, preserveEnv, isLauncher     bool
	prolog, epilog, taskProlog, taskEpilog string

	limitText, signalText          string
	limit                          time.Duration
	warning                        *model.WarnSignal
	immediate, wait                int // in seconds
	killOnBadExit, noKill          string
	disableStatus, quitOnInterrupt bool
}

func (r *stepRun) addPlacementFlags(o *options) {
	o.IntVarP(&r.tasks, "ntasks", "n", 0, "how many copies (default: the job's --ntasks, or one on each node)")
	o.StringVarP(&r.nodeRange, "nodes", "N", "", "on how many nodes, as COUNT or MIN-MAX")
	o.IntVarP(&r.tasksPerNode, "ntasks-per-node", "", 0, "the most on one node")
	o.IntVarP(&r.cpusPerTask, "cpus-per-task", "c", 1, "the CPUs that each holds")
	o.StringVarP(&r.nodeList, "nodelist", "w", "", "these of the job's nodes, or a file that lists them")
	o.StringVarP(&r.nodeFile, "nodefile", "F", "", "a file that lists them")
	o.StringVarP(&r.exclude, "exclude", "x", "", "not these")
	o.IntVarP(&r.relative, "relative", "r", 0, "the first of the job's nodes to use, counted from 0")
	o.StringVarP(&r.constraint, "constraint", "C", "", "labels that the nodes must have")
	o.StringVarP(&r.distribution, "distribution", "m", "", "the order of the copies: block, cyclic, plane=SIZE or arbitrary, and ,pack")
	o.BoolVar(&r.exact, "exact", false, "tell the copies only of the CPUs that the step holds")
	optional(o.VarPF((*presence)(&r.exclusive), "exclusive", "", "the same as --exact"), "true")
	o.BoolVar(&r.overlap, "overlap", false, "share CPUs, memory and devices with other steps, instead of waiting for them")
	o.BoolVar(&r.isLauncher, "external-launcher", false, "overlap, and give each copy all of the job's devices on its node")
	o.BoolVarP(&r.overcommit, "overcommit", "O", false, "allow more copies than CPUs")
	optional(o.VarPF((*decimal)(&r.immediate), "immediate", "I", "fail if the step cannot start within so many seconds"), "1")
	o.StringVar(&r.memory, "mem", "", "the memory that the step holds on each node, such as 4G")
	o.StringVar(&r.memoryPerCPU, "mem-per-cpu", "", "the same, for each CPU")
	o.StringVar(&r.memoryPerGPU, "mem-per-gpu", "", "the same, for each GPU")
	o.StringVar(&r.gres, "gres", "", "devices on each node, as NAME[:TYPE][:COUNT] or none (default: all of the job's)")
	o.StringVarP(&r.gpus, "gpus", "G", "", "GPUs for the whole step, as [TYPE:]COUNT")
	o.StringVar(&r.gpusPerNode, "gpus-per-node", "", "GPUs on each node")
	o.StringVar(&r.gpusPerTask, "gpus-per-task", "", "GPUs that each copy has to itself")
	o.StringVar(&r.tresPerTask, "tres-per-task", "", "the same, as gres/gpu=COUNT, with any cpu=COUNT")
	o.IntVarP(&r.tasksPerGPU, "ntasks-per-gpu", "", 0, "how many copies share a GPU")
	o.IntVarP(&r.cpusPerGPU, "cpus-per-gpu", "", 0, "the CPUs that the step holds for each GPU")
	o.StringVar(&r.gpuBind, "gpu-bind", "", "the GPUs that each copy sees: none, per_task:N, single:N, map_gpu:LIST or mask_gpu:LIST")
}

func (r *stepRun) addRunFlags(o *options) {
	o.StringVarP(&r.stepName, "job-name", "J", "", "the step's name")
	o.StringVar(&r.jobID, "jobid", "", "the running job to start the step in (default: the job that srun runs in, or else a new one)")
	o.StringVarP(&r.dir, "chdir", "D", "", "the folder to run in")
	o.StringVar(&r.export, "export", "ALL", "the variables to pass on: ALL, NONE, NAME or NAME=VALUE, with commas between")
	o.BoolVarP(&r.preserveEnv, "preserve-env", "E", false, "keep the job's SLURM_NTASKS and SLURM_NNODES")
	o.StringVar(&r.propagate, "propagate", "ALL", "the limits of ulimit to pass on: ALL, NONE, or names such as STACK")
	optional(o.Lookup("propagate"), "ALL")
	o.StringVar(&r.mpiType, "mpi", "", "pmi2, none or list (default: pmi2 for several copies)")
	o.BoolVar(&r.multiProg, "multi-prog", false, "take each copy's command from the file that COMMAND names")
	o.StringVarP(&r.input, "input", "i", "", "who reads the input: all, none or a copy's number; or a file to read")
	o.StringVarP(&r.output, "output", "o", "", "the file for the output, with %t for each copy's number; or none, or a copy's number")
	o.StringVarP(&r.errors, "error", "e", "", "the same, for standard error")
	o.StringVar(&r.openMode, "open-mode", "truncate", "or append")
	o.BoolVarP(&r.label, "label", "l", false, "put each copy's number before its lines")
	o.BoolVarP(&r.unbuffered, "unbuffered", "u", false, "pass on unfinished lines at once")
	o.BoolVar(&r.pty, "pty", false, "give the first copy a terminal, and the others no input or output")
	o.BoolVarP(&r.quiet, "quiet", "Q", false, "say nothing but errors")
	o.StringVar(&r.prolog, "prolog", "", "a program to run before the step")
	o.StringVar(&r.epilog, "epilog", "", "a program to run after the step")
	o.StringVar(&r.taskProlog, "task-prolog", "", "a program to run before each copy")
	o.StringVar(&r.taskEpilog, "task-epilog", "", "a program to run after each copy")
	o.StringVarP(&r.limitText, "time", "t", "", "the step's time limit, such as 90 or 1:30:00")
	o.StringVar(&r.signalText, "signal", "", "a signal to send before the time limit, as SIGNAL[@SECONDS]")
	o.IntVarP(&r.wait, "wait", "W", 0, "kill the other copies so many seconds after the first has ended")
	o.StringVarP(&r.killOnBadExit, "kill-on-bad-exit", "K", "", "end all copies when one fails, unless this is 0")
	optional(o.Lookup("kill-on-bad-exit"), "1")
	o.StringVarP(&r.noKill, "no-kill", "k", "off", "let the other copies run on when a node is lost")
	optional(o.Lookup("no-kill"), "on")
	o.BoolVarP(&r.disableStatus, "disable-status", "X", false, "pass on the first SIGINT")
	o.BoolVar(&r.quitOnInterrupt, "quit-on-interrupt", false, "end the step at the first SIGINT")
}

// jobOptions matter only if srun makes a job.
const jobOptions = `account/A= acctg-freq= bb= bbf= begin/b= cluster-constraint= clusters/M= comment= contiguous
	core-spec/S= deadline= delay-boot= dependency/d= hold/H licenses/L= mail-type= mail-user= mcs-label= mincpus= nice[=] oversubscribe/s
	partition/p= power= prefer= priority= profile= qos/q= reboot reservation= spread-job switches= thread-spec= time-min= tmp= use-min-nodes wckey=
	cores-per-socket= extra-node-info/B= gpus-per-socket= ntasks-per-core= sockets-per-node= threads-per-core= test-only`

// checkJobOptions warns of the options for a whole job, in a job that exists already.
func (r *stepRun) checkJobOptions(names []string) {
	r.flags.refused["gpus-per-socket"] = "Candor does not know which socket a GPU is near; use --gpus-per-node"
	r.flags.refused["test-only"] = "only the start of a new job can be estimated"
	for _, name := range names {
		if r.given[name] && r.flags.refused[name] == "" {
			r.warn("--%s has no effect: it is for a whole job, and the step's job exists already", name)
		}
	}
}

func addOtherStepFlags(o *options) {
	o.String("cpu-bind", "", "has no effect: "+unboundTasks)
	o.Bool("whole", false, "as without it")
	o.CountP("verbose", "v", "as without it")
	o.ignore(unboundTasks, "accel-bind= cpu-freq= gpu-freq= gres-flags= hint= mem-bind= ntasks-per-socket=")
	o.ignore("Candor starts steps in its own way", "bcast-exclude= compress[=] msg-timeout= network= resv-ports[=] send-libs[=] slurmd-debug= threads/T=")
	o.refuse("a step runs on its job's nodes, as its job's user", "container= gid= het-group= no-allocate/Z uid=")
	o.refuse("a step has no display", "x11[=]")
	o.refuse("the program must be on a file system that the nodes share", "bcast[=]")
	o.aliases = map[string]string{"cpu_bind": "cpu-bind", "mem_bind": "mem-bind", "tasks-per-node": "ntasks-per-node", "tasks": "ntasks"}
}

const unboundTasks = "tasks are not bound to cores"

// optional lets an option go without its value.
func optional(flag *pflag.Flag, value string) { flag.NoOptDefVal = value }

// presence is an option whose value does not matter.
type presence bool

func (p *presence) String() string { return strconv.FormatBool(bool(*p)) }
func (p *presence) Type() string   { return "bool" }

func (p *presence) Set(string) error {
	*p = true
	return nil
}

// srunVariables stand for options. Of two for one option, the later wins. Those of options that have no
// effect are left out, as sbatch has warned of them. The counts of tasks and nodes are read as the step is planned.
const srunVariables = `SLURM_CPUS_PER_TASK=cpus-per-task SRUN_CPUS_PER_TASK=cpus-per-task SLURM_CPUS_PER_GPU=cpus-per-gpu
	SLURM_NTASKS_PER_NODE=ntasks-per-node SLURM_NTASKS_PER_GPU=ntasks-per-gpu SLURM_DISTRIBUTION=distribution
	SLURM_EXACT=exact SLURM_EXCLUSIVE=exclusive SLURM_OVERLAP=overlap SLURM_OVERCOMMIT=overcommit SLURM_IMMEDIATE=immediate
	SLURM_MEM_PER_NODE=mem SLURM_MEM_PER_CPU=mem-per-cpu SLURM_MEM_PER_GPU=mem-per-gpu SLURM_CONSTRAINT=constraint
	SLURM_GRES=gres SLURM_STEP_GRES=gres SLURM_GPUS=gpus SLURM_GPUS_PER_NODE=gpus-per-node SLURM_GPUS_PER_TASK=gpus-per-task SLURM_GPU_BIND=gpu-bind
	SLURM_REMOTE_CWD=chdir SLURM_WORKING_DIR=chdir SLURM_EXPORT_ENV=export SRUN_EXPORT_ENV=export SLURM_MPI_TYPE=mpi
	SLURM_STDINMODE=input SLURM_STDOUTMODE=output SLURM_STDERRMODE=error SLURM_OPEN_MODE=open-mode SLURM_LABELIO=label SLURM_UNBUFFEREDIO=unbuffered
	SLURM_PROLOG=prolog SLURM_EPILOG=epilog SLURM_TASK_PROLOG=task-prolog SLURM_TASK_EPILOG=task-epilog
	SLURM_TIMELIMIT=time SLURM_SIGNAL=signal SLURM_WAIT=wait SLURM_KILL_BAD_EXIT=kill-on-bad-exit SLURM_NO_KILL=no-kill SLURM_DISABLE_STATUS=disable-status
	SLURM_BCAST=bcast SRUN_CONTAINER=container`

// newJobVariables stand for options as well, if srun makes a job.
const newJobVariables = `SLURM_ACCOUNT=account SLURM_ACCTG_FREQ=acctg-freq SLURM_DEPENDENCY=dependency SLURM_JOB_NAME=job-name SLURM_PARTITION=partition
	SLURM_PROFILE=profile SLURM_QOS=qos SLURM_RESERVATION=reservation SLURM_USE_MIN_NODES=use-min-nodes
	SLURM_NNODES=nodes SLURM_JOB_NUM_NODES=nodes SLURM_NPROCS=ntasks SLURM_NTASKS=ntasks`

// rivalStepOptions each ask for one thing in different ways. If any is on the command line, the variables of all are passed over.
var rivalStepOptions = append([][]string{{"gres", "gpus", "gpus-per-node", "gpus-per-task", "tres-per-task", "ntasks-per-gpu", "external-launcher"}}, rivalOptions...)

func (r *stepRun) readOptions(args []string) error {
	o := r.options()
	o.misuse = exitMisuse
	o.SetInterspersed(false)
	r.addPlacementFlags(o)
	r.addRunFlags(o)
	forJob := o.accept("as for sbatch, if srun makes a job", jobOptions)
	o.Lookup("nice").NoOptDefVal = "100"
	addOtherStepFlags(o)
	if err := o.parse(args); err != nil {
		return err
	}
	r.flags = o
	r.command = o.Args()
	r.given = map[string]bool{}
	o.Visit(func(flag *pflag.Flag) { r.given[flag.Name] = true })
	r.findOrigin()
	if r.origin != withoutJob {
		r.checkJobOptions(forJob)
	}
	if err := r.inherit(o); err != nil {
		return err
	}
	if err := o.refusal(); err != nil {
		return err
	}
	// Launchers ask for no binding by themselves.
	if !asksForNoBinding.MatchString(o.Lookup("cpu-bind").Value.String()) {
		r.warn("--cpu-bind has no effect: %s", unboundTasks)
	}
	if err := r.checkOptions(); err != nil {
		r.complain("%v", err)
		return exit(exitMisuse)
	}
	return nil
}

var asksForNoBinding = lazyregexp.New(`^((q|quiet|no|none),?)*$`)

func (r *stepRun) inherit(o *options) error {
	pairs := srunVariables
	if r.origin == withoutJob {
		pairs += " " + newJobVariables
	}
	for pair := range strings.FieldsSeq(pairs) {
		if _, name, _ := strings.Cut(pair, "="); r.givesOrRivals(name) {
			continue
		}
		if err := o.fromEnvironment(pair); err != nil {
			return err
		}
	}
	return nil
}

func (r *stepRun) givesOrRivals(name string) bool {
	for _, rivals := range rivalStepOptions {
		if slices.Contains(rivals, name) {
			return slices.ContainsFunc(rivals, func(rival string) bool { return r.given[rival] })
		}
	}
	return r.given[name]
}

// maxStepNumber is the most that any of srun's counts, or of its times in seconds, may be.
const maxStepNumber = 1 << 24

func (r *stepRun) checkOptions() (err error) {
	numbers := []struct {
		option       string
		value, least int
	}{
		{"ntasks", r.tasks, 1}, {"ntasks-per-node", r.tasksPerNode, 1}, {"cpus-per-task", r.cpusPerTask, 1}, {"ntasks-per-gpu", r.tasksPerGPU, 1},
		{"cpus-per-gpu", r.cpusPerGPU, 1}, {"relative", r.relative, 0}, {"immediate", r.immediate, 0}, {"wait", r.wait, 0},
	}
	for _, n := range numbers {
		if n.value < 0 || n.value > maxStepNumber || r.given[n.option] && n.value < n.least {
			return fmt.Errorf("Invalid numeric value \"%d\" for --%s.", n.value, n.option)
		}
	}
	r.openMode = strings.ToLower(r.openMode)
	if !abbreviates(r.openMode, "append", 1) && !abbreviates(r.openMode, "truncate", 1) {
		return errors.New("Invalid --open-mode specification")
	}
	if id, err := parseRef(r.jobID); r.given["jobid"] && (err != nil || id.step != "") {
		return fmt.Errorf("Invalid numeric value %.40q for --jobid.", r.jobID)
	}
	if isHeterogeneous(r.command) {
		return errors.New("Candor does not support heterogeneous steps; use --multi-prog")
	}
	r.warning, err = parseStepSignal(r.signalText)
	if err != nil {
		return err
	}
	r.limit, err = parseLimit(cmp.Or(r.limitText, "0"))
	return err
}

// isHeterogeneous reports whether a colon begins a further part of the step, as in "srun a : -n2 b".
func isHeterogeneous(command []string) bool {
	colon := slices.Index(command, ":")
	return colon == 0 || colon > 0 && colon+1 < len(command) && strings.HasPrefix(command[colon+1], "-")
}

// numberIn returns the number that a variable holds, or 0.
func numberIn(variable string) int {
	number, _ := strconv.Atoi(os.Getenv(variable))
	return min(max(number, 0), maxStepNumber)
}

func inSeconds(count int) time.Duration { return time.Duration(count) * time.Second }

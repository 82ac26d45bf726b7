package slurm

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/step"
	"github.com/candor-batch/candor/internal/spec/hostlist"
)

// stepRun is one run of srun.
type stepRun struct {
	*session
	ask                  step.Ask
	launch               step.Launch
	label, killOnBadExit bool
	output, errors       string

	key       step.Key
	nodes     []string // the names of the job's nodes
	addresses []string // where each of them listens

	mu         sync.Mutex
	conns      []*step.Conn
	files      map[string]*os.File   // by path; nil for one that cannot be written
	unfinished map[copyStream][]byte // the last line of each stream, until it is complete
	outcome    model.Outcome
}

func srun(s *session, args []string) error {
	r := &stepRun{session: s, files: map[string]*os.File{}, unfinished: map[copyStream][]byte{}}
	o := s.options()
	o.misuse = exitMisuse
	o.SetInterspersed(false)
	o.IntVarP(&r.ask.Tasks, "ntasks", "n", 0, "how many copies (default: the job's --ntasks, or one on each node)")
	o.IntVarP(&r.ask.NodeCount, "nodes", "N", 0, "on how many nodes")
	o.IntVarP(&r.ask.TasksPerNode, "ntasks-per-node", "", 0, "the most on one node")
	o.IntVarP(&r.ask.CPUsPerTask, "cpus-per-task", "c", 1, "the CPUs that each holds")
	only := o.StringP("nodelist", "w", "", "only these of the job's nodes")
	except := o.StringP("exclude", "x", "", "not these")
	o.StringVarP(&r.ask.Name, "job-name", "J", "", "the step's name")
	o.BoolVar(&r.ask.Overlap, "overlap", false, "share CPUs with other steps, instead of waiting for them")
	o.BoolVarP(&r.label, "label", "l", false, "put each copy's number before its lines")
	kill := o.StringP("kill-on-bad-exit", "K", "0", "end all copies when one fails")
	o.Lookup("kill-on-bad-exit").NoOptDefVal = "1"
	o.StringVarP(&r.launch.Dir, "chdir", "D", "", "the folder to run in")
	o.StringVarP(&r.output, "output", "o", "", "the file for the output, with %t for each copy's number")
	o.StringVarP(&r.errors, "error", "e", "", "the file for standard error")
	export := o.String("export", "ALL", "ALL, and any NAME=VALUE")
	o.BoolP("unbuffered", "u", false, "as without it")
	o.Bool("exclusive", false, "as without it: a step has its CPUs to itself")
	o.Bool("exact", false, "as without it")
	o.ignore("a step has all of its job's memory, devices and time", "mem= mem-per-cpu= gres= gpus/G= gpus-per-node= gpus-per-task= time/t=")
	o.ignore("tasks are not bound to cores", "cpu-bind= mem-bind= gpu-bind= hint= distribution/m=")
	o.ignore("sbatch chooses what is profiled", "profile= acctg-freq=")
	o.ignore("nothing more or less is logged", "verbose/v quiet/Q")
	mpi := o.String("mpi", "none", "only none")
	o.unsupported = "multi-prog pty jobid input/i partition/p account/A relative/r bcast het-group overcommit/O prolog epilog task-prolog task-epilog wait/W"
	if err := o.fromEnvironment(srunVariables); err != nil {
		return err
	}
	if err := o.parse(args); err != nil {
		return err
	}
	if o.NArg() == 0 {
		return errors.New("No command given to execute.")
	}
	if *mpi != "none" {
		return fmt.Errorf("Candor does not support --mpi=%s; start the program with its own mpirun", *mpi)
	}
	r.launch.Args = o.Args()
	r.killOnBadExit = *kill != "0"
	if err := r.readJob(); err != nil {
		return err
	}
	if err := r.chooseNodes(*only, *except); err != nil {
		return err
	}
	r.fillInDefaults()
	if err := r.prepareLaunch(*export); err != nil {
		return err
	}
	if o.Changed("cpus-per-task") {
		r.setVariables(r.ask.CPUsPerTask, "SLURM_CPUS_PER_TASK")
	}
	return r.run()
}

const srunVariables = "SLURM_CPUS_PER_TASK=cpus-per-task SRUN_CPUS_PER_TASK=cpus-per-task SLURM_LABELIO=label"

// readJob learns from the script's variables how to reach the job's nodes.
func (r *stepRun) readJob() error {
	if os.Getenv(step.NodesVariable) == "" {
		return errors.New("srun starts steps within a job of sbatch's; outside one, use sbatch --wait --wrap")
	}
	r.addresses = strings.Split(os.Getenv(step.NodesVariable), ",")
	seed, _ := hex.DecodeString(os.Getenv(step.KeyVariable)) // NewKey refuses what is left of a bad one.
	var err error
	r.key, err = step.NewKey(seed)
	if err != nil {
		return err
	}
	r.nodes, err = hostlist.Expand(os.Getenv("SLURM_JOB_NODELIST"), maxHosts)
	if err != nil || len(r.nodes) != len(r.addresses) {
		return errors.New("SLURM_JOB_NODELIST no longer lists the job's nodes")
	}
	return nil
}

// chooseNodes applies --nodelist and --exclude.
func (r *stepRun) chooseNodes(only, except string) error {
	wanted, err := hostlist.Expand(only, maxHosts)
	if err != nil {
		return err
	}
	unwanted, err := hostlist.Expand(except, maxHosts)
	if err != nil {
		return err
	}
	for i, name := range r.nodes {
		if list(wanted).has(name) && !slices.Contains(unwanted, name) {
			r.ask.Nodes = append(r.ask.Nodes, i)
		}
	}
	if len(r.ask.Nodes) < max(1, len(wanted), r.ask.NodeCount) {
		return errors.New("Requested node configuration is not available")
	}
	return nil
}

// fillInDefaults completes the request for CPUs, once its nodes are chosen.
func (r *stepRun) fillInDefaults() {
	ask := &r.ask
	nodeCount := cmp.Or(ask.NodeCount, len(ask.Nodes))
	// The job's --ntasks is a default only for a step on all of its nodes.
	jobTasks := 0
	if nodeCount == len(r.nodes) {
		jobTasks, _ = strconv.Atoi(os.Getenv("SLURM_NTASKS")) // It is absent without --ntasks.
	}
	ask.Tasks = cmp.Or(ask.Tasks, ask.TasksPerNode*nodeCount, jobTasks, nodeCount)
	ask.NodeCount = min(ask.NodeCount, ask.Tasks)
	if ask.Name == "" {
		ask.Name = filepath.Base(r.launch.Args[0])
	}
}

func (r *stepRun) prepareLaunch(export string) (err error) {
	r.launch.Env = os.Environ()
	for i, word := range splitExports(export) {
		if i == 0 && !strings.EqualFold(word, "all") {
			return errors.New("Candor supports only --export=ALL in srun, with any NAME=VALUE after it")
		}
		if strings.Contains(word, "=") {
			r.launch.Env = append(r.launch.Env, word)
		}
	}
	r.launch.Dir, err = filepath.Abs(r.launch.Dir)
	return err
}

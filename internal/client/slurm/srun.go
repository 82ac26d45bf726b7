package slurm

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/hangup"
	"github.com/candor-batch/candor/internal/shared/step"
	"github.com/candor-batch/candor/internal/spec/hostlist"
	"github.com/candor-batch/candor/internal/spec/indexes"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

// stepRun is one run of srun.
type stepRun struct {
	*session
	ask              step.Ask
	launch           step.Launch
	label, killOnBad bool
	output, errors   string

	key       step.Key
	nodes     []string
	addresses []string

	mu      sync.Mutex
	conns   []*step.Conn
	files   map[string]*os.File
	midLine map[[2]int][]byte // by rank and stream, with --label
	outcome model.Outcome
}

func srun(s *session, args []string) error {
	r, o := &stepRun{session: s, files: map[string]*os.File{}, midLine: map[[2]int][]byte{}}, s.options()
	o.misuse = exitMisuse
	o.SetInterspersed(false)
	o.IntVarP(&r.ask.Tasks, "ntasks", "n", 0, "how many copies (default: the job's --ntasks, or one on each node)")
	o.IntVarP(&r.ask.NodeCount, "nodes", "N", 0, "on how many nodes")
	o.IntVarP(&r.ask.TasksPerNode, "ntasks-per-node", "", 0, "the most on one node")
	o.IntVarP(&r.ask.CPUsPerTask, "cpus-per-task", "c", 1, "the CPUs that each holds")
	only, except := o.StringP("nodelist", "w", "", "only these of the job's nodes"), o.StringP("exclude", "x", "", "not these")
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
	if err := cmp.Or(o.fromEnvironment("SLURM_CPUS_PER_TASK=cpus-per-task SRUN_CPUS_PER_TASK=cpus-per-task SLURM_LABELIO=label"), o.parse(args)); err != nil {
		return err
	}
	if r.launch.Args, r.killOnBad = o.Args(), *kill != "0"; o.NArg() == 0 {
		return errors.New("No command given to execute.")
	}
	if *mpi != "none" {
		return fmt.Errorf("Candor does not support --mpi=%s; start the program with its own mpirun", *mpi)
	}
	if err := cmp.Or(r.readJob(), r.chooseNodes(*only, *except), r.prepareLaunch(*export)); err != nil {
		return err
	}
	if o.Changed("cpus-per-task") {
		r.set("CPUS_PER_TASK", r.ask.CPUsPerTask)
	}
	return r.run()
}

func (r *stepRun) readJob() error {
	if os.Getenv(step.NodesVariable) == "" {
		return errors.New("srun starts steps within a job of sbatch's; outside one, use sbatch --wait --wrap")
	}
	r.addresses = strings.Split(os.Getenv(step.NodesVariable), ",")
	seed, _ := hex.DecodeString(os.Getenv(step.KeyVariable)) // NewKey refuses what is left of a bad one
	var keyErr, listErr error
	r.key, keyErr = step.NewKey(seed)
	if r.nodes, listErr = hostlist.Expand(os.Getenv("SLURM_JOB_NODELIST"), maxHosts); len(r.nodes) != len(r.addresses) {
		listErr = errors.New("SLURM_JOB_NODELIST no longer lists the job's nodes")
	}
	return cmp.Or(keyErr, listErr)
}

func (r *stepRun) chooseNodes(only, except string) error {
	wanted, wantedErr := hostlist.Expand(only, maxHosts)
	unwanted, unwantedErr := hostlist.Expand(except, maxHosts)
	for i, name := range r.nodes {
		if list(wanted).has(name) && !slices.Contains(unwanted, name) {
			r.ask.Nodes = append(r.ask.Nodes, i)
		}
	}
	a := &r.ask
	if len(a.Nodes) == 0 || len(a.Nodes) < max(len(wanted), a.NodeCount) {
		return cmp.Or(wantedErr, unwantedErr, errors.New("Requested node configuration is not available"))
	}
	ofJob, _ := strconv.Atoi(os.Getenv("SLURM_NTASKS")) // it is absent without --ntasks
	nodes := cmp.Or(a.NodeCount, len(a.Nodes))
	if nodes < len(r.nodes) {
		ofJob = 0
	}
	a.Tasks = cmp.Or(a.Tasks, a.TasksPerNode*nodes, ofJob, nodes)
	a.NodeCount, a.Name = min(a.NodeCount, a.Tasks), cmp.Or(a.Name, filepath.Base(r.launch.Args[0]))
	return nil
}

func (r *stepRun) prepareLaunch(export string) (err error) {
	r.launch.Env = os.Environ()
	for i, word := range splitExports(export) {
		if i == 0 && !strings.EqualFold(word, "all") {
			return errors.New("Candor supports only --export=ALL in srun, with any NAME=VALUE after it")
		} else if strings.Contains(word, "=") {
			r.launch.Env = append(r.launch.Env, word)
		}
	}
	r.launch.Dir, err = filepath.Abs(r.launch.Dir)
	return err
}

func (r *stepRun) run() error {
	first, err := r.key.Dial(r.ctx, r.addresses[0])
	if err != nil {
		return err
	}
	defer first.Close()
	var answer step.Message
	if err = first.Send(step.Message{Ask: &r.ask}); err == nil {
		answer, err = first.Receive()
	}
	if errors.Is(err, step.ErrTooLarge) {
		err = errors.New("More processors requested than permitted")
	}
	if err != nil {
		return fmt.Errorf("Unable to create step for job %s: %w", os.Getenv("SLURM_JOB_ID"), err)
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, hangup.StopSignals()...)
	go func() {
		<-signals
		signal.Stop(signals)
		r.stop()
	}()
	if err := r.launchAll(answer.Grant); err != nil {
		return err
	}
	if first.Send(step.Message{Exit: &r.outcome}) == nil {
		_, _ = first.Receive() // it hangs up once the step's CPUs are free
	}
	return exit(r.outcome.ExitCode)
}

func (r *stepRun) launchAll(grant *step.Grant) error {
	var nodes []string
	var used []int
	for i, tasks := range grant.Tasks {
		if tasks > 0 {
			conn, err := r.key.Dial(r.ctx, r.addresses[i])
			if err != nil {
				return err
			}
			defer conn.Close()
			r.mu.Lock()
			r.conns, nodes, used = append(r.conns, conn), append(nodes, r.nodes[i]), append(used, tasks)
			r.mu.Unlock()
		}
	}
	r.launch.Step = grant.Step
	r.set("STEP_ID STEPID", grant.Step)
	r.set("STEP_NODELIST", hostlist.Fold(nodes))
	r.set("STEP_NUM_NODES NNODES", len(nodes))
	r.set("STEP_NUM_TASKS NTASKS NPROCS", r.ask.Tasks)
	r.set("STEP_TASKS_PER_NODE TASKS_PER_NODE", slurmspec.Counts(used))
	var listeners sync.WaitGroup
	for i, rank := 0, 0; i < len(nodes); i, rank = i+1, rank+used[i] {
		l := r.launch
		l.FirstRank, l.Tasks, l.Env = rank, used[i], append(slices.Clip(l.Env), fmt.Sprint("SLURM_NODEID=", i))
		_ = r.conns[i].Send(step.Message{Launch: &l}) // follow hears of a broken connection
		listeners.Go(func() { r.follow(r.conns[i], nodes[i], i, l) })
	}
	go r.feed()
	listeners.Wait()
	return nil
}

func (r *stepRun) set(names string, value any) {
	for name := range strings.FieldsSeq(names) {
		r.launch.Env = append(r.launch.Env, fmt.Sprint("SLURM_", name, "=", value))
	}
}

func (r *stepRun) tell(m step.Message) {
	r.mu.Lock()
	conns := r.conns
	r.mu.Unlock()
	for _, conn := range conns {
		_ = conn.Send(m) // a node that is done has hung up
	}
}

func (r *stepRun) stop() { r.tell(step.Message{Stop: true}) }

// feed gives the input to every copy.
func (r *stepRun) feed() {
	buffer := make([]byte, 32<<10)
	for ended := false; !ended; {
		n, err := r.In.Read(buffer)
		ended = err != nil
		r.tell(step.Message{Input: buffer[:n], EOF: ended})
	}
}

// follow shows what one node's copies write, until they have all ended.
func (r *stepRun) follow(conn *step.Conn, node string, nodeID int, l step.Launch) {
	failures := map[string][]int{}
	for left := l.Tasks; left > 0; {
		m, err := conn.Receive()
		if err != nil {
			r.complain("%s: the step has ended early: %v", node, err)
			r.record(model.Outcome{ExitCode: 1})
			r.stop()
			return
		}
		r.write(m.Rank, 0, m.Stdout, m.Exit != nil, node, nodeID)
		r.write(m.Rank, 1, m.Stderr, m.Exit != nil, node, nodeID)
		if m.Exit == nil {
			continue
		}
		if left--; r.record(*m.Exit) {
			how := fmt.Sprint("Exited with exit code ", m.Exit.ExitCode)
			if m.Exit.Signal != "" {
				how = syscall.Signal(m.Exit.ExitCode - 128).String()
				how = strings.ToUpper(how[:1]) + how[1:]
			}
			if failures[how] = append(failures[how], m.Rank); r.killOnBad {
				go r.stop()
			}
		}
	}
	for how, ranks := range failures {
		slices.Sort(ranks)
		r.complain("%s: %s %s: %s", node, "tasks"[:min(3+len(ranks), 5)], indexes.Fold(ranks), how)
	}
}

// complain is safe to call from several nodes' listeners.
func (r *stepRun) complain(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.session.complain(format, args...)
}

// record adds a copy's end to the step's, and reports whether it failed.
func (r *stepRun) record(o model.Outcome) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	total := &r.outcome
	total.Usage.CPUTime += o.Usage.CPUTime
	if total.Usage.PeakMemoryBytes = max(total.Usage.PeakMemoryBytes, o.Usage.PeakMemoryBytes); o.ExitCode > total.ExitCode {
		total.ExitCode, total.Signal = o.ExitCode, o.Signal
	}
	return o.ExitCode != 0
}

// write keeps the lines of different copies apart.
func (r *stepRun) write(rank, stream int, data []byte, last bool, node string, nodeID int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if key := [2]int{rank, stream}; r.label || r.ask.Tasks > 1 {
		data = append(r.midLine[key], data...)
		end := bytes.LastIndexByte(data, '\n') + 1
		if last || len(data) > maxLine {
			end = len(data)
		}
		data, r.midLine[key] = data[:end], bytes.Clone(data[end:])
	}
	if len(data) == 0 {
		return
	}
	out := r.sink(rank, stream, node, nodeID)
	if !r.label {
		_, _ = out.Write(data) // the copies run on, as they would with a full disk
		return
	}
	for line := range bytes.Lines(data) {
		fmt.Fprintf(out, "%*d: %s\n", len(strconv.Itoa(r.ask.Tasks-1)), rank, bytes.TrimSuffix(line, []byte("\n")))
	}
}

const maxLine = 64 << 10

func (r *stepRun) sink(rank, stream int, node string, nodeID int) io.Writer {
	pattern, usual := r.output, r.Out
	if stream == 1 {
		pattern, usual = cmp.Or(r.errors, r.output), r.Err
	}
	if pattern == "" {
		return usual
	}
	id := os.Getenv("SLURM_JOB_ID")
	path := model.FileWords{
		'j': id, 'J': fmt.Sprint(id, ".", r.launch.Step), 's': strconv.Itoa(r.launch.Step), 't': strconv.Itoa(rank), 'N': node, 'n': strconv.Itoa(nodeID),
		'A': cmp.Or(os.Getenv("SLURM_ARRAY_JOB_ID"), id), 'a': cmp.Or(os.Getenv("SLURM_ARRAY_TASK_ID"), model.NoArrayIndex),
		'x': os.Getenv("SLURM_JOB_NAME"), 'u': os.Getenv("SLURM_JOB_USER"),
	}.File(r.launch.Dir, pattern)
	file, tried := r.files[path]
	if !tried {
		var err error
		if file, err = os.Create(path); err != nil {
			r.session.complain("the output stays here: %v", err)
		}
		r.files[path] = file
	}
	if file == nil {
		return usual
	}
	return file
}

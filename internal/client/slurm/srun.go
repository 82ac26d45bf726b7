package slurm

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/candor-batch/candor/internal/client/slurm/pmi"
	"github.com/candor-batch/candor/internal/client/terminal"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/step"
	"github.com/candor-batch/candor/internal/spec/hostlist"
)

// stepRun is one run of srun.
type stepRun struct {
	*session
	stepOptions

	origin stepOrigin
	// A step reaches the nodes either directly, with the key, or through the tunnel.
	key          step.Key
	tunnel       *step.Tunnel
	jobVariables envList // what describes the job, if srun has not inherited that
	isJobsUser   bool    // srun has the name and the home of the user whom the job runs as
	// stopInterrupting is called once the step handles signals. Until then, one of them makes srun give up.
	stopInterrupting func()
	nodes            []string         // the names of the job's nodes
	addresses        []string         // where each of them listens
	job              []step.Resources // what the job has on each

	// These follow from the options and the job.
	isDirChosen  bool
	terminal     *terminal.Terminal // nil without --pty
	ask          step.Ask
	allowedNodes []int    // those of the job that no option rules out
	unheld       []string // the resources whose devices the step sees without holding them
	order        rankOrder
	binding      gpuBinding
	commands     [][]string // by rank

	// These follow from the grant.
	id        int
	stepNodes []*stepNode
	nodeOf    []*stepNode // by rank

	firstExit chan struct{} // is closed once a copy has ended

	mu              sync.Mutex
	files           map[string]*os.File   // by path; nil for one that cannot be written
	unfinished      map[copyStream][]byte // the last line of each stream, until it is complete
	mpi             *pmi.Server           // nil if the step has none, or once that has failed
	ended           int                   // counts the copies
	isStopping      bool
	isJobEnding     bool
	restoreTerminal func() // nil unless the terminal is raw
	abortCode       int    // what a rank has asked the MPI program to exit with
	outcome         model.Outcome
}

func newStepRun(s *session) *stepRun {
	return &stepRun{
		session:          s,
		files:            map[string]*os.File{},
		unfinished:       map[copyStream][]byte{},
		firstExit:        make(chan struct{}),
		stopInterrupting: func() {},
	}
}

func srun(s *session, args []string) error {
	if len(args) > 0 && args[0] == startTaskWord {
		return startTask(s, args[1:])
	}
	r := newStepRun(s)
	if err := r.readOptions(args); err != nil {
		return err
	}
	if r.mpiType == "list" {
		fmt.Fprintln(s.out, "MPI plugin types are...\n\tnone\n\tpmi2")
		return nil
	}
	return r.asExit(r.run())
}

// asExit reports an error that has not been reported, and returns the code that srun exits with.
func (r *stepRun) asExit(err error) error {
	if err == nil || isExit(err) {
		return err
	}
	r.complain("%v", err)
	code := numberIn("SLURM_EXIT_ERROR")
	if errors.Is(err, errNodesBusy) {
		code = numberIn("SLURM_EXIT_IMMEDIATE")
	}
	return exit(cmp.Or(code&0xff, 1))
}

// run finds or makes the step's job, and runs the step in it.
func (r *stepRun) run() error {
	if len(r.command) == 0 {
		return r.fail("srun: fatal: No command given to execute.")
	}
	if r.pty && (r.given["input"] || r.given["output"] || r.given["error"]) {
		return errors.New("--error/--input/--output are incompatible with --pty")
	}
	if err := r.readDir(); err != nil {
		return err
	}
	r.findTerminal()
	input, err := r.openInput()
	if err != nil {
		return err
	}
	switch r.origin {
	case withoutJob:
		return r.runInNewJob(input)
	case outsideJob:
		return r.runInRunningJob(input)
	}
	if err := r.readJob(); err != nil {
		return err
	}
	return r.runStep(input)
}

// readDir settles the step's folder before any wait, during which srun's own may be removed.
func (r *stepRun) readDir() (err error) {
	r.isDirChosen = r.dir != ""
	r.dir, err = filepath.Abs(r.dir)
	return err
}

// dial connects to one of the job's nodes.
func (r *stepRun) dial(node int) (*step.Conn, error) {
	if r.tunnel != nil {
		return r.tunnel.Dial(node)
	}
	return r.key.Dial(r.ctx, r.addresses[node])
}

// runStep asks the job's first node for a part of the job, and runs the step on that.
func (r *stepRun) runStep(input io.Reader) error {
	first, err := r.dial(0)
	if err != nil {
		return err
	}
	defer first.Close()
	if err := r.describeJob(first); err != nil {
		return err
	}
	if err := r.plan(); err != nil {
		return err
	}
	grant, err := r.awaitGrant(first)
	if err != nil {
		return cannotCreateStep(r.explainLoss(err))
	}
	r.place(grant)
	if err := r.checkReleases(); err != nil {
		return cannotCreateStep(err)
	}
	r.runHook("prolog", r.prolog)
	if err := r.launchAll(input); err != nil {
		return err
	}
	outcome := r.result()
	if err := first.Send(step.Message{Exit: &outcome}); err == nil {
		_, _ = first.Receive() // The node hangs up once the step's shares are free.
	}
	r.runHook("epilog", r.epilog)
	return exit(outcome.ExitCode)
}

func cannotCreateStep(why error) error {
	return fmt.Errorf("Unable to create step for job %s: %w", os.Getenv("SLURM_JOB_ID"), why)
}

// readJob learns from the script's variables how to reach the job's nodes.
func (r *stepRun) readJob() error {
	seed, _ := hex.DecodeString(os.Getenv(step.KeyVariable)) // NewKey refuses what is left of a bad one.
	var err error
	r.key, err = step.NewKey(seed)
	if err != nil {
		return err
	}
	return r.readNodes(os.Getenv(step.NodesVariable))
}

func (r *stepRun) readNodes(addresses string) (err error) {
	r.addresses = strings.Split(addresses, ",")
	r.nodes, err = hostlist.Expand(os.Getenv("SLURM_JOB_NODELIST"), maxHosts)
	if err != nil || len(r.nodes) != len(r.addresses) {
		return errors.New("SLURM_JOB_NODELIST no longer lists the job's nodes")
	}
	return nil
}

func (r *stepRun) describeJob(first *step.Conn) error {
	request := step.Message{Describe: true}
	if r.origin != withinJob {
		request.Prefixes = wantedOfJob
	}
	_ = first.Send(request) // If the connection is broken, so is the next line.
	answer, err := first.Receive()
	if err != nil {
		return cannotCreateStep(r.explainLoss(err))
	}
	if r.origin != withinJob {
		if err := r.adoptJob(answer.Variables); err != nil {
			return err
		}
	}
	if len(answer.Job) != len(r.nodes) {
		return fmt.Errorf("%s no longer lists the job's nodes", step.NodesVariable)
	}
	r.job = answer.Job
	return nil
}

var errNodesBusy = errors.New("Requested nodes are busy")

func (r *stepRun) awaitGrant(first *step.Conn) (*step.Grant, error) {
	if err := first.Send(step.Message{Ask: &r.ask}); err != nil {
		return nil, err
	}
	answer, err := first.Receive()
	if !answer.Waiting {
		return answer.Grant, err
	}
	jobID := os.Getenv("SLURM_JOB_ID")
	if r.immediate > 0 {
		_ = first.SetReadDeadline(r.now.Add(inSeconds(r.immediate))) // If the connection is broken, so is the read.
		defer first.SetReadDeadline(time.Time{})                     //nolint:errcheck // Likewise.
	} else {
		r.inform("Job %s step creation temporarily disabled, retrying (%v)", jobID, errNodesBusy)
		r.explainWait()
	}
	answer, err = first.Receive()
	if failure, isNetwork := errors.AsType[net.Error](err); isNetwork && failure.Timeout() && r.immediate > 0 {
		return nil, errNodesBusy
	}
	if err == nil && r.immediate == 0 {
		r.inform("Step created for job %s", jobID)
	}
	return answer.Grant, err
}

// explainWait adds the cause to Slurm's words. A script's steps often wait by design, so they say no more than Slurm's.
func (r *stepRun) explainWait() {
	isWithinStep := os.Getenv("SLURM_STEP_ID") != ""
	if r.origin != withinJob || isWithinStep {
		r.inform("other steps hold the CPUs, memory or devices that this one needs; squeue -s -j %s lists them, and --overlap shares with them", os.Getenv("SLURM_JOB_ID"))
	}
}

// checkReleases refuses a step that a node would run without its terminal, or without the job's variables.
func (r *stepRun) checkReleases() error {
	for _, n := range r.stepNodes {
		needsIt := r.origin != withinJob || r.terminal != nil && n == r.nodeOf[0]
		if needsIt && !r.job[n.index].IsInteractive {
			return fmt.Errorf("%s runs an earlier release of Candor, which has neither --pty nor steps from outside their job; upgrade its agent", n.name)
		}
	}
	return nil
}

// runHook runs the program of --prolog or --epilog, with the step's command as its arguments.
func (r *stepRun) runHook(option, program string) {
	if !namesProgram(program) {
		return
	}
	hook := exec.CommandContext(r.ctx, program, r.command...)
	hook.Stdout = r.Out
	hook.Stderr = r.Err
	if err := hook.Run(); err != nil {
		r.complain("--%s: %v", option, err)
	}
}

func namesProgram(option string) bool { return option != "" && !strings.EqualFold(option, "none") }

// complain is the session's, made safe to call while several nodes are followed.
func (r *stepRun) complain(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.session.complain(format, args...)
}

// inform says something that is no error, unless srun is to be quiet.
func (r *stepRun) inform(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.quiet {
		r.say("srun: "+format, args...)
	}
}

package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/candor-batch/candor/internal/client/attach"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/hangup"
	"github.com/candor-batch/candor/internal/shared/step"
	"github.com/candor-batch/candor/internal/shared/stream"
	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

// stepOrigin is where srun runs, in relation to its step's job.
type stepOrigin int

const (
	withinJob  stepOrigin = iota // in the job's script, or in another of its steps
	outsideJob                   // under salloc, or with --jobid
	withoutJob                   // srun makes a job for the step
)

// findOrigin also forgets the job that srun runs in, if the step is for another.
func (r *stepRun) findOrigin() {
	ownID := os.Getenv("SLURM_JOB_ID")
	ownElement := os.Getenv("SLURM_ARRAY_JOB_ID") + "_" + os.Getenv("SLURM_ARRAY_TASK_ID")
	switch {
	case !slices.Contains([]string{"", ownID, ownElement}, r.jobID):
		r.origin = outsideJob
		if ownID != "" {
			forgetOwnJob()
		}
	case os.Getenv(step.NodesVariable) != "":
		r.origin = withinJob
	case ownID != "":
		r.origin = outsideJob
		r.jobID = ownID
	default:
		r.origin = withoutJob
	}
}

// forgetOwnJob keeps the counts and the options of one job from shaping a step of another.
func forgetOwnJob() {
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if setByOptions.MatchString(name) || strings.HasPrefix(name, "SLURM") && notPassedOn.MatchString(name) {
			_ = os.Unsetenv(name) // The name is valid.
		}
	}
}

// runInRunningJob runs the step in the job of --jobid, or of salloc.
func (r *stepRun) runInRunningJob(input io.Reader) error {
	j, err := r.findRunningJob()
	if err != nil {
		return err
	}
	_ = os.Setenv("SLURM_JOB_ID", fmt.Sprint(j.rawID())) // Messages name the job before its node has described it.
	return r.runThroughServer(model.JobName{Project: j.Project, Location: j.Location, ID: j.ID}, j.firstTask(), input)
}

func (r *stepRun) findRunningJob() (*job, error) {
	var jobs []*job
	if id, err := parseRef(r.jobID); err == nil {
		jobs, err = r.jobs(query{refs: []ref{id}})
		if err != nil {
			return nil, err
		}
	}
	switch {
	case len(jobs) == 0:
		r.complain("Unable to confirm allocation for job %s: Invalid job id specified", r.jobID)
	case len(jobs) > 1 || jobs[0].folded && jobs[0].members.Len() > 1:
		return nil, fmt.Errorf("job %s is an array; name one of its elements, as in %d_%d", r.jobID, jobs[0].Number, jobs[0].indexOf(jobs[0].firstTask()))
	case jobs[0].state == pending:
		return nil, fmt.Errorf("Unable to confirm allocation for job %s: Job is pending execution (%s); candor why %[1]s says more", r.jobID, jobs[0].reason)
	case jobs[0].state != running:
		r.complain("Slurm job %s has expired", r.jobID)
	case !jobs[0].isFromSbatch():
		return nil, fmt.Errorf("job %s is not of sbatch's, salloc's or srun's, and so has no steps; run a command in it with candor exec %[1]s", r.jobID)
	default:
		return jobs[0], nil
	}
	r.inform("Check SLURM_JOB_ID environment variable. Expired or invalid job %s", r.jobID)
	return nil, exit(cmp.Or(numberIn("SLURM_EXIT_ERROR")&0xff, 1))
}

// runThroughServer runs the step through a stream to the job's first task.
func (r *stepRun) runThroughServer(name model.JobName, task int, input io.Reader) error {
	// The step is ended in good order if srun's output is closed. See noteWriteError.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, interrupt := context.WithCancelCause(r.ctx)
	defer interrupt(nil)
	r.stopInterrupting = onStopSignal(func(received syscall.Signal) { interrupt(exit(128 + received)) })
	defer r.stopInterrupting()

	conn, err := r.openStream(ctx, name, task)
	if err != nil {
		return cmp.Or(context.Cause(ctx), cannotCreateStep(err))
	}
	r.tunnel = step.OpenTunnel(conn.NetConn())
	defer r.tunnel.Close()
	context.AfterFunc(ctx, func() { _ = r.tunnel.Close() })
	err = r.runStep(input)
	return cmp.Or(context.Cause(ctx), err)
}

// startInterval is how often srun tries a task that has its node, and so shows as running, but has yet to start there.
const startInterval = 250 * time.Millisecond

func (r *stepRun) openStream(ctx context.Context, name model.JobName, task int) (*stream.Conn, error) {
	for try := 0; ; try++ {
		conn, err := attach.Open(ctx, r.api, name, task, stream.Request{Steps: true})
		if !errors.Is(err, attach.ErrNotStarted) {
			return conn, err
		}
		if r.immediate > 0 && time.Since(r.now) > inSeconds(r.immediate) {
			return nil, errNodesBusy
		}
		if try == 1 { // Most waits are over by then.
			r.inform("waiting for job %s to start on its nodes", os.Getenv("SLURM_JOB_ID"))
		}
		if !sleep(ctx, startInterval) {
			return nil, ctx.Err()
		}
	}
}

// onStopSignal calls a function at the first signal that asks srun to stop, unless stop has been called.
func onStopSignal(handle func(syscall.Signal)) (stop func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, hangup.StopSignals()...)
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		select {
		case received := <-signals:
			handle(received.(syscall.Signal))
		case <-ctx.Done():
		}
	}()
	return func() {
		signal.Stop(signals)
		cancel()
	}
}

// explainLoss says why a connection to a node has ended, if the tunnel knows that better.
func (r *stepRun) explainLoss(err error) error {
	if r.tunnel == nil || r.tunnel.Err() == nil {
		return err
	}
	hasBrokenOff := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	if !hasBrokenOff {
		return err
	}
	return r.tunnel.Err()
}

// wantedOfJob are the beginnings of the script's variables that srun asks for, when it has not inherited them.
var wantedOfJob = []string{"SLURM_", "SRUN_", "USER=", "HOME=", step.NodesVariable + "="}

// namesJob matches the variables that say which job it is. The others hold its counts and options.
var namesJob = lazyregexp.New(`^SLURM_(JOB_?ID|JOB_(NAME|USER|NODELIST)|ARRAY_\w+)$`)

// adoptJob takes in the variables that the job's first node has sent.
func (r *stepRun) adoptJob(pairs []string) error {
	r.jobVariables.set("/tmp", "TMPDIR")
	others := map[string]string{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		if !strings.HasPrefix(name, "SLURM_") && !strings.HasPrefix(name, "SRUN_") {
			others[name] = value
			continue
		}
		if name != "SLURM_JOB_GPUS" { // Each node sets its own.
			r.jobVariables = append(r.jobVariables, pair)
		}
		// As in Slurm, a step of --jobid inherits no counts. Under salloc, it has them from its shell.
		isInherited := r.origin == withoutJob && name == "SLURM_NTASKS"
		if isInherited || namesJob.MatchString(name) {
			_ = os.Setenv(name, value) // It comes from an environment, so it is valid.
		}
	}
	r.isJobsUser = others["USER"] == os.Getenv("USER") && others["HOME"] == os.Getenv("HOME")
	return r.readNodes(others[step.NodesVariable])
}

package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/openapi/client"
)

// holdingScript is all that an allocation runs by itself. A signal that is meant for its steps must not end it.
const holdingScript = `#!/bin/sh
trap '' HUP INT QUIT USR1 USR2 ALRM
exec sleep 2147483647
`

// allocationRequest is what salloc, or srun outside a job, asks for beside the options that describe a job.
type allocationRequest struct {
	immediate int  // in seconds; 0 waits for as long as it takes
	outlives  bool // once it is granted, it stays without a client
}

// allocation is a job that holds nodes for the steps of a client, for as long as that client lives.
type allocation struct {
	session   *session
	quiet     bool
	name      model.JobName
	number    int64
	variables map[string]string // they describe the job to srun and to the user's programs
	settings  []string          // the variables that lead another command to the same server

	lease  lease
	keeper *keeper
	// stopHolding ends this process's renewals and its watch.
	stopHolding context.CancelFunc
	// ended is closed if the job ends before it is released. Then revocation says why, in lines.
	ended      <-chan struct{}
	revocation []string
	isReported bool
}

// allocationAsk is srun's request for a job of its own.
type allocationAsk struct {
	given     *options // those that describe a job count
	command   []string
	immediate int
	quiet     bool
}

// allocate makes a job for one step. Its errors have been printed.
func (s *session) allocate(ask allocationAsk) (*allocation, error) {
	b := &submission{session: s}
	if err := b.adoptOptions(ask.given); err != nil {
		s.complain("%v", err)
		return nil, exit(exitMisuse)
	}
	b.quiet = ask.quiet
	b.Name = cmp.Or(b.Name, filepath.Base(ask.command[0]))
	b.Command = model.Truncate(strings.ToValidUTF8(strings.Join(ask.command, " "), ""), maxCommandBytes)
	return b.allocate(allocationRequest{immediate: ask.immediate}, settingsOf(ask.given))
}

// allocate submits the job, and returns once all of its nodes are ready for steps. Its errors have been printed.
func (b *submission) allocate(request allocationRequest, settings []string) (*allocation, error) {
	a := &allocation{session: b.session, quiet: b.quiet, settings: settings}
	d, err := b.draftAllocation(a, request)
	if err == nil && b.testOnly {
		err = cmp.Or[error](b.predict(d), exit(0))
	}
	if err == nil {
		err = b.obtain(a, d, request)
	}
	if err == nil {
		return a, nil
	}
	code := numberIn("SLURM_EXIT_ERROR")
	if _, isBusy := errors.AsType[busy](err); isBusy {
		code = cmp.Or(numberIn("SLURM_EXIT_IMMEDIATE"), code)
		b.complain("Unable to allocate resources: %v", errNodesBusy)
		b.say("%s: %v", b.session.name, err)
		err = exit(1)
	}
	err = b.explainRefusal(err)
	if errors.Is(err, exit(1)) {
		err = exit(cmp.Or(code&0xff, 1))
	}
	return nil, err
}

func (b *submission) draftAllocation(a *allocation, request allocationRequest) (*draft, error) {
	b.Allocation = true
	b.NoRequeue = true // Its client could not follow it to other nodes.
	b.script = holdingScript
	b.describeSubmitter()
	b.warnOfClusters()
	if err := b.connect(); err != nil {
		return nil, err
	}
	b.chooseProject()
	a.name = b.name
	a.lease = lease{api: b.api, job: b.name}
	d, err := b.draft()
	if err != nil || request.outlives {
		return d, err
	}
	a.lease.timeout, err = clientTimeout()
	d.options["clientTimeout"] = model.Duration(a.lease.timeout)
	return d, err
}

// busy says why an allocation was not granted within the time of --immediate.
type busy []model.Blocker

func (b busy) Error() string { return cmp.Or(blockersOnALine(b), "the job has not started in time") }

// obtain leaves no job behind if it fails.
func (b *submission) obtain(a *allocation, d *draft, request allocationRequest) error {
	// A job that would have to wait is not even submitted, so it neither preempts others nor has machines made.
	if request.immediate == 1 {
		check, err := b.check(d)
		if err == nil && !check.StartsNow {
			return busy(check.Explanation.Blockers)
		}
	}
	// Signals are caught before the job exists, so that none can leave it in the queue.
	ctx, stopCatching := signal.NotifyContext(b.ctx, notIgnored(syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)...)
	defer stopCatching()
	err := b.send(ctx, d)
	if err != nil && ctx.Err() == nil {
		return err
	}
	holding := a.hold()
	err = a.awaitGrant(ctx, request.immediate)
	if err == nil {
		err = a.describe(ctx, d)
	}
	isInterrupted := ctx.Err() != nil
	stopCatching() // A second Ctrl-C ends this process at once, and the keeper then releases the job.
	if err == nil && !isInterrupted {
		a.watch(holding)
		return nil
	}
	a.finish(farewell{Cancels: true})
	if isInterrupted {
		a.tell("Job aborted due to signal")
		if a.number != 0 {
			a.tell("Job allocation %d has been revoked.", a.number)
		}
		return exit(1)
	}
	return err
}

// notIgnored leaves out the signals that nohup or a shell has turned off. SIGTERM stays, since an empty list would mean all signals.
func notIgnored(signals ...os.Signal) (caught []os.Signal) {
	for _, each := range signals {
		if each == syscall.SIGTERM || !signal.Ignored(each) {
			caught = append(caught, each)
		}
	}
	return caught
}

// hold renews the lease from this process and from a keeper. The context ends when the allocation is let go.
func (a *allocation) hold() context.Context {
	ctx, stop := context.WithCancel(a.session.ctx)
	a.stopHolding = stop
	a.keeper = startKeeper(a.lease, a.settings)
	go a.lease.keepRenewing(ctx)
	return ctx
}

// describe learns which nodes the job has got. Like the wait before it, it outlasts a restart of the server.
func (a *allocation) describe(ctx context.Context, d *draft) error {
	s := a.session
	params := query{refs: []ref{{number: a.number, task: -1}}}.params(s.now)
	page, err := decodeRecords(s.api.ListJobRecords(ctx, params))
	for mayPass(err) && sleep(ctx, retryPause) {
		page, err = decodeRecords(s.api.ListJobRecords(ctx, params))
	}
	if err != nil {
		return err
	}
	requests, err := decodeRequests(page.Requests)
	if err != nil {
		return err
	}
	var jobs []*job
	for i := range page.Jobs {
		jobs = s.split(jobs, &page.Jobs[i], &requests[page.Jobs[i].Request])
	}
	if len(jobs) == 0 || jobs[0].state != running {
		return fmt.Errorf("Allocation was revoked for job %d before command could be run", a.number)
	}
	a.variables = jobs[0].variables()
	maps.Copy(a.variables, d.variables)
	return nil
}

// watch closes a.ended if the job ends by itself.
func (a *allocation) watch(ctx context.Context) {
	ended := make(chan struct{})
	a.ended = ended
	go func() {
		for ctx.Err() == nil {
			job, err := a.poll(ctx, nil, longestPoll)
			switch {
			case ctx.Err() != nil:
			case mayPass(err):
				sleep(ctx, retryPause)
			case err != nil || job.State.Finished():
				a.revocation = a.explainEnd(ctx, job, err)
				close(ended)
				return
			}
		}
	}()
}

// explainEnd words the end of a job that its client has not asked for.
func (a *allocation) explainEnd(ctx context.Context, job model.JobSummary, err error) []string {
	revoked := fmt.Sprintf("Job allocation %d has been revoked.", a.number)
	switch {
	case refusedAs(err, model.NotFound):
		return []string{revoked, "the job was deleted"}
	case err != nil:
		return []string{revoked, err.Error()}
	case job.Reason == string(model.CauseTaskTimeout), job.Reason == string(model.CauseDeadline):
		return []string{fmt.Sprintf("Job %d has exceeded its time limit and its allocation has been revoked.", a.number)}
	case job.State == model.JobFailed:
		if why := a.explain(ctx); why.Summary != "" {
			return []string{revoked, why.Summary}
		}
	}
	return []string{revoked}
}

// reportEnd says why the job has ended, if it has. It says so only once.
func (a *allocation) reportEnd() (hasEnded bool) {
	select {
	case <-a.ended:
	default:
		return false
	}
	if !a.isReported {
		for _, line := range a.revocation {
			a.tell("%s", line)
		}
	}
	a.isReported = true
	return true
}

// release gives the nodes back. The exit code becomes the job's, unless that has ended already.
func (a *allocation) release(f farewell) {
	if a.reportEnd() {
		a.detach()
		return
	}
	job := a.finish(f)
	var lines []string
	switch cause := model.Cause(job.Reason); {
	case !job.State.Finished(), job.State == model.JobSucceeded, cause == model.CauseExitCode, cause == model.CauseSignal:
	case cause == model.CauseOutOfMemory: // A node says so as it gives the job up, so nothing was revoked.
		lines = []string{cmp.Or(a.explain(a.session.ctx).Summary, "the job has run out of memory")}
	default:
		lines = a.explainEnd(a.session.ctx, job, nil)
	}
	for _, line := range lines {
		a.tell("%s", line)
	}
}

// detach leaves the job as it is.
func (a *allocation) detach() {
	a.stopHolding()
	a.keeper.dismiss()
}

// settleTimeout bounds the wait for a released job's end. A command that follows should find its nodes free, and its record complete.
const settleTimeout = 2 * time.Second

// finish ends the job. If the server is away, the keeper goes on trying.
func (a *allocation) finish(f farewell) model.JobSummary {
	a.stopHolding()
	ctx := a.session.ctx
	err := a.lease.end(ctx, f)
	if mayPass(err) {
		a.keeper.handOver(f)
		a.tell("the server does not answer, so the job is released once it does: %v", err)
		return model.JobSummary{}
	}
	a.keeper.dismiss()
	if err != nil && !refusedAs(err, model.NotFound) {
		a.session.complain("Unable to clean up job allocation %d: %v", a.number, err)
	}
	job, _ := a.poll(ctx, nil, settleTimeout) // The job ends whether or not this sees it.
	return job
}

const (
	longestPoll = 30 * time.Second
	// answerTimeout is how long a server may take beyond the wait that it was asked for.
	answerTimeout = 10 * time.Second
	retryPause    = 250 * time.Millisecond
)

// poll waits until the job finishes or, with a version, changes.
func (a *allocation) poll(ctx context.Context, version *int64, limit time.Duration) (model.JobSummary, error) {
	ctx, cancel := context.WithTimeout(ctx, limit+answerTimeout)
	defer cancel()
	params := &client.WaitForJobParams{Timeout: new(fmt.Sprintf("%.3fs", limit.Seconds())), Version: version}
	return client.Decode[model.JobSummary](a.session.api.WaitForJob(ctx, a.name.Project, a.name.Location, a.name.ID, params))
}

// explain is empty if the server does not answer. The wait goes on without it.
func (a *allocation) explain(ctx context.Context) model.Explanation {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	why, _ := client.Decode[model.Explanation](a.session.api.ExplainJob(ctx, a.name.Project, a.name.Location, a.name.ID))
	return why
}

// tell says something that is no error, unless the command is to be quiet.
func (a *allocation) tell(format string, args ...any) {
	if !a.quiet {
		a.session.say(a.session.name+": "+format, args...)
	}
}

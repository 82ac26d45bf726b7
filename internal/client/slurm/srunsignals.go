package slurm

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/hangup"
	"github.com/candor-batch/candor/internal/shared/step"
)

// stepSignals are those that srun handles while its step runs.
func stepSignals() []os.Signal {
	return append(hangup.StopSignals(), syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
}

// signal goes by name, since srun's system may number signals otherwise than the nodes'.
func (r *stepRun) signal(name model.Signal) { r.broadcast(step.Message{Signal: name.Number()}) }

func (r *stepRun) handleSignals(ctx context.Context, signals <-chan os.Signal) {
	var lastInterrupt time.Time
	for {
		var received os.Signal
		select {
		case <-ctx.Done():
			return
		case received = <-signals:
		}
		switch {
		case received == syscall.SIGUSR1:
			r.signal("USR1")
		case received == syscall.SIGUSR2:
			r.signal("USR2")
		case received != syscall.SIGINT || r.quitOnInterrupt:
			r.cancel()
		case r.disableStatus:
			r.signal("INT")
		case time.Since(lastInterrupt) < time.Second:
			r.signal("INT")
			r.cancel()
		default:
			lastInterrupt = time.Now()
			r.inform("interrupt (one more within 1 sec to abort)")
		}
	}
}

// cancel stops the step, and has it recorded as cancelled.
func (r *stepRun) cancel() {
	r.mu.Lock()
	r.outcome.Stopped = model.StopCancelled
	r.mu.Unlock()
	r.stop()
}

// sleep reports whether some time has passed before ctx ended.
func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}

// enforceLimit applies --time.
func (r *stepRun) enforceLimit(ctx context.Context) {
	if r.limit == 0 || !sleep(ctx, r.limit) {
		return
	}
	r.mu.Lock()
	r.sayCancelled(dueToTimeLimit)
	r.mu.Unlock()
	r.cancel()
}

const dueToTimeLimit = " DUE TO TIME LIMIT"

// sayCancelled prints the line that scripts and tools look for. The caller holds r.mu.
func (r *stepRun) sayCancelled(due string) {
	r.say("%s*** STEP %s ON %s CANCELLED AT %s%s ***", taskErrorPrefix, r.stepID(), r.stepNodes[0].name, time.Now().Format(dateLayout), due)
}

// noteJobEnd says once why the nodes are ending the step.
func (r *stepRun) noteJobEnd(end step.JobEnd) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.isJobEnding {
		return
	}
	r.isJobEnding = true
	r.outcome.Stopped = model.StopCancelled
	switch {
	case end.TimedOut || end.Stopped == model.StopDeadline:
		r.sayCancelled(dueToTimeLimit)
	case end.Stopped == model.StopPreempted:
		r.sayCancelled(" DUE TO PREEMPTION")
	case end.Stopped == model.StopRequeued:
		r.sayCancelled(" DUE TO JOB REQUEUE")
	default:
		r.sayCancelled("")
	}
}

// enforceWait applies --wait.
func (r *stepRun) enforceWait(ctx context.Context) {
	select {
	case <-ctx.Done():
		return
	case <-r.firstExit:
	}
	if r.wait > 0 && sleep(ctx, inSeconds(r.wait)) {
		r.inform("First task exited %ds ago", r.wait)
		r.signal("KILL")
	}
}

// parseStepSignal reads SIGNAL[@SECONDS]. It returns nil for an empty text.
func parseStepSignal(text string) (*model.WarnSignal, error) {
	if text == "" {
		return nil, nil
	}
	parts := signalForm.FindStringSubmatch(text)
	if parts == nil {
		return nil, errors.New("Invalid --signal specification")
	}
	signal, err := model.ParseSignal(parts[2])
	if err != nil {
		return nil, err
	}
	before, _ := strconv.Atoi(cmp.Or(parts[3], "60")) // The pattern admits only digits.
	return &model.WarnSignal{Signal: signal, Before: model.Duration(inSeconds(before))}, nil
}

// jobEndInterval is how often srun asks whether its job's time limit has changed, while it has a signal to send.
const jobEndInterval = 30 * time.Second

// warnOfLimit applies --signal, to the step's limit or the job's, whichever comes first.
func (r *stepRun) warnOfLimit(ctx context.Context) {
	if r.warning == nil {
		return
	}
	stepEnd := time.Now().Add(cmp.Or(r.limit, 100*365*day))
	// A session of its own keeps a failed request from writing among the copies' output.
	asker := &session{Streams: Streams{Err: io.Discard}, ctx: ctx, host: r.host, out: bufio.NewWriter(io.Discard), known: map[string]account{}}
	end := stepEnd
	for {
		if jobEnd, err := asker.ownJobEnd(); err == nil { // While the server is down, the last answer holds.
			end = stepEnd
			if !jobEnd.IsZero() && jobEnd.Before(end) {
				end = jobEnd
			}
		}
		left := time.Until(end) - time.Duration(r.warning.Before)
		if left <= 0 {
			r.signal(r.warning.Signal)
			return
		}
		if !sleep(ctx, min(left, jobEndInterval)) {
			return
		}
	}
}

// ownJobEnd is when the job that the command runs in reaches its time limit, or zero if it has none.
func (s *session) ownJobEnd() (time.Time, error) {
	own, err := parseRef(os.Getenv("SLURM_JOB_ID"))
	if err != nil {
		return time.Time{}, err
	}
	s.now = time.Now()
	jobs, err := s.jobs(query{refs: []ref{own}})
	if len(jobs) == 0 {
		return time.Time{}, err
	}
	return jobs[0].expectedEnd(), nil
}

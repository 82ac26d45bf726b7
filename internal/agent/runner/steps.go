package runner

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/agent/procs"
	"github.com/candor-batch/candor/internal/agent/sampler"
	"github.com/candor-batch/candor/internal/agent/tasklog"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/step"
	"github.com/candor-batch/candor/internal/spec/hostlist"
)

// stepID is what a runnable is called among its task's steps.
func (a *Attempt) stepID(i int) string {
	if a.batch != nil && i == 0 {
		return model.BatchStep
	} else if a.batch != nil {
		return "runnable" + strconv.Itoa(i) // plain numbers are srun's
	}
	return strconv.Itoa(i)
}

// beginStep records a runnable's start, and returns what records its end. A lone
// runnable, or an sbatch script, costs no record: its attempt's says the same.
func (a *Attempt) beginStep(i int) (end func(model.Outcome)) {
	runnables := a.spec.GetRunnables()
	if len(runnables) == 1 || a.batch != nil {
		return func(model.Outcome) {}
	}
	return a.recordStep(model.JobStep{ID: a.stepID(i), Name: runnables[i].GetDisplayName()})
}

func (a *Attempt) recordStep(s model.JobStep) (end func(model.Outcome)) {
	s.StartTime = time.Now().UTC()
	a.reporter.Append(agentproto.Report{Step: &s})
	return func(outcome model.Outcome) {
		ended := s
		ended.EndTime, ended.Outcome = time.Now().UTC(), &outcome
		a.reporter.Append(agentproto.Report{Step: &ended})
	}
}

func (a *Attempt) sample(t sampler.Target) *sampler.Watch {
	t.Owner, t.Profile, t.Interval = a, a.task.Profile, time.Duration(a.task.ProfileInterval)
	t.Report = func(s *agentproto.Samples) { a.reporter.Append(agentproto.Report{Samples: s}) }
	for _, device := range a.task.Devices {
		t.GPUs = append(t.GPUs, device.ID)
	}
	return a.node.Sampler.Watch(t)
}

// serveSteps answers srun until the task ends. A job of one node opens no port but on loopback.
func (a *Attempt) serveSteps() error {
	b := a.batch
	if b == nil {
		return nil
	}
	key, err := step.NewKey(a.task.Slurm.StepSeed)
	if err != nil {
		return err
	}
	listener, addresses, err := a.listenForSteps()
	if err != nil {
		return nodeFault{fmt.Errorf("listen for srun: %w", err)}
	}
	b.variables[step.NodesVariable] = strings.Join(addresses, ",")
	context.AfterFunc(a.ctx, func() { _ = listener.Close() })
	allocation := step.NewAllocation(len(b.nodes), b.cpus)
	a.steps.Go(func() {
		for raw, err := listener.Accept(); err == nil; raw, err = listener.Accept() {
			a.steps.Go(func() {
				if conn, err := key.Accept(a.ctx, raw); err == nil {
					a.answerSrun(conn, allocation)
				}
			})
		}
	})
	return nil
}

func (a *Attempt) listenForSteps() (listener net.Listener, addresses []string, err error) {
	if len(a.batch.nodes) == 1 {
		if listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return nil, nil, err
		}
		return listener, []string{listener.Addr().String()}, nil
	}
	for i, host := range a.task.Hosts {
		addresses = append(addresses, net.JoinHostPort(hostName(host), strconv.Itoa(step.Port(a.task.Attempt.Job, i))))
	}
	listener, err = step.Listen(step.Port(a.task.Attempt.Job, a.batch.index))
	return listener, addresses, err
}

func (a *Attempt) answerSrun(conn *step.Conn, allocation *step.Allocation) {
	defer conn.Close()
	defer context.AfterFunc(a.ctx, func() { _ = conn.SetDeadline(time.Now().Add(procs.Grace + time.Second)) })() // time to tell of the copies' ends
	request, err := conn.Receive()
	switch {
	case request.Ask != nil:
		err = a.holdStep(conn, allocation, request.Ask)
	case request.Launch != nil:
		err = a.launchCopies(conn, request.Launch)
	}
	if err != nil {
		_ = conn.Send(step.Message{Refusal: err.Error()}) // srun may be gone
	}
}

// holdStep keeps a step's CPUs until srun says how it ended, or goes.
func (a *Attempt) holdStep(conn *step.Conn, allocation *step.Allocation, ask *step.Ask) error {
	ctx, gone := context.WithCancel(a.ctx)
	var last step.Message
	over := make(chan struct{})
	go func() {
		defer close(over)
		defer gone()
		last, _ = conn.Receive() // without an outcome, it was killed
	}()
	grant, release, err := allocation.Take(ctx, ask)
	if err != nil {
		return err
	}
	defer release()
	var nodes []string
	for i, tasks := range grant.Tasks {
		if tasks > 0 {
			nodes = append(nodes, a.batch.nodes[i])
		}
	}
	end := a.recordStep(model.JobStep{
		ID: strconv.Itoa(grant.Step), Name: tasklog.Clean(ask.Name), Tasks: ask.Tasks, CPUs: ask.Tasks * ask.CPUsPerTask, Nodes: hostlist.Fold(nodes),
	})
	err = conn.Send(step.Message{Grant: &grant})
	if <-over; last.Exit == nil {
		end(model.Outcome{Stopped: model.StopCancelled})
		return err
	}
	// Only what cannot make a report unfit to store is taken from the task.
	exit := last.Exit
	outcome := model.Outcome{ExitCode: exit.ExitCode & 0xff, Signal: tasklog.Clean(exit.Signal), Usage: exit.Usage}
	if outcome.Signal != "" {
		outcome.Cause = model.CauseSignal
	} else if outcome.ExitCode != 0 {
		outcome.Cause = model.CauseExitCode
	}
	end(outcome)
	return err
}

package runner

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/candor-batch/candor/internal/agent/tasklog"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/step"
	"github.com/candor-batch/candor/internal/spec/hostlist"
)

// stepService is what a task knows to answer the clients that start steps.
type stepService struct {
	key        step.Key
	addresses  []string // of the job's nodes
	allocation func() *step.Allocation
}

// stepNodes are the names of the nodes on which the task's steps can run.
func (a *Attempt) stepNodes() []string {
	if !a.task.Launch.Steps.AcrossNodes {
		return []string{a.node.Name}
	}
	var names []string
	for _, host := range a.task.Hosts {
		names = append(names, host.Name)
	}
	return names
}

// isFurtherNode reports whether the job's script runs on another node, for which this one runs copies.
func (a *Attempt) isFurtherNode() bool {
	steps := a.task.Launch.Steps
	return steps != nil && steps.AcrossNodes && a.task.NodeIndex > 0
}

// runsHere reports whether this node runs a runnable.
func (a *Attempt) runsHere(i int) bool { return i > 0 || !a.isFurtherNode() }

// listenForSteps opens the task's port. A job of one node opens it on loopback only.
func (a *Attempt) listenForSteps() (listener net.Listener, addresses []string, err error) {
	if !a.task.Launch.Steps.AcrossNodes {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, nil, err
		}
		return listener, []string{listener.Addr().String()}, nil
	}
	for i, host := range a.task.Hosts {
		port := a.stepPort(i)
		addresses = append(addresses, net.JoinHostPort(hostName(host), strconv.Itoa(port)))
	}
	listener, err = step.Listen(a.stepPort(a.task.NodeIndex))
	return listener, addresses, err
}

// serveSteps answers the clients that start steps, until the task ends. See package step.
// It is the last part of the set-up, as a client may connect at once.
func (a *Attempt) serveSteps() error {
	steps := a.task.Launch.Steps
	if steps == nil {
		return nil
	}
	key, err := step.NewKey(a.task.StepSeed)
	if err != nil {
		return err
	}
	listener, addresses, err := a.listenForSteps()
	if err != nil {
		return nodeFault{fmt.Errorf("listen for the job's steps: %w", err)}
	}
	context.AfterFunc(a.ctx, func() { _ = listener.Close() })
	a.extraVariables[step.NodesVariable] = strings.Join(addresses, ",")
	a.extraVariables[step.KeyVariable] = hex.EncodeToString(a.task.StepSeed)

	allocation := sync.OnceValue(func() *step.Allocation { return step.NewAllocation(a.surveyNodes(key, addresses)) })
	a.steps = &stepService{key: key, addresses: addresses, allocation: allocation}
	a.stepServer.Go(func() {
		for {
			raw, err := listener.Accept()
			if err != nil {
				return
			}
			a.stepServer.Go(func() {
				if conn, err := key.Accept(a.ctx, raw); err == nil {
					a.answerStepClient(conn)
				}
			})
		}
	})
	return nil
}

// ownResources is what the job has on this node.
func (a *Attempt) ownResources() step.Resources {
	own := step.Resources{CPUs: a.task.Launch.Steps.CPUsPerNode, MemoryMiB: step.Uncounted, Devices: a.stepDevices()}
	own.SpareDevices = a.task.Launch.Steps.SpareDevices
	own.IsInteractive = true
	if !a.task.Launch.NoMemoryLimit {
		own.MemoryMiB = int(a.spec.GetComputeResource().GetMemoryMib())
	}
	return own
}

const (
	surveyTimeout  = time.Minute
	surveyedAtOnce = 64
)

// surveyNodes asks the job's other nodes what they have, since a job of whole nodes has more on a larger one.
// A node that does not answer is taken to be like this one. A step that is placed there says what is wrong.
func (a *Attempt) surveyNodes(key step.Key, addresses []string) []step.Resources {
	all := slices.Repeat([]step.Resources{a.ownResources()}, len(addresses))
	ctx, cancel := context.WithTimeout(a.ctx, surveyTimeout)
	defer cancel()
	var surveys errgroup.Group
	surveys.SetLimit(surveyedAtOnce)
	for i := 1; i < len(addresses); i++ {
		surveys.Go(func() error {
			conn, err := key.Dial(ctx, addresses[i])
			if err != nil {
				return err
			}
			context.AfterFunc(ctx, func() { _ = conn.Close() })
			defer conn.Close()
			_ = conn.Send(step.Message{DescribeNode: true}) // If the connection is broken, so is the next line.
			answer, err := conn.Receive()
			copy(all[i:i+1], answer.Job)
			return err
		})
	}
	_ = surveys.Wait()
	return all
}

func (a *Attempt) answerStepClient(conn *step.Conn) {
	defer conn.Close()
	// When the task ends, the connection lasts long enough to say how the copies ended.
	stop := context.AfterFunc(a.ctx, func() {
		_ = conn.SetDeadline(time.Now().Add(gracePeriod(a.task.GracePeriod, context.Cause(a.ctx)) + time.Second))
	})
	defer stop()

	request, err := conn.Receive()
	if request.Describe {
		description := step.Message{Job: a.steps.allocation().Whole(), Variables: a.variablesWithPrefix(request.Prefixes)}
		_ = conn.Send(description) // If the client is gone, so says the next line.
		request, err = conn.Receive()
	}
	switch {
	case request.DescribeNode:
		err = conn.Send(step.Message{Job: []step.Resources{a.ownResources()}})
	case request.Ask != nil:
		err = a.holdStep(conn, a.steps.allocation(), request.Ask)
	case request.Launch != nil:
		err = a.launchCopies(conn, request.Launch)
	}
	if err != nil {
		_ = conn.Send(step.Message{Refusal: err.Error()}) // The client may be gone.
	}
}

// holdStep keeps a step's shares until its client says how it ended, or hangs up.
func (a *Attempt) holdStep(conn *step.Conn, allocation *step.Allocation, ask *step.Ask) error {
	ctx, clientDone := context.WithCancel(a.ctx)
	lastMessage := make(chan step.Message, 1)
	go func() {
		defer clientDone()
		message, _ := conn.Receive() // A client that was killed sends nothing.
		lastMessage <- message
	}()
	grant, release, err := allocation.Take(ctx, ask, func() { _ = conn.Send(step.Message{Waiting: true}) })
	if errors.Is(err, context.Canceled) { // If it is the client that has gone, nobody reads this.
		return errors.New("the job has ended")
	}
	if err != nil {
		return err
	}
	defer release()

	var nodes []string
	cpus := 0
	for i, name := range a.stepNodes() {
		cpus += grant.Shares[i].CPUs
		if grant.Shares[i].Tasks > 0 {
			nodes = append(nodes, name)
		}
	}
	recordEnd := a.recordStep(model.JobStep{
		ID:    strconv.Itoa(grant.Step),
		Name:  tasklog.Truncate(ask.Name),
		Tasks: ask.Tasks,
		CPUs:  cpus,
		Nodes: hostlist.Fold(nodes),
	})
	err = conn.Send(step.Message{Grant: &grant})
	last := <-lastMessage
	recordEnd(stepOutcome(last.Exit))
	return err
}

// stepOutcome is the outcome to record for what a client has reported. The client is the
// job's own program, so only harmless fields are taken from it.
func stepOutcome(reported *model.Outcome) model.Outcome {
	if reported == nil {
		return model.Outcome{Stopped: model.StopCancelled}
	}
	outcome := model.Outcome{ExitCode: reported.ExitCode & 0xff, Signal: tasklog.Truncate(reported.Signal), Usage: reported.Usage}
	switch {
	case reported.Cause == model.CauseOutOfMemory:
		outcome.Cause = model.CauseOutOfMemory
	case reported.Stopped != "":
		outcome.Stopped = model.StopCancelled
	case outcome.Signal != "":
		outcome.Cause = model.CauseSignal
	case outcome.ExitCode != 0:
		outcome.Cause = model.CauseExitCode
	}
	return outcome
}

// stepPort differs between the gangs of one job, many of which may share a node.
func (a *Attempt) stepPort(node int) int {
	firstOfGang := max(0, a.task.Attempt.Task-a.task.NodeIndex)
	return step.Port(a.task.Attempt.Job, firstOfGang+node)
}

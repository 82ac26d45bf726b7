// Package runner runs one attempt of a task: its runnables in order, within its
// limits, leaving nothing behind. It is internal to Candor.
package runner

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/candor-batch/candor/internal/agent/container"
	"github.com/candor-batch/candor/internal/agent/jobssh"
	"github.com/candor-batch/candor/internal/agent/lease"
	"github.com/candor-batch/candor/internal/agent/pod"
	"github.com/candor-batch/candor/internal/agent/procs"
	"github.com/candor-batch/candor/internal/agent/sampler"
	"github.com/candor-batch/candor/internal/agent/tasklog"
	"github.com/candor-batch/candor/internal/agent/volumes"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// Node is what all attempts on a machine share.
type Node struct {
	Name          string
	ServerURL     func() string // as tasks can reach it; "" if that is not known
	Processes     *procs.Tracker
	Sampler       *sampler.Sampler
	Volumes       *volumes.Node
	Workspaces    *Workspaces
	Users         Users
	SSH           jobssh.Node
	EnforceMemory bool
	Pod           *pod.Pod // nil outside Kubernetes
	// Lease is the clock of all attempts. It stands still while they are paused.
	Lease *lease.Lease

	// Engine returns the container engine, or why there is none.
	Engine  func() (*container.Engine, error)
	Pulls   *container.PullRecord
	Devices func() []model.DeviceReport
	// Guard is called before an attempt's first container starts, and release after its last has gone.
	Guard func(model.AttemptID) (release func())
	// Launched is called with nil for each launch that worked, and with the error of each that
	// failed through a fault of the node.
	Launched func(error)
	// DiskFault says which of the disks that tasks use is full, or returns "".
	DiskFault func() string
}

// Reporter takes an attempt's reports in order.
type Reporter interface {
	// Start reports that the attempt begins. If it fails, nothing of the task may run.
	Start() error
	Append(agentproto.Report)
}

// Attempt is one run of a task. Its methods may be called at any time, and only
// Run waits for the task or its log.
type Attempt struct {
	node     *Node
	task     agentproto.Assignment
	reporter Reporter
	log      *tasklog.Log
	images   *jobImages

	ctx context.Context // its cause is why all that still runs must end
	end context.CancelCauseFunc

	setup
	hasBegun      bool           // a script or a container has been started
	background    sync.WaitGroup // the runnables that run in the background
	stepServer    sync.WaitGroup // the goroutines that serve steps
	copiesStarted atomic.Int32   // counts the copies of steps
	hasLeftovers  atomic.Bool    // a script has exited and left processes behind
	cutPipeNotice sync.Once
	pausing       sync.Mutex // puts changes to containers in order

	mu         sync.Mutex
	group      *procs.Group
	containers *container.Task
	inSidecars []*pod.Process
	pipes      []*pipe
	failure    *model.Outcome // the first failure, which is the outcome
	oomKills   int64          // those that a runnable has been blamed for
	paused     bool
	released   int           // barriers up to this index are open
	moved      chan struct{} // signals that released has grown
}

// New prepares an attempt.
func (n *Node) New(task agentproto.Assignment, reporter Reporter) *Attempt {
	a := &Attempt{node: n, task: task, reporter: reporter, released: -1, moved: make(chan struct{}, 1)}
	a.images = newJobImages(task, reporter)
	a.log = tasklog.New(task.MaxLogBytes, reporter.Append)
	a.ctx, a.end = context.WithCancelCause(context.Background())
	return a
}

// Run runs the attempt and returns its outcome, once nothing of it is left and
// its log is reported. The caller reports the end.
func (a *Attempt) Run() model.Outcome {
	a.prepareAndRun()
	a.end(errFinished)
	usage := a.cleanUp()

	var outcome model.Outcome
	if a.failure != nil {
		outcome = *a.failure
	}
	outcome.Usage = usage
	return outcome
}

func (a *Attempt) prepareAndRun() {
	if err := a.node.Lease.Await(a.ctx); err != nil {
		a.fail(a.interrupted(err, noRunnable))
		return
	}
	if err := a.prepare(); err != nil {
		a.fail(a.launchFailure(a.ctx, err, noRunnable))
		return
	}
	a.runAll()
}

// Stop ends the attempt, unless it is ending already.
func (a *Attempt) Stop(reason model.StopReason) { a.end(stopped(reason)) }

// fail keeps the first failure.
func (a *Attempt) fail(outcome model.Outcome) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.failure == nil {
		a.failure = &outcome
	}
}

func (a *Attempt) hasFailed() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.failure != nil
}

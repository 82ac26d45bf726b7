// Package runner runs one attempt of a task: its runnables in order, within its
// limits, leaving nothing behind. It is internal to Candor.
package runner

import (
	"context"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/candor-batch/candor/internal/agent/container"
	"github.com/candor-batch/candor/internal/agent/pod"
	"github.com/candor-batch/candor/internal/agent/procs"
	"github.com/candor-batch/candor/internal/agent/tasklog"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// Reporter takes an attempt's reports in order.
type Reporter interface {
	// Start reports that the attempt begins. If it fails, nothing of the task may run.
	Start() error
	Append(agentproto.Report)
}

// Attempt is one run of a task. Its methods may be called at any time, and only
// Run waits for the task or its log.
type Attempt struct {
	node      *Node
	task      agentproto.Assignment
	reporter  Reporter
	log       *tasklog.Log
	images    *jobImages
	specErr   error // why the spec cannot be read
	fileCount int

	ctx context.Context // its cause is why all that still runs must end
	end context.CancelCauseFunc

	// gracePeriods is the parent of every grace period, so its end cuts them all short.
	gracePeriods    context.Context
	endGracePeriods context.CancelFunc

	setup
	attemptLimits
	attemptFolders
	attemptStorage
	attemptOutputs
	streams       *streamGate
	timeLimit     timeLimit
	foreground    foreground
	hasBegun      bool           // a script or a container has been started
	background    sync.WaitGroup // the runnables that run in the background
	stepServer    sync.WaitGroup // the goroutines that serve steps
	copiesStarted atomic.Int32   // counts the copies of steps
	hasLeftovers  atomic.Bool    // a script has exited and left processes behind
	cutPipeNotice sync.Once
	// endProcesses is endAllProcesses with one grace period, however often it is called.
	endProcesses func() error
	pausing      sync.Mutex // puts changes to containers in order

	mu           sync.Mutex
	group        *procs.Group
	containers   *container.Task
	inSidecars   []*pod.Process
	guestCPUTime model.Duration // of the guests that have left inSidecars
	running      []running
	signals      signalQueue
	pipes        []*pipe
	failure      *model.Outcome // the first failure, which is the outcome
	paused       bool
	released     int           // barriers up to this index are open
	moved        chan struct{} // signals that released has grown
}

// New prepares an attempt.
func (n *Node) New(task agentproto.Assignment, reporter Reporter) *Attempt {
	a := &Attempt{node: n, task: task, reporter: reporter, released: -1, moved: make(chan struct{}, 1)}
	a.specErr = proto.Unmarshal(task.Spec, &a.spec)
	a.timeLimit.allowed = a.spec.GetMaxRunDuration().AsDuration()
	a.fileCount = countFiles(&a.task, &a.spec)
	a.streams = newStreamGate()
	a.images = newJobImages(task, reporter)
	a.log = tasklog.New(task.MaxLogBytes, reporter.Append)
	a.ctx, a.end = context.WithCancelCause(context.Background())
	a.gracePeriods, a.endGracePeriods = context.WithCancel(context.Background())
	a.storing, a.endStoring = context.WithCancelCause(context.Background())
	a.endProcesses = sync.OnceValue(a.endAllProcesses)
	return a
}

// Run runs the attempt and returns its outcome, once nothing of it is left and
// its log is reported. The caller reports the end.
func (a *Attempt) Run() model.Outcome {
	a.prepareAndRun()
	a.end(errFinished)
	usage := a.cleanUp()

	a.mu.Lock()
	defer a.mu.Unlock()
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
	a.streams.open()
	a.runAll()
}

// Stop ends the attempt. One that is ending already keeps its first reason.
func (a *Attempt) Stop(reason model.StopReason) {
	if reason == model.StopStale || reason == model.StopShutdown || reason == model.StopPreempted {
		a.hurry(stopped(reason))
	}
	a.limitOutputs(stopped(reason))
	a.end(stopped(reason))
}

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

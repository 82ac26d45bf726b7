package slurm

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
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

// stepNode is one of the nodes that a step runs on.
type stepNode struct {
	name  string
	id    int // its index among the step's nodes
	tasks int // how many copies it runs
	conn  *step.Conn
}

// run asks the job's first node for CPUs, and runs the step on them.
func (r *stepRun) run() error {
	first, err := r.key.Dial(r.ctx, r.addresses[0])
	if err != nil {
		return err
	}
	defer first.Close()
	grant, err := r.awaitGrant(first)
	if err != nil {
		return fmt.Errorf("Unable to create step for job %s: %w", os.Getenv("SLURM_JOB_ID"), err)
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, hangup.StopSignals()...)
	go func() {
		<-signals
		signal.Stop(signals) // A second signal ends srun itself.
		r.stop()
	}()
	if err := r.launchAll(grant); err != nil {
		return err
	}
	if err := first.Send(step.Message{Exit: &r.outcome}); err == nil {
		_, _ = first.Receive() // The node hangs up once the step's CPUs are free.
	}
	return exit(r.outcome.ExitCode)
}

func (r *stepRun) awaitGrant(first *step.Conn) (*step.Grant, error) {
	if err := first.Send(step.Message{Ask: &r.ask}); err != nil {
		return nil, err
	}
	answer, err := first.Receive()
	if errors.Is(err, step.ErrTooLarge) {
		return nil, errTooManyProcessors
	}
	return answer.Grant, err
}

// launchAll starts the copies on their nodes, and waits until they have ended.
func (r *stepRun) launchAll(grant *step.Grant) error {
	var nodes []*stepNode
	for i, tasks := range grant.Tasks {
		if tasks == 0 {
			continue
		}
		conn, err := r.key.Dial(r.ctx, r.addresses[i])
		if err != nil {
			return err
		}
		defer conn.Close()
		r.mu.Lock()
		r.conns = append(r.conns, conn)
		r.mu.Unlock()
		nodes = append(nodes, &stepNode{name: r.nodes[i], id: len(nodes), tasks: tasks, conn: conn})
	}
	r.launch.Step = grant.Step
	r.describeStep(nodes)

	var followers sync.WaitGroup
	nextRank := 0
	for _, n := range nodes {
		launch := r.launch
		launch.FirstRank = nextRank
		launch.Tasks = n.tasks
		launch.Env = append(slices.Clip(launch.Env), fmt.Sprint("SLURM_NODEID=", n.id))
		_ = n.conn.Send(step.Message{Launch: &launch}) // If the connection is broken, follow says so.
		followers.Go(func() { r.follow(n) })
		nextRank += n.tasks
	}
	go r.forwardInput()
	followers.Wait()
	return nil
}

func (r *stepRun) describeStep(nodes []*stepNode) {
	var names []string
	var tasks []int
	for _, n := range nodes {
		names = append(names, n.name)
		tasks = append(tasks, n.tasks)
	}
	r.setVariables(r.launch.Step, "SLURM_STEP_ID", "SLURM_STEPID")
	r.setVariables(hostlist.Fold(names), "SLURM_STEP_NODELIST")
	r.setVariables(len(nodes), "SLURM_STEP_NUM_NODES", "SLURM_NNODES")
	r.setVariables(r.ask.Tasks, "SLURM_STEP_NUM_TASKS", "SLURM_NTASKS", "SLURM_NPROCS")
	r.setVariables(slurmspec.Counts(tasks), "SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE")
}

// setVariables gives one value to some variables of every copy.
func (r *stepRun) setVariables(value any, names ...string) {
	for _, name := range names {
		r.launch.Env = append(r.launch.Env, fmt.Sprint(name, "=", value))
	}
}

func (r *stepRun) broadcast(m step.Message) {
	r.mu.Lock()
	conns := r.conns
	r.mu.Unlock()
	for _, conn := range conns {
		_ = conn.Send(m) // A node that is done has hung up.
	}
}

func (r *stepRun) stop() { r.broadcast(step.Message{Stop: true}) }

// forwardInput gives srun's input to every copy.
func (r *stepRun) forwardInput() {
	buffer := make([]byte, 32<<10)
	for {
		n, err := r.In.Read(buffer)
		r.broadcast(step.Message{Input: buffer[:n], EOF: err != nil})
		if err != nil {
			return
		}
	}
}

// follow shows what one node's copies write, until they have all ended.
func (r *stepRun) follow(n *stepNode) {
	failedRanks := map[string][]int{} // by how they ended
	running := n.tasks
	for running > 0 {
		m, err := n.conn.Receive()
		if err != nil {
			r.complain("%s: the step has ended early: %v", n.name, err)
			r.addOutcome(model.Outcome{ExitCode: 1})
			r.stop()
			return
		}
		hasEnded := m.Exit != nil
		r.write(copyStream{node: n, rank: m.Rank}, m.Stdout, hasEnded)
		r.write(copyStream{node: n, rank: m.Rank, isError: true}, m.Stderr, hasEnded)
		if !hasEnded {
			continue
		}
		running--
		r.addOutcome(*m.Exit)
		if m.Exit.ExitCode == 0 {
			continue
		}
		how := describeFailure(*m.Exit)
		failedRanks[how] = append(failedRanks[how], m.Rank)
		if r.killOnBadExit {
			go r.stop()
		}
	}
	for how, ranks := range failedRanks {
		slices.Sort(ranks)
		noun := "tasks"
		if len(ranks) == 1 {
			noun = "task"
		}
		r.complain("%s: %s %s: %s", n.name, noun, indexes.Fold(ranks), how)
	}
}

func describeFailure(outcome model.Outcome) string {
	if outcome.Signal == "" {
		return fmt.Sprint("Exited with exit code ", outcome.ExitCode)
	}
	name := syscall.Signal(outcome.ExitCode - 128).String()
	return strings.ToUpper(name[:1]) + name[1:]
}

// complain is the session's, made safe to call while several nodes are followed.
func (r *stepRun) complain(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.session.complain(format, args...)
}

// addOutcome adds a copy's outcome to the step's, which has the highest exit code.
func (r *stepRun) addOutcome(o model.Outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	total := &r.outcome
	total.Usage.CPUTime += o.Usage.CPUTime
	total.Usage.PeakMemoryBytes = max(total.Usage.PeakMemoryBytes, o.Usage.PeakMemoryBytes)
	if o.ExitCode > total.ExitCode {
		total.ExitCode = o.ExitCode
		total.Signal = o.Signal
	}
}

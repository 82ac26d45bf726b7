package slurm

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/step"
	"github.com/candor-batch/candor/internal/spec/indexes"
)

// launchAll starts the copies on their nodes, and waits until they have ended.
func (r *stepRun) launchAll(input io.Reader) (err error) {
	for _, n := range r.stepNodes {
		n.conn, err = r.dial(n.index)
		if err != nil {
			return err
		}
		defer n.conn.Close()
	}
	r.startMPI()
	launches, err := r.launches(r.stepEnv(r.ownAddress()))
	if err != nil {
		return err
	}
	r.createFiles()
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, stepSignals()...)
	defer signal.Stop(signals)
	r.stopInterrupting()
	if err := r.lendTerminal(); err != nil {
		return err
	}
	defer r.takeTerminalBack()
	for i, n := range r.stepNodes {
		_ = n.conn.Send(step.Message{Launch: launches[i]}) // If the connection is broken, follow says so.
	}

	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	go r.forwardInput(input)
	go r.handleSignals(ctx, signals)
	go r.enforceLimit(ctx)
	go r.warnOfLimit(ctx)
	go r.enforceWait(ctx)
	go r.forwardSize(ctx)
	var followers sync.WaitGroup
	for _, n := range r.stepNodes {
		followers.Go(func() { r.follow(n) })
	}
	followers.Wait()
	return nil
}

// ownAddress is srun's, as the step's nodes see it. From outside the job, they see its first node.
func (r *stepRun) ownAddress() string {
	if r.tunnel != nil {
		return r.addresses[0]
	}
	// The last node is the least likely to be srun's own, which may be reached on loopback.
	return r.stepNodes[len(r.stepNodes)-1].conn.LocalAddr().String()
}

// launches says what each of the step's nodes is to start.
func (r *stepRun) launches(env envList) ([]*step.Launch, error) {
	if r.given["chdir"] {
		env.set(r.dir, "PWD")
	}
	starter, err := r.starterArgs()
	if err != nil {
		return nil, err
	}
	var all []*step.Launch
	for _, n := range r.stepNodes {
		launch := &step.Launch{
			Step:            r.id,
			Env:             slices.Concat(env, r.nodeEnv(n)),
			Dir:             r.dir,
			FromOutside:     r.origin != withinJob,
			DirIsOptional:   !r.isDirChosen,
			Starter:         "srun",
			MemoryMiB:       n.MemoryMiB,
			WithChannel:     r.mpi != nil,
			DevicesVariable: "SLURM_STEP_GPUS",
		}
		if namesProgram(r.taskEpilog) {
			launch.Epilog = []string{startTaskWord, "--", r.taskEpilog}
		}
		for localRank, rank := range n.ranks {
			c := step.Copy{Rank: rank, Env: r.mpiEnv(rank), ReadsInput: r.readsInput(rank)}
			c.Args = slices.Concat(starter, r.ownInputArgs(rank), []string{"--"}, r.commands[rank])
			if r.terminal != nil && rank == 0 {
				c.Terminal = new(r.terminal.Size())
				c.Env = append(c.Env, terminalEnv(*c.Terminal)...)
			}
			c.Devices, err = r.devicesOf(n, localRank)
			if err != nil {
				return nil, err
			}
			launch.Copies = append(launch.Copies, c)
		}
		all = append(all, launch)
	}
	return all, nil
}

func (r *stepRun) broadcast(m step.Message) {
	for _, n := range r.stepNodes {
		_ = n.conn.Send(m) // If the connection is broken, follow says so.
	}
}

// stop ends the copies, with the job's time from SIGTERM to SIGKILL.
func (r *stepRun) stop() {
	r.mu.Lock()
	r.isStopping = true
	r.mu.Unlock()
	r.broadcast(step.Message{Stop: true})
}

// follow shows what one node's copies write, until they have all ended.
func (r *stepRun) follow(n *stepNode) {
	defer close(n.inputTaken)
	failedRanks := map[string][]int{} // by how they ended
	for running := n.Tasks; running > 0; {
		m, err := n.conn.Receive()
		if err != nil {
			r.loseNode(n, err)
			return
		}
		switch {
		case m.InputTaken:
			n.inputTaken <- struct{}{}
			continue
		case m.Channel != nil:
			r.answerMPI(m.Rank, m.Channel)
			continue
		case m.Notice != "":
			r.inform("%s", m.Notice)
			continue
		case m.JobEnd != nil:
			r.noteJobEnd(*m.JobEnd)
			continue
		}
		hasEnded := m.Exit != nil
		r.write(copyStream{rank: m.Rank}, m.Stdout, hasEnded)
		r.write(copyStream{rank: m.Rank, isError: true}, m.Stderr, hasEnded)
		if !hasEnded {
			continue
		}
		running--
		if m.Rank == 0 {
			r.takeTerminalBack()
		}
		r.endCopy(m.Rank, *m.Exit)
		if m.Exit.ExitCode != 0 {
			how := describeFailure(*m.Exit)
			failedRanks[how] = append(failedRanks[how], m.Rank)
		}
	}
	for _, how := range slices.Sorted(maps.Keys(failedRanks)) {
		r.complain("%s: %s: %s", n.name, nameTasks(failedRanks[how]), how)
	}
}

func (r *stepRun) loseNode(n *stepNode, err error) {
	r.complain("%s: the step has ended early: %v", n.name, r.explainLoss(err))
	r.addOutcome(model.Outcome{ExitCode: 1})
	if slices.Contains([]string{"off", "no", "0"}, strings.ToLower(r.noKill)) {
		r.stop()
	}
}

func (r *stepRun) endCopy(rank int, outcome model.Outcome) {
	r.addOutcome(outcome)
	wasNeeded := r.leaveMPI(rank)
	// The ranks of an MPI program would wait for ever for one that has crashed.
	killsOthers := r.killOnBadExit != "0" && (r.killOnBadExit != "" || wasNeeded)
	if outcome.ExitCode != 0 && killsOthers || outcome.Cause == model.CauseOutOfMemory {
		go r.stop()
	}
}

func nameTasks(ranks []int) string {
	slices.Sort(ranks)
	if len(ranks) == 1 {
		return "task " + indexes.Fold(ranks)
	}
	return "tasks " + indexes.Fold(ranks)
}

func describeFailure(outcome model.Outcome) string {
	switch {
	case outcome.Cause == model.CauseOutOfMemory:
		return "Out Of Memory"
	case outcome.Signal == "":
		return fmt.Sprint("Exited with exit code ", outcome.ExitCode)
	}
	// The name counts, since srun's system may number signals otherwise than the node's.
	return capitalize(cmp.Or(unix.SignalNum(outcome.Signal), syscall.Signal(outcome.ExitCode-128)).String())
}

// capitalize words one of the system's messages as the C library does.
func capitalize(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

// addOutcome adds a copy's outcome to the step's, which has the highest exit code.
func (r *stepRun) addOutcome(o model.Outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ended++
	if r.ended == 1 {
		close(r.firstExit)
	}
	total := &r.outcome
	total.Usage.CPUTime += o.Usage.CPUTime
	total.Usage.PeakMemoryBytes = max(total.Usage.PeakMemoryBytes, o.Usage.PeakMemoryBytes)
	if o.Cause == model.CauseOutOfMemory {
		total.Cause = o.Cause
	}
	if o.ExitCode > total.ExitCode {
		total.ExitCode = o.ExitCode
		total.Signal = o.Signal
	}
}

// result is the step's outcome, once all copies have ended.
func (r *stepRun) result() model.Outcome {
	r.mu.Lock()
	defer r.mu.Unlock()
	outcome := r.outcome
	if r.abortCode != 0 {
		outcome.ExitCode = r.abortCode
		outcome.Signal = ""
	}
	return outcome
}

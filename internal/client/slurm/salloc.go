package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/client/terminal"
	"github.com/candor-batch/candor/internal/model"
)

// sallocRun is one run of salloc.
type sallocRun struct {
	*submission
	request      allocationRequest
	killCommand  string
	killSignal   syscall.Signal // what the command gets if the allocation is revoked; 0 for nothing
	bell, noBell bool
}

func salloc(s *session, args []string) error {
	if len(args) > 0 && args[0] == keeperWord {
		return keep(s, args[1:])
	}
	r := &sallocRun{submission: &submission{session: s}}
	if err := r.readOptions(args); err != nil {
		return err
	}
	if r.request.outlives {
		r.Name = cmp.Or(r.Name, "no-shell")
		a, err := r.awaitAllocation()
		if err == nil {
			a.detach()
		}
		return err
	}
	// A command that cannot run is found out now, and not after hours in the queue.
	command, err := r.findCommand()
	if err != nil {
		return err
	}
	r.Name = cmp.Or(r.Name, "interactive")
	a, err := r.awaitAllocation()
	if err != nil {
		return err
	}
	return r.runWithin(a, command)
}

// bellDelay is how long a wait must have been for the bell to ring by itself.
const bellDelay = 10 * time.Second

func (r *sallocRun) awaitAllocation() (*allocation, error) {
	a, err := r.allocate(r.request, settingsOf(r.given))
	if err != nil {
		return nil, err
	}
	a.tell("Granted job allocation %d", a.number)
	if terminal.Is(r.Err) && !r.noBell && (r.bell || time.Since(r.now) > bellDelay) {
		fmt.Fprint(r.Err, "\a")
	}
	return a, nil
}

// usualKill stands for the signal that suits the command, when --kill-command names none.
const usualKill = "usual"

func (r *sallocRun) options() *options {
	o := r.allocationOptions("test-only")
	o.Lookup("quiet").Usage = "say nothing but errors"
	o.Lookup("chdir").Usage = "the folder in which the command runs"
	o.Lookup("signal").Usage = "a signal to the steps before the time limit, as NAME[@SECONDS]"
	optional(o.VarPF((*decimal)(&r.request.immediate), "immediate", "I", "give up unless the nodes are free within so many seconds"), "1")
	o.BoolVar(&r.request.outlives, "no-shell", false, "run no command, and leave the allocation until scancel or its time limit")
	o.StringVarP(&r.killCommand, "kill-command", "K", "", "the signal that the command gets if the allocation is revoked: HUP at a terminal, or else TERM")
	optional(o.Lookup("kill-command"), usualKill)
	o.BoolVar(&r.bell, "bell", false, "ring the terminal's bell once the nodes are ready, however short the wait")
	o.BoolVar(&r.noBell, "no-bell", false, "never ring it")
	o.refuse("a job has no display; use candor port-forward", "x11[=]")
	return o
}

// sallocVariables stand for options.
const sallocVariables = `SALLOC_ACCOUNT=account SALLOC_ACCTG_FREQ=acctg-freq SALLOC_BELL=bell SALLOC_BURST_BUFFER=bb
	SALLOC_CLUSTER_CONSTRAINT=cluster-constraint SLURM_CLUSTERS=clusters SALLOC_CLUSTERS=clusters SALLOC_CONSTRAINT=constraint SALLOC_CONTAINER=container
	SALLOC_CORE_SPEC=core-spec SALLOC_CPU_FREQ_REQ=cpu-freq SALLOC_CPUS_PER_GPU=cpus-per-gpu SALLOC_DEBUG=verbose SALLOC_DELAY_BOOT=delay-boot
	SALLOC_EXCLUSIVE=exclusive SALLOC_GPU_BIND=gpu-bind SALLOC_GPU_FREQ=gpu-freq SALLOC_GPUS=gpus SALLOC_GPUS_PER_NODE=gpus-per-node
	SALLOC_GPUS_PER_SOCKET=gpus-per-socket SALLOC_GPUS_PER_TASK=gpus-per-task SALLOC_GRES=gres SALLOC_GRES_FLAGS=gres-flags SALLOC_HINT=hint
	SALLOC_IMMEDIATE=immediate SALLOC_KILL_CMD=kill-command SALLOC_MEM_BIND=mem-bind SALLOC_MEM_PER_CPU=mem-per-cpu SALLOC_MEM_PER_GPU=mem-per-gpu
	SALLOC_MEM_PER_NODE=mem SALLOC_NETWORK=network SALLOC_NO_BELL=no-bell SALLOC_NO_KILL=no-kill SALLOC_OVERCOMMIT=overcommit SALLOC_PARTITION=partition
	SALLOC_POWER=power SALLOC_PROFILE=profile SALLOC_QOS=qos SALLOC_REQ_SWITCH=switches SALLOC_RESERVATION=reservation SALLOC_SIGNAL=signal
	SALLOC_SPREAD_JOB=spread-job SALLOC_THREAD_SPEC=thread-spec SALLOC_THREADS_PER_CORE=threads-per-core SALLOC_TIMELIMIT=time
	SALLOC_USE_MIN_NODES=use-min-nodes SALLOC_WAIT_ALL_NODES=wait-all-nodes SALLOC_WAIT4SWITCH=switches SALLOC_WCKEY=wckey`

// readOptions reads the environment, and then the command line, which overrides it.
func (r *sallocRun) readOptions(args []string) error {
	commandLine := (&sallocRun{submission: &submission{session: r.session}}).options()
	clear(commandLine.inert) // The second reading gives the warnings and refusals.
	clear(commandLine.refused)
	if err := commandLine.parse(args); err != nil {
		return err
	}
	o := r.options()
	if err := o.fromEnvironment(sallocVariables); err != nil {
		return err
	}
	o.yieldTo(commandLine)
	if err := o.parse(args); err != nil {
		return err
	}
	if err := r.checkOptions(); err != nil {
		r.complain("%v", err)
		return exit(exitMisuse)
	}
	return nil
}

func (r *sallocRun) checkOptions() error {
	flags, _, hasFlags := strings.Cut(r.signal, ":")
	switch {
	case r.given.Arg(0) == ":":
		return errHeterogeneous
	case r.request.immediate < 0 || r.request.immediate > maxStepNumber:
		return invalid("immediate")
	case hasFlags && strings.ContainsAny(flags, "Bb"): // There is no script to get it.
		return invalid("signal")
	case r.request.outlives && r.given.NArg() > 0:
		return errors.New("--no-shell runs no command; leave out one of the two")
	}
	switch {
	case r.killCommand == "":
	case r.killCommand != usualKill:
		name, err := model.ParseSignal(r.killCommand)
		r.killSignal = unix.SignalNum("SIG" + string(name))
		if err != nil || r.killSignal == 0 {
			return invalid("kill-command")
		}
	case terminal.Is(r.In):
		r.killSignal = syscall.SIGHUP
	default:
		r.killSignal = syscall.SIGTERM
	}
	return nil
}

// commandLine is the user's shell, unless a command is given.
func (r *sallocRun) commandLine() []string {
	if r.given.NArg() > 0 {
		return r.given.Args()
	}
	return []string{cmp.Or(os.Getenv("SHELL"), plainShell)}
}

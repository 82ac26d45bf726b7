package slurm

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"

	"github.com/candor-batch/candor/internal/shared/textfile"
	"github.com/candor-batch/candor/internal/spec/hostlist"
)

// runInNewJob makes a job that fits the step, and releases it with the step's exit code.
func (r *stepRun) runInNewJob(input io.Reader) error {
	if err := r.checkBeforeWaiting(); err != nil {
		return err
	}
	asked := r.stepOptions
	if err := r.askForListedHosts(); err != nil {
		return err
	}
	held, err := r.allocate(allocationAsk{given: r.flags, command: r.command, immediate: r.immediate, quiet: r.quiet})
	r.stepOptions = asked
	if err != nil {
		return err
	}
	_ = os.Setenv("SLURM_JOB_ID", held.variables["SLURM_JOB_ID"]) // Messages name the job before its node has described it.
	r.leaveToJob(held.variables["SLURM_JOB_NUM_NODES"])
	err = r.asExit(r.runThroughServer(held.name, 0, input))
	code, _ := errors.AsType[exit](err)
	signal := ""
	if outcome := r.result(); outcome.ExitCode == int(code) {
		signal = outcome.Signal
	}
	held.release(farewellAfter(int(code), signal))
	return err
}

// checkBeforeWaiting finds the mistakes that do not depend on the job, as that may take hours to start.
func (r *stepRun) checkBeforeWaiting() error {
	r.ask.Tasks = max(r.tasks, r.tasksPerNode)
	if _, err := r.starterArgs(); err != nil {
		return err
	}
	for _, check := range []func() error{r.readDistribution, r.readBinding, r.checkMPI} {
		if err := check(); err != nil {
			return err
		}
	}
	if r.multiProg {
		_, err := textfile.Read(r.command[0])
		return err
	}
	return nil
}

// askForListedHosts sizes the job for an arbitrary distribution. A job's nodes have equal shares, so each gets what the busiest needs.
func (r *stepRun) askForListedHosts() error {
	hosts, err := r.listedNodes()
	if err != nil || r.order.method != "arbitrary" || len(hosts) == 0 {
		return err
	}
	hosts = hosts[:min(cmp.Or(r.tasks, len(hosts)), len(hosts))]
	copies := map[string]int{}
	for _, host := range hosts {
		copies[host]++
	}
	most := slices.Max(slices.Collect(maps.Values(copies)))
	return errors.Join(
		r.flags.Set("nodefile", ""),
		r.flags.Set("nodelist", hostlist.Fold(slices.Sorted(maps.Keys(copies)))),
		r.flags.Set("nodes", strconv.Itoa(len(copies))),
		r.flags.Set("ntasks", strconv.Itoa(most*len(copies))),
	)
}

// leaveToJob drops the options that the job has applied. The step runs on all of the job's nodes, within the job's limits.
func (r *stepRun) leaveToJob(nodeCount string) {
	r.nodeRange = nodeCount
	if r.order.method != "arbitrary" {
		r.nodeList = ""
		r.nodeFile = ""
	}
	r.exclude = ""
	r.constraint = ""
	r.exclusive = false
	r.memory = ""
	r.memoryPerCPU = ""
	r.memoryPerGPU = ""
	r.limit = 0
	r.immediate = 0
}

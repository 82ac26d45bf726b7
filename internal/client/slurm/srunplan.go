package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/candor-batch/candor/internal/shared/step"
)

// plan works out from the options what the step asks of its job, and what its copies run.
func (r *stepRun) plan() error {
	r.ask = step.Ask{
		Name:        cmp.Or(r.stepName, filepath.Base(r.command[0])),
		CPUsPerTask: max(1, r.cpusPerTask),
		Overlap:     r.overlap || r.isLauncher,
		Overcommit:  r.overcommit,
	}
	// Each stage may use what those before it have found.
	stages := []func() error{
		r.readDistribution,
		r.chooseNodes,
		r.askForDevices,
		r.askForMemory,
		r.countTasks,
		r.checkFit,
		r.readBinding,
		r.readCommands,
		r.checkMPI,
		r.checkStreams,
	}
	for _, stage := range stages {
		if err := stage(); err != nil {
			return err
		}
	}
	return nil
}

func (r *stepRun) askForMemory() (err error) {
	r.ask.MemoryPerNode, err = parseMemory("mem", r.memory)
	if err != nil {
		return err
	}
	r.ask.MemoryPerCPU, err = parseMemory("mem-per-cpu", r.memoryPerCPU)
	if err != nil {
		return err
	}
	perGPU, err := parseMemory("mem-per-gpu", r.memoryPerGPU)
	if err != nil {
		return err
	}
	if r.givesOrRivals("mem") {
		r.forAccelerators(func(d *step.DeviceAsk) { d.MemoryMiB = perGPU })
		return nil
	}
	// The variables mostly repeat what the job has. A step that names no amount of its own shares that with the others.
	if r.ask.MemoryPerNode >= r.job[0].MemoryMiB {
		r.ask.MemoryPerNode = 0
	}
	if r.ask.MemoryPerCPU >= r.job[0].MemoryMiB/r.job[0].CPUs {
		r.ask.MemoryPerCPU = 0
	}
	return nil
}

// countTasks settles the number of copies, once the nodes and the devices are chosen.
func (r *stepRun) countTasks() error {
	ask := &r.ask
	nodeCount := cmp.Or(ask.MinNodes, len(ask.Required), len(ask.Nodes))
	// The job's --ntasks is a default only for a step that may use all of its nodes.
	jobTasks := 0
	if min(cmp.Or(ask.MaxNodes, nodeCount), len(ask.Nodes)) == len(r.nodes) {
		jobTasks = cmp.Or(numberIn("SLURM_NTASKS"), numberIn("SLURM_NPROCS"))
	}
	byNodes := r.tasksPerNode * nodeCount
	byGPUs := r.tasksPerGPU * r.acceleratorCount(nodeCount)
	switch {
	case r.tasks > 0:
		ask.Tasks = r.tasks
	case r.order.hosts != nil:
		ask.Tasks = len(r.order.hosts)
	case r.given["ntasks-per-node"]:
		ask.Tasks = byNodes
	case r.given["ntasks-per-gpu"]:
		ask.Tasks = cmp.Or(byGPUs, nodeCount)
	case r.given["gpus-per-task"] && r.given["gpus"]:
		ask.Tasks = max(1, r.tasksForGPUs())
	default:
		ask.Tasks = cmp.Or(jobTasks, byNodes, byGPUs, nodeCount)
	}
	ask.TasksPerNode = r.tasksPerNode
	if ask.MinNodes > ask.Tasks {
		r.inform("Warning: can't run %d processes on %d nodes, setting nnodes to %[1]d", ask.Tasks, ask.MinNodes)
		ask.MinNodes = ask.Tasks
	}
	ask.Required = ask.Required[:min(len(ask.Required), ask.Tasks)]
	return r.layOutHosts()
}

// checkFit refuses a step that could never run. First it gives up what was only assumed, if that is in the way.
func (r *stepRun) checkFit() error {
	concessions := []func(*step.Ask){
		func(*step.Ask) {},
		func(ask *step.Ask) {
			if !r.given["ntasks-per-node"] {
				ask.TasksPerNode = 0
			}
		},
		func(ask *step.Ask) { ask.Nodes = r.allowedNodes }, // --nodelist may need company.
		func(ask *step.Ask) {
			if !r.given["cpus-per-task"] && os.Getenv("SRUN_CPUS_PER_TASK") == "" {
				ask.CPUsPerTask = 1
			}
		},
	}
	for _, concede := range concessions {
		concede(&r.ask)
		if r.ask.Fits(r.job) {
			return nil
		}
	}
	return cannotCreateStep(r.explainMisfit())
}

func (r *stepRun) explainMisfit() error {
	ask := r.ask
	ask.MemoryPerNode = 0
	ask.MemoryPerCPU = 0
	ask.Devices = slices.Clone(ask.Devices)
	for i := range ask.Devices {
		ask.Devices[i].MemoryMiB = 0
	}
	if ask.Fits(r.job) {
		return errors.New("Memory required by task is not available")
	}
	for i := range ask.Devices {
		ask.Devices[i].CPUs = 0
	}
	fitsWithoutTheirCPUs := ask.Fits(r.job)
	ask.Devices = nil
	if ask.Fits(r.job) && !fitsWithoutTheirCPUs {
		return errGres
	}
	return errTooManyProcessors
}

// stepID is how Slurm's messages name the step.
func (r *stepRun) stepID() string { return fmt.Sprint(os.Getenv("SLURM_JOB_ID"), ".", r.id) }

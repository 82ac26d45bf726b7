package runner

import (
	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/agent/outputs"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// FilesPerScript is how many file descriptors a running script costs: two pipes and a handle of its process.
const FilesPerScript = 3

// maxLaunches bounds the scripts that are being started at once, since each holds further descriptors meanwhile.
const maxLaunches = 16

// FileCount estimates how many file descriptors the attempt holds at most while it runs.
func (a *Attempt) FileCount() int { return a.fileCount }

func countFiles(task *agentproto.Assignment, spec *batchpb.TaskSpec) int {
	const (
		perContainer = 5 // its output, the wait for its exit, its cgroup, and calls to the engine
		perVolume    = 3 // for one from the server: two pipes and a handle of its helper
		perPathLog   = 3
		perSSH       = 8
		perStepper   = 8 // the listener, and one step with one copy
	)
	foreground := FilesPerScript
	count := perVolume * len(spec.GetVolumes())
	for _, r := range spec.GetRunnables() {
		own := FilesPerScript
		if r.GetContainer() != nil {
			own = perContainer
		}
		if r.GetBackground() {
			count += own
		} else {
			foreground = max(foreground, own)
		}
	}
	launch := &task.Launch
	for _, file := range []*model.Path{launch.Input, launch.Output, launch.Errors} {
		if file != nil {
			count++
		}
	}
	if task.LogsPath != "" {
		count += perPathLog
	}
	if task.SSHSeed != nil {
		count += perSSH
	}
	if launch.Steps != nil {
		count += perStepper
	}
	if len(task.Outputs) > 0 { // They are stored when no runnable is left: each with a file and a connection.
		foreground = max(foreground, 2*outputs.Parallelism)
	}
	return count + foreground
}

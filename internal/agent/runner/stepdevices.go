package runner

import (
	"github.com/candor-batch/candor/internal/agent/cgroup"
	"github.com/candor-batch/candor/internal/agent/devices"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/step"
)

// numberDevices returns the devices of a task that has steps, and those of the node beside which they are numbered.
func (a *Attempt) numberDevices() (own []devices.Numbered, onNode []model.DeviceReport) {
	if a.node.Pod == nil {
		onNode = a.node.Devices()
	}
	if len(a.task.Devices) == 0 {
		return nil, onNode
	}
	var denied []cgroup.Device
	if a.node.canDenyDevices() == nil {
		denied, _ = devices.Denied(a.task.Devices, onNode)
	}
	return devices.Number(a.task.Devices, onNode, denied, a.hasOnlyOwnNPUs()), onNode
}

// stepDevices are all of the task's devices, as its steps ask for them.
func (a *Attempt) stepDevices() step.Devices {
	all := step.Devices{}
	for _, d := range a.task.Devices {
		all[d.Resource] = append(all[d.Resource], len(all[d.Resource]))
	}
	return all
}

// numberedDeviceEnv returns the variables that show a script or a copy some of the task's devices.
// If listName is set, a variable of that name lists their numbers on the node.
func (a *Attempt) numberedDeviceEnv(wanted step.Devices, listName string) []string {
	own, onNode := a.numberDevices()
	var shown []devices.Numbered
	seen := map[string]int{}
	for _, d := range own {
		if wanted.Has(d.Resource, seen[d.Resource]) {
			shown = append(shown, d)
		}
		seen[d.Resource]++
	}
	env := devices.NumberedEnv(shown, own, onNode)
	if numbers := devices.NumbersOnNode(shown); numbers != "" && listName != "" {
		env = append(env, listName+"="+numbers)
	}
	return env
}

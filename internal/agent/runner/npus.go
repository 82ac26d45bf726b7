package runner

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/devices"
	"github.com/candor-batch/candor/internal/agent/volumes"
)

// hasOnlyOwnNPUs reports whether the task has NPUs, and its scripts are kept from the node's others.
func (a *Attempt) hasOnlyOwnNPUs() bool {
	if _, usesNPUs := devices.OtherNPUFiles(a.task.Devices); !usesNPUs || a.node.Pod != nil {
		return false
	}
	return a.needsSandbox() || a.node.canDenyDevices() == nil
}

// hideOtherNPUs makes the task's scripts look like a container to Ascend's driver. Outside the node's mount
// namespace, the runtime opens every /dev/davinciN that exists, and gives up if one is refused.
// The driver then keeps those chips for the namespace, so no two tasks may share one.
func (a *Attempt) hideOtherNPUs() error {
	if !a.hasOnlyOwnNPUs() || !slices.ContainsFunc(a.spec.GetRunnables(), isScript) {
		return nil
	}
	// In the node's own namespace, the driver counts the chips that the rules for devices allow.
	if a.sandbox == nil && volumes.ProbeMounts() != nil {
		return nil
	}
	others, _ := devices.OtherNPUFiles(a.task.Devices)
	if err := a.view.HideDevices(others); err != nil {
		return nodeFault{fmt.Errorf("hide other tasks' NPUs: %w", err)}
	}
	a.hasOwnThread = true
	a.enter = a.view.Do
	if err := a.enter(dropOneCapability); err != nil {
		return nodeFault{fmt.Errorf("keep the task to its own NPUs: %w", err)}
	}
	return nil
}

// dropOneCapability takes a capability that jobs do not need from the programs that the calling thread
// starts. Ascend's driver gives all chips to a process that has every capability, so its chip 0 would be another task's.
func dropOneCapability() error {
	err := unix.Prctl(unix.PR_CAPBSET_DROP, unix.CAP_AUDIT_READ, 0, 0, 0)
	if errors.Is(err, unix.EPERM) { // The agent lacks CAP_SETPCAP, and that will do.
		return nil
	}
	return err
}

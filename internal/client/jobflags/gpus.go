package jobflags

import (
	"errors"
	"fmt"
	"slices"

	"github.com/candor-batch/candor/internal/spec/gpus"
	"github.com/candor-batch/candor/internal/spec/machinetype"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

const (
	policyPath     = "allocationPolicy.instances[0].policy"
	selectionsPath = "allocationPolicy.instanceFlexibilityPolicy.instanceSelections"
)

// checkGPUsReplaceable returns an error unless the removal of candor.devices would take away all of the job's GPUs and nothing else.
func (j *Job) checkGPUsReplaceable() error {
	if j.document.Find(policyPath+".accelerators") != nil || slices.ContainsFunc(j.machineTypes(), hasGPUs) {
		return errors.New("the file's allocationPolicy has accelerators or a machineType with GPUs; change them there")
	}
	for _, device := range members(j.document.Find(devicesPath)) {
		if !gpus.IsGPU(device.Key) {
			return fmt.Errorf("the job would lose its %s, which is no GPU; change candor.devices in the file", syntax.Quote(device.Key))
		}
	}
	return nil
}

// machineTypes returns the values that name the job's machine types.
func (j *Job) machineTypes() []syntax.Node {
	types := items(j.document.Find(policyPath + ".machineType"))
	for _, selection := range members(j.document.Find(selectionsPath)) {
		inner := syntax.Document{Root: &selection}
		types = append(types, items(inner.Find("machineTypes"))...)
	}
	return types
}

func hasGPUs(machineType syntax.Node) bool {
	known, _ := machinetype.Lookup(machineType.Word())
	return known.GPUs > 0
}

// members returns those of an object. Anything else has none, and the server will say what is wrong with it.
func members(object *syntax.Node) []syntax.Node {
	if object == nil || object.Kind != syntax.Object {
		return nil
	}
	return object.Children
}

// items returns those of a list. One value may stand for a list.
func items(list *syntax.Node) []syntax.Node {
	switch {
	case list == nil:
		return nil
	case list.Kind == syntax.List:
		return list.Children
	}
	return []syntax.Node{*list}
}

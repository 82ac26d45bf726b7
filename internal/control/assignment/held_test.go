package assignment_test

import (
	"testing"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"google.golang.org/protobuf/proto"
)

func TestATaskThatHoldsAWholeNodeIsToldOfAllItsCPUs(t *testing.T) {
	w := newWorld(t, "taskGroups: [{taskSpec: {"+script+", computeResource: {cpuMilli: 1000, memoryMib: 64}}}]\ncandor: {slurm: {name: x}}")
	placement := placementOf(0, 0)
	placement.Holds.CPUMilli = 8000
	built := w.build(placement)
	var spec batchpb.TaskSpec
	check(t, proto.Unmarshal(built.Spec, &spec))
	equal(t, "the amounts", []int64{spec.GetComputeResource().GetCpuMilli(), spec.GetComputeResource().GetMemoryMib()}, []int64{8000, 64})
	equal(t, "the CPUs for steps", built.Launch.Steps.CPUsPerNode, 8)
}

package devices

import (
	"slices"
	"testing"

	"github.com/candor-batch/candor/internal/agent/cgroup"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// expectNumbers compares each device's number on the node and, after a colon, the one that selects it.
func expectNumbers(t *testing.T, own []agentproto.Device, onNode []model.DeviceReport, isConfined bool, want string) {
	t.Helper()
	var denied []cgroup.Device
	if isConfined {
		denied, _ = Denied(own, onNode)
	}
	var words []string
	for _, n := range Number(own, onNode, denied, isConfined) {
		words = append(words, n.OnNode+":"+n.Visible)
	}
	expectWords(t, words, want)
}

func TestGPUsAreNumberedAsCUDACountsThem(t *testing.T) {
	const thirdUUID, fourthUUID = "GPU-cccccccc-9", "GPU-dddddddd-0"
	withLinkedDevices(t, "nvidia0", "nvidia1", "nvidia2", "nvidia3")
	withDriverFiles(t, map[string]string{ // Minor numbers need not follow the addresses.
		"gpus/0000:07:00.0/information": gpuInformation(firstUUID, 3),
		"gpus/0000:0f:00.0/information": gpuInformation(secondUUID, 0),
		"gpus/0000:47:00.0/information": gpuInformation(thirdUUID, 2),
		"gpus/0000:4e:00.0/information": gpuInformation(fourthUUID, 1),
	})
	node := reports(own("nvidia-l4", fourthUUID, thirdUUID, secondUUID, firstUUID))
	task := own("nvidia-l4", fourthUUID, secondUUID)
	expectNumbers(t, task, node, false, "1:1 3:3")
	expectNumbers(t, task, node, true, "1:0 3:1")

	// CUDA also counts the GPUs that the node does not offer.
	expectNumbers(t, task, reports(task), false, "1:1 3:3")
	expectNumbers(t, task, reports(task), true, "1:0 3:1")

	byIndex := own("nvidia-l4", "gpu2")
	expectNumbers(t, byIndex, reports(byIndex), false, "2:2")
	expectNumbers(t, byIndex, reports(byIndex), true, "2:0")

	withLoss := slices.Clone(node)
	withLoss[1].Code = "GPU_LOST"
	expectNumbers(t, task, withLoss, false, "1:1 3:"+fourthUUID)
	expectNumbers(t, task, withLoss, true, "1:0 3:1")

	instance := own("nvidia-l4", "MIG-dddddddd-4")
	expectNumbers(t, instance, reports(instance), true, "MIG-dddddddd-4:MIG-dddddddd-4")
}

func TestAGPUThatTheAgentCannotOpenMakesNumbersUncertain(t *testing.T) {
	withLinkedDevices(t, "nvidia1")
	withDriverFiles(t, map[string]string{
		"gpus/0000:07:00.0/information": gpuInformation(firstUUID, 0),
		"gpus/0000:0f:00.0/information": gpuInformation(secondUUID, 1),
	})
	task := own("nvidia-l4", secondUUID)
	expectNumbers(t, task, reports(task), false, "1:"+secondUUID)
	expectNumbers(t, task, reports(task), true, "1:0")
}

func TestDevicesAreNumberedWithoutTheDriversList(t *testing.T) {
	withLinkedDevices(t)
	expectNumbers(t, own("nvidia-l4", secondUUID), reports(own("nvidia-l4", firstUUID, secondUUID)), true, "1:1")
	expectNumbers(t, own("nvidia-l4", "g10", "g2"), reports(own("nvidia-l4", "g10", "g2", "g5")), true, "2:2 10:10")
	expectNumbers(t, own("nvidia-l4", "nvidia-l4-1"), nil, false, "1:1")
	expectNumbers(t, own("fpga", "f1"), reports(own("fpga", "f1")), false, ":")

	withLinkedDevices(t, "nvidia0", "nvidia1", "davinci2", "davinci4", "davinci10")
	expectNumbers(t, own("nvidia-l4", "g1"), reports(own("nvidia-l4", "g0", "g1")), true, "1:0")
	npus := own("huawei.com/Ascend910", "Ascend910-10", "Ascend910-4")
	expectNumbers(t, npus, reports(npus), false, "4:1 10:2")
	expectNumbers(t, npus, reports(npus), true, "4:0 10:1")
}

func TestACopySeesOnlyItsPartOfTheTasksDevices(t *testing.T) {
	withLinkedDevices(t)
	gpus := own("nvidia-l4", "g2", "g3")
	all := Number(gpus, nil, nil, false)
	expectWords(t, NumberedEnv(all[1:], all, nil), "CANDOR_DEVICES=g3 CUDA_VISIBLE_DEVICES=3 CUDA_DEVICE_ORDER=PCI_BUS_ID")
	expectWords(t, NumberedEnv(nil, all, nil), "CUDA_VISIBLE_DEVICES= CANDOR_DEVICES=")
	expectWords(t, NumberedEnv(nil, nil, reports(gpus)), "CUDA_VISIBLE_DEVICES=")
	expectWords(t, NumberedEnv(nil, nil, nil), "")
}

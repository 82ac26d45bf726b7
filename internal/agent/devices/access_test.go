package devices

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

func withDeviceFiles(t *testing.T, names ...string) {
	devDir = t.TempDir()
	t.Cleanup(func() { devDir = "/dev" })
	for _, name := range names {
		write(t, filepath.Join(devDir, name), "")
	}
}

func own(resource string, ids ...string) (devices []agentproto.Device) {
	for _, id := range ids {
		devices = append(devices, agentproto.Device{ID: id, Resource: resource})
	}
	return devices
}

func expectWords(t *testing.T, words []string, want string) {
	t.Helper()
	if got := strings.ReplaceAll(strings.Join(words, " "), devDir, "/dev"); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAScriptSeesOnlyItsOwnDevices(t *testing.T) {
	withDeviceFiles(t)
	node := []model.DeviceReport{{Resource: "nvidia-l4"}, {Resource: "huawei.com/Ascend910"}}
	expectWords(t, Env(nil, nil, false), "")
	expectWords(t, Env(nil, node, false), "CUDA_VISIBLE_DEVICES= ASCEND_RT_VISIBLE_DEVICES=")
	expectWords(t, Env(own("fpga", "f0", "f1"), nil, false), "CANDOR_DEVICES=f0,f1")
	expectWords(t, Env(own("nvidia-l4", "GPU-aaaaaaaa-1", "gpu3"), node, false),
		"CANDOR_DEVICES=GPU-aaaaaaaa-1,gpu3 CUDA_VISIBLE_DEVICES=GPU-aaaaaaaa-1,3 CUDA_DEVICE_ORDER=PCI_BUS_ID ASCEND_RT_VISIBLE_DEVICES=")

	npus := own("huawei.com/Ascend910", "Ascend910-10", "Ascend910-4")
	expectWords(t, Env(npus, nil, false), "CANDOR_DEVICES=Ascend910-10,Ascend910-4 ASCEND_RT_VISIBLE_DEVICES=4,10")
	withDeviceFiles(t, "davinci2", "davinci4", "davinci10", "davinci_manager")
	expectWords(t, Env(npus, nil, false), "CANDOR_DEVICES=Ascend910-10,Ascend910-4 ASCEND_RT_VISIBLE_DEVICES=1,2")
	expectWords(t, Env(npus, nil, true), "CANDOR_DEVICES=Ascend910-10,Ascend910-4 ASCEND_RT_VISIBLE_DEVICES=0,1")
	others, _ := OtherNPUFiles(npus)
	expectWords(t, others, "/dev/davinci2")
}

func TestAContainerGetsItsOwnDevices(t *testing.T) {
	withDeviceFiles(t)
	gpu := own("nvidia-l4", "GPU-aaaaaaaa-1")
	npu := own("huawei.com/Ascend910", "Ascend910-4")
	expectWords(t, ForContainer(nil, false).Env, "NVIDIA_VISIBLE_DEVICES=void")
	expectWords(t, ForContainer(gpu, false).GPUs, "")
	expectWords(t, ForContainer(npu, false).Env, "CANDOR_DEVICES=Ascend910-4 ASCEND_RT_VISIBLE_DEVICES=4 NVIDIA_VISIBLE_DEVICES=void")

	withDeviceFiles(t, "nvidiactl", "davinci3", "davinci4", "davinci_manager", "fpga0")
	expectWords(t, ForContainer(gpu, false).GPUs, "GPU-aaaaaaaa-1")
	expectWords(t, ForContainer(gpu, false).Env[1:2], "CUDA_VISIBLE_DEVICES=0")
	expectWords(t, ForContainer(gpu, true).Env[1:2], "CUDA_VISIBLE_DEVICES=GPU-aaaaaaaa-1")
	expectWords(t, ForContainer(npu, false).Files, "/dev/davinci4 /dev/davinci_manager")
	expectWords(t, ForContainer(npu, false).Env[1:2], "ASCEND_RT_VISIBLE_DEVICES=0")
	expectWords(t, ForContainer(npu, true).Env[1:2], "ASCEND_RT_VISIBLE_DEVICES=1")
	expectWords(t, ForContainer(own("fpga", devDir+"/fpga0", devDir+"/.."), false).Files, "/dev/fpga0")
}

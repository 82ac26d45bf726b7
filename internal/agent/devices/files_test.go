package devices

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/agent/cgroup"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

const (
	firstUUID  = "GPU-aaaaaaaa-1"
	secondUUID = "GPU-bbbbbbbb-2"
)

// withLinkedDevices fills devDir with links to harmless devices, which needs no privilege.
// It returns the name that each of those devices has there.
func withLinkedDevices(t *testing.T, names ...string) map[cgroup.Device]string {
	withDeviceFiles(t)
	harmless := []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}
	nameOf := map[cgroup.Device]string{}
	for i, name := range names {
		path := filepath.Join(devDir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.Symlink(harmless[i], path); err != nil {
			t.Fatal(err)
		}
		nameOf[deviceAt(path)[0]] = filepath.Base(name)
	}
	withDriverFiles(t, nil)
	return nameOf
}

func withDriverFiles(t *testing.T, files map[string]string) {
	previous := nvidiaProcDir
	nvidiaProcDir = t.TempDir()
	t.Cleanup(func() { nvidiaProcDir = previous })
	for name, text := range files {
		path := filepath.Join(nvidiaProcDir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		write(t, path, text)
	}
}

func gpuInformation(uuid string, minor int) string {
	return fmt.Sprintf("Model: \t\t NVIDIA L4\nGPU UUID: \t %s\nBus Location: \t 0000:00:00.0\nDevice Minor: \t %d\n", uuid, minor)
}

func reports(devices ...[]agentproto.Device) (onNode []model.DeviceReport) {
	for _, d := range slices.Concat(devices...) {
		onNode = append(onNode, model.DeviceReport{ID: d.ID, Resource: d.Resource})
	}
	return onNode
}

// expectDenied compares the sorted names of the denied files, followed by "?ID" for each unknown device.
func expectDenied(t *testing.T, nameOf map[cgroup.Device]string, own []agentproto.Device, onNode []model.DeviceReport, want string) {
	t.Helper()
	denied, unknown := Denied(own, onNode)
	var words []string
	for _, device := range denied {
		name, exists := nameOf[device]
		if !exists {
			name = device.String()
		}
		words = append(words, name)
	}
	slices.Sort(words)
	for _, id := range unknown {
		words = append(words, "?"+id)
	}
	if got := strings.Join(words, " "); got != want {
		t.Errorf("a task with %v is denied %q, want %q", own, got, want)
	}
}

func TestAGPUsFileIsFoundByItsMinorNumber(t *testing.T) {
	nameOf := withLinkedDevices(t, "nvidia0", "nvidia1", "nvidiactl", "nvidia-caps/nvidia-cap12", "nvidia-caps/nvidia-cap13", "nvidia-caps/nvidia-cap21")
	withDriverFiles(t, map[string]string{
		"gpus/0000:07:00.0/information":        gpuInformation(firstUUID, 1),
		"gpus/0000:0f:00.0/information":        gpuInformation(secondUUID, 0),
		"gpus/0000:47:00.0/information":        gpuInformation("GPU-cccccccc-3", 7), // It has no file yet, and is not offered.
		"capabilities/gpu0/mig/gi1/access":     "DeviceFileMinor: 12\nDeviceFileMode: 292\n",
		"capabilities/gpu0/mig/gi1/ci0/access": "DeviceFileMinor: 13\nDeviceFileMode: 292\n",
		"capabilities/gpu0/mig/gi2/access":     "DeviceFileMinor: 21\nDeviceFileMode: 292\n",
	})
	const caps = "nvidia-cap12 nvidia-cap13 nvidia-cap21"
	for id, want := range map[string]string{
		firstUUID:                    "c 195:7 " + caps + " nvidia0",
		secondUUID:                   "c 195:7 nvidia1",
		"gpu0":                       "c 195:7 " + caps + " nvidia0",
		devDir + "/nvidia0":          "c 195:7 nvidia1",
		"MIG-" + secondUUID + "/1/0": "c 195:7 nvidia-cap21 nvidia1",
		"MIG-dddddddd-4":             "?MIG-dddddddd-4",
		"gpu9":                       "?gpu9",
	} {
		gpu := own("nvidia-l4", id)
		expectDenied(t, nameOf, gpu, reports(gpu), want)
		expectDenied(t, nameOf, nil, reports(gpu), "c 195:7 "+caps+" nvidia0 nvidia1")
	}

	byIndex := own("nvidia-l4", "gpu1")
	expectWords(t, Env(byIndex, reports(byIndex), false)[:2], "CANDOR_DEVICES=gpu1 CUDA_VISIBLE_DEVICES="+secondUUID)

	slice := "MIG-" + secondUUID + "/1/0"
	for id, want := range map[string]string{slice: slice, devDir + "/nvidia1": firstUUID, "gpu1": secondUUID} {
		gpu := own("nvidia-l4", id)
		expectWords(t, Env(gpu, reports(gpu), false)[1:2], "CUDA_VISIBLE_DEVICES="+want)
		expectWords(t, ForContainer(gpu, false).GPUs, want)
	}
}

func TestOnlyTheFilesOfOtherAcceleratorsAreDenied(t *testing.T) {
	nameOf := withLinkedDevices(t, "davinci2", "davinci4", "davinci_manager", "fpga0", "fpga1", "nvidia0")
	npus := own("huawei.com/Ascend910", "Ascend910-2", "Ascend910-4")
	fpgas := own("example.com/fpga", devDir+"/fpga0", devDir+"/fpga1", devDir+"/missing", "licence-3")
	onNode := reports(npus, fpgas)
	expectDenied(t, nameOf, nil, onNode, "davinci2 davinci4 fpga0 fpga1")
	expectDenied(t, nameOf, npus[1:], onNode, "davinci2 fpga0 fpga1")
	expectDenied(t, nameOf, fpgas[1:], onNode, "davinci2 davinci4 fpga0")
	expectDenied(t, nameOf, nil, nil, "")
	if HasFiles(reports(fpgas[2:])) || !HasFiles(onNode) {
		t.Error("HasFiles does not tell devices with files from those without")
	}
}

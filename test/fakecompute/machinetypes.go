package fakecompute

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

type machineType struct {
	name      string
	cpus      int64
	memoryMiB int64
	gpu       string // built in
	gpus      int64
}

func (m machineType) series() string {
	series, _, _ := strings.Cut(m.name, "-")
	return strings.Replace(series, "custom", "n1", 1)
}

// cpuMetrics has no entry for the series that need only GPU quota.
var cpuMetrics = map[string]string{
	"e2": "CPUS", "n1": "CPUS", "n2": "N2_CPUS", "n2d": "N2D_CPUS", "t2d": "T2D_CPUS", "t2a": "T2A_CPUS",
	"c2": "C2_CPUS", "c2d": "C2D_CPUS", "c3": "C3_CPUS",
	"c3d": "VM_FAMILY:C3D", "c4": "VM_FAMILY:C4", "n4": "VM_FAMILY:N4",
}

type gpuModel struct {
	product   string // as nvidia-smi names it
	memoryMiB int
	metrics   []string
	spot      string  // the metric of Spot VMs, where granted
	onN1      []int64 // the counts that an N1 machine can take
}

var gpuModels = map[string]gpuModel{
	"nvidia-tesla-t4":       {"Tesla T4", 15360, []string{"NVIDIA_T4_GPUS"}, "PREEMPTIBLE_NVIDIA_T4_GPUS", []int64{1, 2, 4}},
	"nvidia-tesla-p4":       {"Tesla P4", 7680, []string{"NVIDIA_P4_GPUS"}, "PREEMPTIBLE_NVIDIA_P4_GPUS", []int64{1, 2, 4}},
	"nvidia-tesla-p100":     {"Tesla P100-PCIE-16GB", 16384, []string{"NVIDIA_P100_GPUS"}, "PREEMPTIBLE_NVIDIA_P100_GPUS", []int64{1, 2, 4}},
	"nvidia-tesla-v100":     {"Tesla V100-SXM2-16GB", 16384, []string{"NVIDIA_V100_GPUS"}, "PREEMPTIBLE_NVIDIA_V100_GPUS", []int64{1, 2, 4, 8}},
	"nvidia-l4":             {"NVIDIA L4", 23034, []string{"NVIDIA_L4_GPUS", "GPU_FAMILY:NVIDIA_L4"}, "PREEMPTIBLE_NVIDIA_L4_GPUS", nil},
	"nvidia-tesla-a100":     {"NVIDIA A100-SXM4-40GB", 40960, []string{"NVIDIA_A100_GPUS"}, "PREEMPTIBLE_NVIDIA_A100_GPUS", nil},
	"nvidia-a100-80gb":      {"NVIDIA A100-SXM4-80GB", 81920, []string{"NVIDIA_A100_80GB_GPUS"}, "PREEMPTIBLE_NVIDIA_A100_80GB_GPUS", nil},
	"nvidia-h100-80gb":      {"NVIDIA H100 80GB HBM3", 81559, []string{"GPU_FAMILY:NVIDIA_H100"}, "PREEMPTIBLE_NVIDIA_H100_GPUS", nil},
	"nvidia-h100-mega-80gb": {"NVIDIA H100 80GB HBM3", 81559, []string{"GPU_FAMILY:NVIDIA_H100_MEGA"}, "", nil},
	"nvidia-h200-141gb":     {"NVIDIA H200", 143771, []string{"GPU_FAMILY:NVIDIA_H200"}, "", nil},
}

var machineTypes = func() map[string]machineType {
	types := map[string]machineType{}
	add := func(name string, cpus int64, gib float64, gpu string, gpus int64) {
		types[name] = machineType{name, cpus, int64(gib*1024 + 0.5), gpu, gpus}
	}
	series := func(name string, standard, highmem, highcpu float64, sizes ...int64) {
		for class, gib := range map[string]float64{"standard": standard, "highmem": highmem, "highcpu": highcpu} {
			for _, n := range sizes {
				if gib > 0 {
					add(fmt.Sprintf("%s-%s-%d", name, class, n), n, gib*float64(n), "", 0)
				}
			}
		}
	}
	series("e2", 4, 8, 1, 2, 4, 8, 16)
	series("e2", 4, 0, 1, 32)
	series("n1", 3.75, 0, 0, 1)
	series("n1", 3.75, 6.5, 0.9, 2, 4, 8, 16, 32, 64, 96)
	series("n2", 4, 8, 1, 2, 4, 8, 16, 32, 48, 64, 80, 96)
	series("n2", 4, 6.75, 0, 128)
	series("n2d", 4, 8, 1, 2, 4, 8, 16, 32, 48, 64, 80, 96)
	series("n2d", 4, 0, 1, 128, 224)
	series("n4", 4, 8, 2, 2, 4, 8, 16, 32, 48, 64, 80)
	series("t2d", 4, 0, 0, 1, 2, 4, 8, 16, 32, 48, 60)
	series("t2a", 4, 0, 0, 1, 2, 4, 8, 16, 32, 48)
	series("c2", 4, 0, 0, 4, 8, 16, 30, 60)
	series("c2d", 4, 8, 2, 2, 4, 8, 16, 32, 56, 112)
	series("c3", 4, 8, 2, 4, 8, 22, 44, 88, 176)
	series("c3d", 4, 8, 2, 4, 8, 16, 30, 60, 90, 180, 360)
	series("c4", 3.75, 7.75, 2, 4, 8, 16, 32, 48, 96, 192)
	add("e2-micro", 2, 1, "", 0)
	add("e2-small", 2, 2, "", 0)
	add("e2-medium", 2, 4, "", 0)
	for _, n := range []int64{1, 2, 4, 8} {
		add(fmt.Sprintf("a2-highgpu-%dg", n), 12*n, float64(85*n), "nvidia-tesla-a100", n)
		add(fmt.Sprintf("a2-ultragpu-%dg", n), 12*n, float64(170*n), "nvidia-a100-80gb", n)
		add(fmt.Sprintf("a3-highgpu-%dg", n), 26*n, float64(234*n), "nvidia-h100-80gb", n)
	}
	add("a2-megagpu-16g", 96, 1360, "nvidia-tesla-a100", 16)
	add("a3-edgegpu-8g", 208, 1872, "nvidia-h100-80gb", 8)
	add("a3-megagpu-8g", 208, 1872, "nvidia-h100-mega-80gb", 8)
	add("a3-ultragpu-8g", 224, 2952, "nvidia-h200-141gb", 8)
	for cpus, gpus := range map[int64]int64{4: 1, 8: 1, 12: 1, 16: 1, 32: 1, 24: 2, 48: 4, 96: 8} {
		add(fmt.Sprintf("g2-standard-%d", cpus), cpus, float64(4*cpus), "nvidia-l4", gpus)
	}
	return types
}()

var customType = regexp.MustCompile(`^(?:(n1|n2|n2d|n4|e2)-)?custom-([1-9][0-9]{0,2})-([1-9][0-9]{0,6})(-ext)?$`)

func findMachineType(name string) (machineType, bool) {
	match := customType.FindStringSubmatch(name)
	if match == nil {
		m, ok := machineTypes[name]
		return m, ok
	}
	cpus, _ := strconv.ParseInt(match[2], 10, 64)
	memory, _ := strconv.ParseInt(match[3], 10, 64)
	n1 := cmp.Or(match[1], "n1") == "n1"
	least, most := 0.5, 8.0
	if n1 {
		least, most = 0.9, 6.5
	}
	perCPU := float64(memory) / 1024 / float64(cpus)
	validCPUs := cpus%2 == 0 || (n1 && cpus == 1)
	extended := match[4] != ""
	validRatio := perCPU >= least && (perCPU <= most || extended)
	ok := validCPUs && validRatio && memory%256 == 0
	return machineType{name: name, cpus: cpus, memoryMiB: memory}, ok
}

// diskTypes are the persistent disks that the machine takes. The first is its default.
func (m machineType) diskTypes() []string {
	hyperdisks := []string{"hyperdisk-balanced", "hyperdisk-extreme", "hyperdisk-throughput", "hyperdisk-ml"}
	switch series := m.series(); {
	case series == "c4" || series == "n4" || m.name == "a3-ultragpu-8g":
		return hyperdisks
	case slices.Contains([]string{"a3", "c3", "c3d", "g2"}, series):
		return append([]string{"pd-balanced", "pd-ssd"}, hyperdisks...)
	}
	return []string{"pd-standard", "pd-balanced", "pd-ssd", "pd-extreme"}
}

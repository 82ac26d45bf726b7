package devices

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/agent/cgroup"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// Numbered is one of a task's devices, with the numbers that it goes by. Only accelerators have them.
type Numbered struct {
	agentproto.Device
	// OnNode is its number among all on the node, as nvidia-smi or npu-smi shows that to an admin.
	OnNode string
	// Visible selects it for the task. A driver counts only the devices that a program can open.
	// It is a UUID where no number would be certain.
	Visible string
}

// Number returns a task's devices in the order of their numbers. denied are the files that the task cannot open.
// Without onNode, as in a pod, each device has the number that ends its id.
func Number(own []agentproto.Device, onNode []model.DeviceReport, denied []cgroup.Device, hasOnlyOwnNPUs bool) []Numbered {
	var all []Numbered
	gpus := gpusInOrder(onNode)
	_, npus := vendorIDs(own)
	for _, d := range own {
		n := Numbered{Device: d}
		if IsGPU(d.Resource) || isAscend(d.Resource) {
			n.OnNode = cmp.Or(trailingNumber.FindString(d.ID), d.ID)
			n.Visible = n.OnNode
		}
		switch {
		case len(onNode) == 0:
		case IsGPU(d.Resource):
			n.numberGPU(gpus, denied)
		case isAscend(d.Resource) && hasOnlyOwnNPUs:
			n.Visible = strconv.Itoa(slices.Index(npus, n.OnNode))
		case isAscend(d.Resource):
			n.Visible = logicalIDs([]string{n.OnNode})[0]
		}
		all = append(all, n)
	}
	slices.SortStableFunc(all, func(a, b Numbered) int { return byNumber(a.OnNode, b.OnNode) })
	return all
}

// orderedGPU is one of the GPUs that CUDA counts for a program that may open them all.
type orderedGPU struct {
	id    string // empty if the node does not offer it
	uuid  string
	files []cgroup.Device
	// isDoubtful says that CUDA may not count it: it has fallen off the bus, or is outside the agent's container.
	isDoubtful bool
}

// gpusInOrder lists the GPUs by PCI address. Without the driver's list, it trusts the numbers that
// end their ids, or else the order of the probe.
func gpusInOrder(onNode []model.DeviceReport) (gpus []orderedGPU) {
	if !slices.ContainsFunc(onNode, func(d model.DeviceReport) bool { return IsGPU(d.Resource) }) {
		return nil
	}
	files := filesOf(onNode)
	for _, gpu := range files.driverGPUs {
		gpus = append(gpus, orderedGPU{uuid: gpu.uuid, files: []cgroup.Device{gpu.file}, isDoubtful: !gpu.canOpen})
	}
	for _, d := range onNode {
		if !IsGPU(d.Resource) || strings.HasPrefix(d.ID, "MIG-") {
			continue
		}
		index, isPlaced := files.indexes[d.ID]
		if !isPlaced && len(files.driverGPUs) > 0 {
			continue
		}
		if !isPlaced {
			index = guessIndex(d.ID, len(gpus))
			gpus = append(gpus, make([]orderedGPU, max(0, index+1-len(gpus)))...)
			gpus[index].files = files.byID[d.ID]
		}
		gpus[index].id = d.ID
		gpus[index].isDoubtful = d.Code == "GPU_LOST"
	}
	return gpus
}

// maxGPUIndex is the highest minor number that NVIDIA's driver gives to a GPU.
const maxGPUIndex = 254

func guessIndex(id string, next int) int {
	index, err := strconv.Atoi(trailingNumber.FindString(id))
	if err != nil || isDriverName(id) || index > maxGPUIndex {
		return next
	}
	return index
}

func (n *Numbered) numberGPU(gpus []orderedGPU, denied []cgroup.Device) {
	index := slices.IndexFunc(gpus, func(gpu orderedGPU) bool { return gpu.id == n.ID })
	if index < 0 {
		if isDriverName(n.ID) {
			n.OnNode = n.ID
			n.Visible = n.ID
		}
		return
	}
	isDenied := func(gpu orderedGPU) bool { return len(gpu.files) > 0 && slices.Contains(denied, gpu.files[0]) }
	before := slices.DeleteFunc(slices.Clone(gpus[:index]), isDenied)
	n.OnNode = strconv.Itoa(index)
	n.Visible = strconv.Itoa(len(before))
	if slices.ContainsFunc(before, func(gpu orderedGPU) bool { return gpu.isDoubtful }) {
		n.Visible = cmp.Or(gpus[index].uuid, n.Visible)
		if isDriverName(n.ID) {
			n.Visible = n.ID
		}
	}
}

// NumberedEnv is Env for a script that knows its devices by number. It shows some of the task's
// devices, and hides the other accelerators of the task and of the node.
func NumberedEnv(shown, own []Numbered, onNode []model.DeviceReport) []string {
	var devices []agentproto.Device
	visible := map[string][]string{}
	for _, n := range shown {
		devices = append(devices, n.Device)
		name := VisibilityVariable(n.Resource)
		visible[name] = append(visible[name], n.Visible)
	}
	env := variables(devices, visible[cudaVariable], visible[ascendVariable])
	for _, name := range []string{cudaVariable, ascendVariable} {
		isOwn := slices.ContainsFunc(own, func(n Numbered) bool { return VisibilityVariable(n.Resource) == name })
		isOnNode := slices.ContainsFunc(onNode, func(d model.DeviceReport) bool { return VisibilityVariable(d.Resource) == name })
		if len(visible[name]) == 0 && (isOwn || isOnNode) {
			env = append(env, name+"=")
		}
	}
	if len(shown) == 0 && len(own) > 0 {
		env = append(env, "CANDOR_DEVICES=")
	}
	return env
}

// NumbersOnNode lists the numbers of the accelerators among some devices, with commas between them.
func NumbersOnNode(some []Numbered) string {
	var numbers []string
	for _, n := range some {
		if n.OnNode != "" {
			numbers = append(numbers, n.OnNode)
		}
	}
	return strings.Join(numbers, ",")
}

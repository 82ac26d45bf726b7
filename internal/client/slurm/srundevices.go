package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/step"
)

// isAccelerator reports whether Slurm's options for GPUs concern a resource. They do so for NPUs as well.
func isAccelerator(resource string) bool {
	name := gresOf(resource, 0).name
	return name == "gpu" || name == "npu"
}

// askForDevices applies --gres and the options for GPUs. A step that has none of them gets all of the job's devices.
func (r *stepRun) askForDevices() error {
	own := step.Devices{}
	for _, node := range r.job {
		maps.Copy(own, node.Devices)
	}
	// A variable that describes the whole job asks for no more than its nodes have.
	if _, count := parseGres("gpu:" + r.gpus); !r.given["gpus"] && count >= countAccelerators(r.job[0].Devices) {
		r.gpus = ""
	}
	options := []struct {
		text, prefix string
		set          func(d *step.DeviceAsk, count int)
	}{
		{r.gres, "", func(d *step.DeviceAsk, count int) { d.PerNode = count }},
		{r.gpusPerNode, "gpu:", func(d *step.DeviceAsk, count int) { d.PerNode = count }},
		{r.gpusPerTask, "gpu:", func(d *step.DeviceAsk, count int) { d.PerTask = count }},
		{r.tresPerTask, "", func(d *step.DeviceAsk, count int) { d.PerTask = count }},
		{r.gpus, "gpu:", func(d *step.DeviceAsk, count int) { d.Total = count }},
	}
	asks := map[string]*step.DeviceAsk{}
	for resource := range own {
		asks[resource] = &step.DeviceAsk{Resource: resource}
	}
	isNamed := map[string]bool{}
	for _, option := range options {
		for _, item := range splitList(option.text) {
			if strings.EqualFold(item, "none") {
				continue
			}
			request, count := parseGres(option.prefix + item)
			if request.name == "cpu" && count > 0 {
				r.ask.CPUsPerTask = count
				continue
			}
			resource, found := request.findAmong(own)
			if count < 0 || count > 0 && !found {
				return cannotCreateStep(errGres)
			}
			if found {
				option.set(asks[resource], count)
				isNamed[resource] = true
			}
		}
	}
	for _, resource := range slices.Sorted(maps.Keys(asks)) {
		d := asks[resource]
		if isAccelerator(resource) {
			d.CPUs = r.cpusPerGPU
		}
		switch {
		case isNamed[resource] || r.gres != "":
		case isAccelerator(resource) && r.tasksPerGPU > 0:
			d.TasksPerDevice = r.tasksPerGPU
		case r.job[0].SpareDevices:
			r.unheld = append(r.unheld, resource)
			continue
		default:
			d.All = true
		}
		r.ask.Devices = append(r.ask.Devices, *d)
	}
	return nil
}

// parseGres reads NAME[:TYPE][:COUNT]. The count is -1 for any other text.
func parseGres(text string) (_ deviceRequest, count int) {
	parts := gresForm.FindStringSubmatch(strings.ToLower(text))
	if parts == nil {
		return deviceRequest{}, -1
	}
	count, _ = strconv.Atoi(cmp.Or(parts[3], "1")) // The pattern admits only digits.
	return deviceRequest{name: parts[1], kind: parts[2]}, count
}

// findAmong returns which of a job's resources the request means.
func (r deviceRequest) findAmong(own step.Devices) (resource string, found bool) {
	holder := &node{}
	for resource := range own {
		holder.Devices = append(holder.Devices, model.Device{DeviceReport: model.DeviceReport{Resource: resource}})
	}
	kinds := r.kindsOn([]*node{holder})
	if len(kinds) == 0 {
		return "", false
	}
	return kinds[0].resource, true
}

func (r *stepRun) forAccelerators(change func(*step.DeviceAsk)) {
	for i, d := range r.ask.Devices {
		if isAccelerator(d.Resource) {
			change(&r.ask.Devices[i])
		}
	}
}

func countAccelerators(devices step.Devices) (count int) {
	for resource, positions := range devices {
		if isAccelerator(resource) {
			count += len(positions)
		}
	}
	return count
}

// acceleratorCount is how many the step would have on some nodes, however many copies it had.
func (r *stepRun) acceleratorCount(nodes int) (count int) {
	r.forAccelerators(func(d *step.DeviceAsk) {
		perNode := d.PerNode
		if d.All || d.TasksPerDevice > 0 {
			perNode = len(r.job[0].Devices[d.Resource])
		}
		count += cmp.Or(d.Total, perNode*nodes)
	})
	return count
}

// tasksForGPUs is how many copies --gpus provides for, at --gpus-per-task.
func (r *stepRun) tasksForGPUs() (tasks int) {
	r.forAccelerators(func(d *step.DeviceAsk) { tasks += d.Total / max(1, d.PerTask) })
	return tasks
}

// gpuBinding picks the GPUs of one copy, by its number on its node, from those that the step has there.
// Without one, each copy sees them all.
type gpuBinding func(localRank int, ofStep []int) []int

var errGPUBind = errors.New("Invalid --gpu-bind argument")

func (r *stepRun) readBinding() (err error) {
	text := strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(r.gpuBind), "verbose"), ",")
	if text == "" {
		text = r.impliedBinding()
	}
	method, value, _ := strings.Cut(text, ":")
	count, _ := strconv.Atoi(value) // A bad count reads as 0.
	switch {
	case method == "none" || method == "closest": // No GPU is known to be closer than another.
	case method == "per_task" && count > 0 && count <= maxStepNumber:
		r.binding = func(localRank int, ofStep []int) []int {
			var own []int
			for i := range min(count, len(ofStep)) {
				own = append(own, ofStep[(localRank*count+i)%len(ofStep)])
			}
			return own
		}
	case method == "single" && count > 0:
		r.binding = func(localRank int, ofStep []int) []int { return []int{ofStep[localRank/count%len(ofStep)]} }
	case method == "map_gpu" || method == "mask_gpu":
		r.binding, err = listedBinding(value, method == "mask_gpu")
	default:
		err = errGPUBind
	}
	return err
}

func (r *stepRun) impliedBinding() string {
	binding := "none"
	if r.tasksPerGPU > 0 {
		binding = fmt.Sprint("single:", r.tasksPerGPU)
	}
	r.forAccelerators(func(d *step.DeviceAsk) {
		if d.PerTask > 0 {
			binding = fmt.Sprint("per_task:", d.PerTask)
		}
	})
	return binding
}

// listedBinding reads a list of numbers or of masks, such as 0*2,1*2. They count the step's GPUs on a node from 0.
func listedBinding(list string, isMask bool) (gpuBinding, error) {
	var masks []uint64
	for item := range strings.SplitSeq(list, ",") {
		digits, times, _ := strings.Cut(item, "*")
		base := 10
		if isMask || strings.HasPrefix(digits, "0x") {
			base = 16
		}
		mask, err := strconv.ParseUint(strings.TrimPrefix(digits, "0x"), base, 64)
		repeats, _ := strconv.Atoi(cmp.Or(times, "1")) // A bad count reads as 0.
		if err != nil || repeats < 1 || repeats > maxBindings-len(masks) {
			return nil, errGPUBind
		}
		if !isMask {
			mask = 1 << mask
		}
		masks = append(masks, slices.Repeat([]uint64{mask}, repeats)...)
	}
	return func(localRank int, ofStep []int) (own []int) {
		for i, position := range ofStep {
			if masks[localRank%len(masks)]>>i&1 == 1 {
				own = append(own, position)
			}
		}
		return own
	}, nil
}

const maxBindings = 4096

// withUnheld adds to what the step holds on a node the devices that it only sees.
func (r *stepRun) withUnheld(held step.Devices, node int) step.Devices {
	all := step.Devices{}
	maps.Copy(all, held)
	for _, resource := range r.unheld {
		all[resource] = r.job[node].Devices[resource]
	}
	return all
}

// devicesOf returns the devices that one copy sees.
func (r *stepRun) devicesOf(n *stepNode, localRank int) (step.Devices, error) {
	own := maps.Clone(n.Devices)
	for resource, ofStep := range n.Devices {
		if r.binding == nil || len(ofStep) == 0 || !isAccelerator(resource) {
			continue
		}
		own[resource] = r.binding(localRank, ofStep)
		if len(own[resource]) == 0 {
			return nil, fmt.Errorf("--gpu-bind gives task %d none of the %d GPUs that the step has on %s", n.ranks[localRank], len(ofStep), n.name)
		}
	}
	return own, nil
}

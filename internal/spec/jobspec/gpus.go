package jobspec

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"google.golang.org/protobuf/proto"

	"github.com/candor-batch/candor/internal/spec/syntax"
)

// GPUsPath is the field that asks for GPUs and leaves their kind to the server.
const GPUsPath = "candor.gpus"

// GPURequest asks for some GPUs of one kind for each task.
type GPURequest struct {
	Type  string // a kind's name or a part of it, such as l4; empty if any kind will do
	Count int64
}

var gpusForm = regexp.MustCompile(`^(?:(\w[\w./-]{0,252}):)?([1-9]\d{0,3})$`)

// ParseGPUs reads [TYPE:]N.
func ParseGPUs(text string) (GPURequest, error) {
	if parts := gpusForm.FindStringSubmatch(text); parts != nil {
		count, _ := strconv.ParseInt(parts[2], 10, 64) // The pattern admits only small numbers.
		if count <= maxDevices {
			return GPURequest{Type: parts[1], Count: count}, nil
		}
	}
	return GPURequest{}, fmt.Errorf("must be a number from 1 to %d, or a type and a number such as l4:2, not %s", maxDevices, syntax.Quote(text))
}

// GPUs returns the request in candor.gpus, if there is one. A stored job never has one.
func (j *Job) GPUs() (request GPURequest, isAsked bool) {
	text := j.options().GPUs
	if text == "" {
		return GPURequest{}, false
	}
	request, _ = ParseGPUs(text) // Parse has refused a bad one.
	return request, true
}

// AscendPrefix begins the kind of each Ascend NPU.
const AscendPrefix = "huawei.com/Ascend"

// IsGPU is true of NPUs too, and of what a probe calls a GPU, such as amd.com/gpu.
func IsGPU(kind string) bool {
	return strings.HasPrefix(kind, "nvidia") || strings.HasPrefix(kind, AscendPrefix) || KindHasWords(kind, "gpu")
}

// KindHasWords reports whether some words are a part of a kind's name, as h100 is of nvidia-h100-80gb.
func KindHasWords(kind, words string) bool {
	return strings.Contains(delimited(kind), delimited(words))
}

var wordBreaks = strings.NewReplacer("/", "-", ".", "-", "_", "-")

// delimited puts a hyphen before and after each word of a name.
func delimited(name string) string { return "-" + wordBreaks.Replace(strings.ToLower(name)) + "-" }

// CheckGPUsReplaceable returns an error unless the removal of candor.devices would take away all of the job's GPUs and nothing else.
func (j *Job) CheckGPUsReplaceable() error {
	if len(j.instance().GetPolicy().GetAccelerators()) > 0 || j.machine().GPUs > 0 {
		return errors.New("the file's allocationPolicy has accelerators or a machineType with GPUs; change them there")
	}
	for _, kind := range sortedKeys(j.options().Devices) {
		if !IsGPU(kind) {
			return fmt.Errorf("the job would lose its %s, which is no GPU; change candor.devices in the file", syntax.Quote(kind))
		}
	}
	return nil
}

// WithGPUs returns a copy of the job that has devices of one kind in place of candor.gpus.
func (j *Job) WithGPUs(kind string) *Job {
	request, _ := j.GPUs()
	options := *j.Extras.Candor
	options.GPUs = ""
	options.Devices = map[string]int64{kind: request.Count}
	copied := *j
	copied.Batch = proto.CloneOf(j.Batch)
	copied.Extras.Candor = &options
	return &copied
}

// InstallGPUDrivers has the job's VMs install the drivers of their GPUs.
func (j *Job) InstallGPUDrivers() {
	if j.instance() == nil {
		// Parse has given every job an allocation policy.
		j.Batch.AllocationPolicy.Instances = []*batchpb.AllocationPolicy_InstancePolicyOrTemplate{{}}
	}
	j.instance().InstallGpuDrivers = true
}

func (c *checker) gpus(j *Job) {
	text := j.options().GPUs
	if text == "" {
		return
	}
	if _, err := ParseGPUs(text); err != nil {
		c.Failf(GPUsPath, "%v", err)
	} else if len(j.devices()) > 0 {
		c.Failf(GPUsPath, "cannot stand beside candor.devices, accelerators or a machineType that has GPUs; keep one of them")
	}
}

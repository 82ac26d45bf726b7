package jobspec

import (
	"cloud.google.com/go/batch/apiv1/batchpb"
	"google.golang.org/protobuf/proto"

	"github.com/candor-batch/candor/internal/spec/gpus"
)

// GPUs returns the request in candor.gpus, if there is one. A stored job never has one.
func (j *Job) GPUs() (request gpus.Request, isAsked bool) {
	text := j.options().GPUs
	if text == "" {
		return gpus.Request{}, false
	}
	request, _ = gpus.Parse(text) // Parse has refused a bad one.
	return request, true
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
	if _, err := gpus.Parse(text); err != nil {
		c.Failf(gpus.Path, "%v", err)
	} else if len(j.devices()) > 0 {
		c.Failf(gpus.Path, "cannot stand beside candor.devices, accelerators or a machineType that has GPUs; keep one of them")
	}
}

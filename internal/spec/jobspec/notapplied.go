package jobspec

import (
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/runflags"
)

// NotApplied lists the paths of the fields that are set and have no effect on
// own nodes. It leaves out what only a default filled in.
func (j *Job) NotApplied() []string { return j.notApplied(false) }

// NotAppliedOnVMs is NotApplied for a job that gets Compute Engine VMs of its
// own, where allocationPolicy is applied.
func (j *Job) NotAppliedOnVMs() []string { return j.notApplied(true) }

func (j *Job) notApplied(onVMs bool) []string {
	a := audit{job: j, onVMs: onVMs, trail: make(trail, 0, 12), mounted: map[string]bool{}}
	for _, v := range j.group().GetTaskSpec().GetVolumes() {
		if v.GetDeviceName() != "" {
			a.mounted[v.GetDeviceName()] = true
		}
	}
	a.message(j.Batch.ProtoReflect(), jobShape())
	a.paths = append(a.paths, j.ignoredFlags()...)
	labels := j.Batch.GetLabels()
	for _, key := range sortedKeys(labels) {
		if isIgnoredSwitch(key, labels[key]) {
			a.paths = append(a.paths, "labels."+key)
		}
	}
	if o := j.Extras.Candor; o != nil {
		choosesNodes := map[string]bool{
			"excludeNodes": o.ExcludeNodes != "", "nodeSelector": len(o.NodeSelector) > 0, "topologyKey": o.TopologyKey != "",
			"nodes": o.Nodes != "", "requiredNodes": o.RequiredNodes != "", "constraint": o.Constraint != "",
		}
		for _, field := range sortedKeys(choosesNodes) {
			if onVMs && choosesNodes[field] {
				a.paths = append(a.paths, "candor."+field)
			}
		}
		if profile, interval := j.Profile(); profile == "none" && interval != 0 {
			a.paths = append(a.paths, "candor.profileInterval")
		}
	}
	return a.paths
}

// ignoredFlags names the flags in containers' options that have no effect, each once for its runnable.
func (j *Job) ignoredFlags() (paths []string) {
	for i, r := range j.group().GetTaskSpec().GetRunnables() {
		options := r.GetContainer().GetOptions()
		if options == "" {
			continue
		}
		first := len(paths)
		for _, flag := range runflags.Given(options) {
			path := fmt.Sprintf(specPath+".runnables[%d].container.options --%s", i, flag.Name)
			if flag.IsIgnored() && !slices.Contains(paths[first:], path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// isIgnoredSwitch reports whether a label asks for behaviour that it does not get.
func isIgnoredSwitch(key, value string) bool {
	if key == model.SkipQuotaLabel {
		return value != "true" && value != "false"
	}
	return strings.HasPrefix(key, "goog-batch-")
}

// audit walks a job, and collects the paths of the fields that have no effect.
type audit struct {
	trail
	job     *Job
	onVMs   bool
	mounted map[string]bool // the device names that volumes use
	paths   []string
}

func (a *audit) message(m protoreflect.Message, s *shape) {
	for _, f := range s.fields {
		if f.extra || f.role == output || !m.Has(f.desc) {
			continue
		}
		a.enterField(f)
		switch {
		case a.hasNoEffect(m, f):
			a.paths = append(a.paths, a.path())
		case f.shape == nil || f.role != applied:
		case f.desc.IsList():
			a.items(m.Get(f.desc).List(), f)
		default:
			a.message(m.Get(f.desc).Message(), f.shape)
		}
		a.leave()
	}
}

func (a *audit) items(list protoreflect.List, f *field) {
	for i := range list.Len() {
		item := list.Get(i).Message()
		disk, isDisk := item.Interface().(*batchpb.AllocationPolicy_AttachedDisk)
		a.enterItem(i)
		isUnusedDisk := isDisk && !a.onVMs && !a.mounted[disk.GetDeviceName()]
		isExtraInstance := f.id == "AllocationPolicy.instances" && i > 0
		if isUnusedDisk || isExtraInstance {
			a.paths = append(a.paths, a.path())
		} else {
			a.message(item, f.shape)
		}
		a.leave()
	}
}

// hasNoEffect follows the field's role, except where the effect depends on a value.
func (a *audit) hasNoEffect(m protoreflect.Message, f *field) bool {
	shapesVM := a.trail[0].field.name == allocationPath || f.id == "ComputeResource.bootDiskMib" || f.id == "Volume.mountOptions"
	if a.onVMs && shapesVM {
		return false
	}
	switch owner := m.Interface().(type) {
	case *batchpb.AllocationPolicy:
		switch f.name {
		case "labels":
			return len(owner.GetLabels()) > 1 // Every job has batch-job-id.
		case "location":
			allowed := owner.GetLocation().GetAllowedLocations()
			return len(allowed) != 1 || !strings.Contains(a.job.Batch.GetName(), "/locations/"+regionOf(allowed[0])+"/jobs/")
		case "instanceFlexibilityPolicy":
			return !a.job.usesMachineType()
		}
	case *batchpb.AllocationPolicy_InstancePolicy:
		if f.name == "machineType" {
			return !a.job.usesMachineType() || a.job.preferredMachineType() != owner.GetMachineType()
		}
	case *batchpb.TaskSpec:
		if f.name == "maxRetryCount" {
			return retryPolicy(owner).MaxRetries == 0
		}
	case *batchpb.JobNotification:
		return owner.GetPubsubTopic() == "" || owner.GetMessage().GetType() == batchpb.JobNotification_TYPE_UNSPECIFIED
	case *batchpb.JobNotification_Message:
		ofTasks := owner.GetType() == batchpb.JobNotification_TASK_STATE_CHANGED
		return f.name == "newJobState" && ofTasks || f.name == "newTaskState" && !ofTasks
	case *batchpb.LogsPolicy:
		if f.name == "logsPath" {
			return owner.GetDestination() != batchpb.LogsPolicy_PATH
		}
	case *batchpb.Volume:
		if f.name == "mountOptions" {
			return owner.GetDeviceName() != "" // On own nodes, a disk is a folder.
		}
	case *batchpb.Runnable:
		if f.name == "environment" || f.name == "background" {
			return owner.GetBarrier() != nil
		}
	}
	return f.role != applied
}

package jobspec

import (
	"slices"
	"strings"
)

// role is what becomes of a field on own nodes.
type role uint8

const (
	unclassified role = iota // counts as inert, so a new field is never dropped in silence
	applied                  // as a rule; NotApplied knows the exceptions
	inert                    // kept and given back, with no effect
	output                   // set by the service, and ignored in a job file
)

// roles lists the fields of each message by role. The fields inside an inert
// or output one need no entry.
var roles = map[string]map[role]string{
	"Job": {
		applied: "priority taskGroups allocationPolicy labels logsPolicy notifications",
		output:  "name uid status createTime updateTime",
	},
	"JobNotification": {applied: "pubsubTopic message"},
	"Message":         {applied: "type newJobState newTaskState"},
	"LogsPolicy":      {applied: "destination logsPath", inert: "cloudLoggingOption"},
	"TaskGroup": {
		applied: "taskSpec taskCount parallelism schedulingPolicy taskEnvironments taskCountPerNode requireHostsFile permissiveSsh runAsNonRoot",
		output:  "name",
	},
	"TaskSpec":        {applied: "runnables computeResource maxRunDuration maxRetryCount lifecyclePolicies environments volumes environment"},
	"ComputeResource": {applied: "cpuMilli memoryMib", inert: "bootDiskMib"},
	"LifecyclePolicy": {applied: "action actionCondition"},
	"ActionCondition": {applied: "exitCodes"},
	"Runnable":        {applied: "container script barrier displayName ignoreExitStatus background alwaysRun environment timeout labels"},
	"Script":          {applied: "path text"},
	"Barrier":         {applied: "name"},
	"Container": {
		applied: "imageUri commands entrypoint volumes options blockExternalNetwork username password",
		inert:   "enableImageStreaming",
	},
	// A task with encryptedVariables fails to launch rather than run without them.
	"Environment": {applied: "variables secretVariables encryptedVariables"},
	"KMSEnvMap":   {applied: "keyName cipherText"},
	"Volume":      {applied: "nfs gcs deviceName mountPath mountOptions"},
	"NFS":         {applied: "server remotePath"},
	"GCS":         {applied: "remotePath"},
	"AllocationPolicy": {
		applied: "instances",
		inert:   "location serviceAccount labels network placement tags instanceFlexibilityPolicy",
	},
	"InstancePolicyOrTemplate": {applied: "policy", inert: "instanceTemplate installGpuDrivers installOpsAgent blockProjectSshKeys"},
	"InstancePolicy":           {applied: "accelerators disks reservation", inert: "machineType minCpuPlatform provisioningModel bootDisk"},
	"Accelerator":              {applied: "type count", inert: "installGpuDrivers driverVersion"},
	"AttachedDisk":             {applied: "newDisk existingDisk deviceName"},
	"Disk":                     {applied: "image snapshot", inert: "type sizeGb diskInterface"},
}

func roleOf(message, field string) role {
	for r, fields := range roles[message] {
		if slices.Contains(strings.Fields(fields), field) {
			return r
		}
	}
	return unclassified
}

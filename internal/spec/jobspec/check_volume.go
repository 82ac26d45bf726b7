package jobspec

import (
	"path"
	"regexp"
	"strings"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"google.golang.org/protobuf/proto"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

var (
	bucketName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*$`)
	bucketForm = syntax.Form{Matches: func(remote string) bool {
		bucket := model.BucketOf(remote)
		return len(bucket) <= 222 && bucketName.MatchString(bucket) && !hasDotDot(remote)
	}, Words: "BUCKET or BUCKET/FOLDER, with the bucket's name in lower case and no .."}
	serverForm = syntax.Pattern(`[\w\[][\w.:\[\]-]*`, "a host's name or address")
)

func (c *checker) volumes(j *Job) {
	volumes := j.group().GetTaskSpec().GetVolumes()
	if len(volumes) == 0 {
		return
	}
	disks := j.disks()
	mounted := map[string]int{}
	for i, v := range volumes {
		at := syntax.Index(specPath+".volumes", i)
		c.Required(at+".mountPath", v.GetMountPath(), absoluteForm)
		target := path.Clean(v.GetMountPath())
		if v.GetGcs() != nil {
			v.GetGcs().RemotePath = strings.TrimPrefix(v.GetGcs().GetRemotePath(), "gs://")
		}
		// A repeat does no harm, but of two different volumes the task would see only one.
		if earlier, taken := mounted[target]; taken && !proto.Equal(v, volumes[earlier]) {
			c.Failf(at+".mountPath", "is also where volume %d is mounted; each needs a path of its own", earlier)
		} else if target == "/" {
			c.Failf(at+".mountPath", "cannot be /; choose a folder, such as /mnt/disks/data")
		}
		mounted[target] = i

		switch device := v.GetDeviceName(); {
		case v.GetGcs() != nil:
			c.Required(at+".gcs.remotePath", v.GetGcs().GetRemotePath(), bucketForm)
		case v.GetNfs() != nil:
			c.Required(at+".nfs.server", v.GetNfs().GetServer(), serverForm)
			c.Required(at+".nfs.remotePath", v.GetNfs().GetRemotePath(), absoluteForm)
		case device == "":
			c.Failf(at, "needs gcs, nfs or deviceName")
		case j.instance().GetInstanceTemplate() != "": // A template may attach any disk.
			c.Optional(at+".deviceName", device, deviceNameForm)
		case disks[device] == nil && !c.LostWithin(allocationPath):
			c.Failf(at+".deviceName", "no disk is named %s; add one with that deviceName to %s.instances[0].policy.disks", syntax.Quote(device), allocationPath)
		}
	}
}

// disks are the job's attached disks, by device name.
func (j *Job) disks() map[string]*batchpb.AllocationPolicy_AttachedDisk {
	disks := map[string]*batchpb.AllocationPolicy_AttachedDisk{}
	for _, d := range j.instance().GetPolicy().GetDisks() {
		disks[d.GetDeviceName()] = d
	}
	for _, d := range j.preferredSelection().GetDisks() {
		disks[d.GetDeviceName()] = d
	}
	return disks
}

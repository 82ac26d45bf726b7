package trust

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/podproto"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/internal/spec/mountopts"
	"github.com/candor-batch/candor/internal/spec/runflags"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

const (
	groupPath = "taskGroups[0]"
	specPath  = groupPath + ".taskSpec"
)

// use is a field of a job that takes a permission.
type use struct {
	field      string
	permission model.Permission
	privilege  string // for a permission that is a switch: what takes it, in words
}

// finder collects the uses of one job.
type finder struct {
	project string
	// sharesNode is false on VMs and in pods, where a job may do as it likes with its own machine.
	sharesNode   bool
	hasHostsFile bool
	uses         []use
}

func usesOf(job *batchpb.Job, d *model.Demand, project string) []use {
	group := job.GetTaskGroups()[0]
	f := &finder{project: project, sharesNode: d.Pool == "", hasHostsFile: group.GetRequireHostsFile()}
	spec := group.GetTaskSpec()
	f.environment(specPath+".environment", spec.GetEnvironment())
	for i, e := range group.GetTaskEnvironments() {
		f.environment(syntax.Index(groupPath+".taskEnvironments", i), e)
	}
	for i, v := range spec.GetVolumes() {
		f.volume(syntax.Index(specPath+".volumes", i), v)
	}
	for i, r := range spec.GetRunnables() {
		at := syntax.Index(specPath+".runnables", i)
		f.environment(at+".environment", r.GetEnvironment())
		if r.GetContainer() != nil {
			f.container(at+".container", r.GetContainer(), spec.GetVolumes())
		}
	}
	for i, n := range job.GetNotifications() {
		if topic := n.GetPubsubTopic(); topic != "" && !strings.HasPrefix(topic, "projects/"+project+"/") {
			f.add(syntax.Index("notifications", i)+".pubsubTopic", model.AllowTopics, topic)
		}
	}
	if onVMs := d.Pool != "" && !d.InPods; onVMs {
		f.serviceAccount(job.GetAllocationPolicy(), d)
		f.allocation(job.GetAllocationPolicy())
	}
	return f.uses
}

func (f *finder) add(field, list, name string) {
	f.uses = append(f.uses, use{field: field, permission: model.Permission{List: list, Name: name}})
}

// privilege notes something that a job may do on a shared node only if a switch of model.Allow is set.
func (f *finder) privilege(field, allow, what string) {
	if f.sharesNode {
		f.uses = append(f.uses, use{field: field, permission: model.Permission{List: allow}, privilege: what})
	}
}

func (f *finder) environment(at string, e *batchpb.Environment) {
	for _, variable := range slices.Sorted(maps.Keys(e.GetSecretVariables())) {
		f.secret(at+".secretVariables"+syntax.PathKey(variable), e.GetSecretVariables()[variable])
	}
}

// secret notes the use of projects/P/secrets/ID/versions/V. A project's own secret goes by its id.
func (f *finder) secret(at, version string) {
	parts := strings.Split(version, "/")
	name := strings.Join(parts[:4], "/")
	if parts[1] == f.project {
		name = parts[3]
	}
	f.add(at, model.AllowSecrets, name)
}

func (f *finder) volume(at string, v *batchpb.Volume) {
	if gcs := v.GetGcs(); gcs != nil {
		f.add(at+".gcs.remotePath", model.AllowBuckets, model.TrimBucketURL(gcs.GetRemotePath()))
	}
	if nfs := v.GetNfs(); nfs != nil {
		f.add(at+".nfs", model.AllowNFS, nfs.GetServer()+":"+path.Join("/", nfs.GetRemotePath()))
	}
	options := mountopts.Of(v)
	for _, flag := range options.GCSFuse {
		if !flag.IsHarmless() {
			f.privilege(at+".mountOptions", model.AllowPrivileged, flag.String())
		}
	}
	for word := range strings.FieldsSeq(strings.Join(v.GetMountOptions(), " ")) {
		// With these, an NFS client would go to another server than the one that is allowed.
		if strings.Contains(word, "addr=") || strings.Contains(word, "mounthost=") {
			f.privilege(at+".mountOptions", model.AllowPrivileged, word)
		}
	}
}

// container notes what the job file shows. The node checks again once variables and symlinks are known.
func (f *finder) container(at string, container *batchpb.Runnable_Container, volumes []*batchpb.Volume) {
	if jobspec.IsSecretName(container.GetUsername()) {
		f.secret(at+".username", container.GetUsername())
	}
	if jobspec.IsSecretName(container.GetPassword()) {
		f.secret(at+".password", container.GetPassword())
	}
	flags, err := runflags.Parse(container.GetOptions())
	if err != nil || !f.sharesNode {
		return
	}
	for _, flag := range flags.Privileges() {
		if flag == "--user" {
			f.privilege(at+".options", model.AllowContainerRoot, flag)
		} else {
			f.privilege(at+".options", model.AllowPrivileged, flag)
		}
	}
	for i, entry := range container.GetVolumes() {
		if source, _, bound := strings.Cut(entry, ":"); bound {
			f.bind(syntax.Index(at+".volumes", i), source, volumes)
		}
	}
	for _, source := range flags.Sources() {
		f.bind(at+".options", source, volumes)
	}
}

// bind notes the source of a bind mount. A path within or above one of the job's volumes needs no permission here.
func (f *finder) bind(field, source string, volumes []*batchpb.Volume) {
	inVolume := slices.ContainsFunc(volumes, func(v *batchpb.Volume) bool {
		return model.Covers([]string{v.GetMountPath()}, source) || model.Covers([]string{source}, v.GetMountPath())
	})
	// The node gives the job a hosts file of its own under this path.
	isHostsFile := f.hasHostsFile && path.Clean(source) == podproto.HostsFile
	if !path.IsAbs(source) {
		f.privilege(field, model.AllowPrivileged, "the named volume "+syntax.Quote(source))
	} else if !inVolume && !isHostsFile {
		f.add(field, model.AllowHostPaths, source)
	}
}

// serviceAccount finds the account that the job names, or the default one if its VMs get that.
func (f *finder) serviceAccount(p *batchpb.AllocationPolicy, d *model.Demand) {
	hasTemplate := len(p.GetInstances()) > 0 && p.GetInstances()[0].GetInstanceTemplate() != ""
	getsDefault := !hasTemplate && !d.NoAccount
	if account := p.GetServiceAccount(); account != nil || getsDefault {
		f.add("allocationPolicy.serviceAccount.email", model.AllowServiceAccounts, cmp.Or(account.GetEmail(), DefaultAccount))
	}
}

func (f *finder) allocation(p *batchpb.AllocationPolicy) {
	if instances := p.GetInstances(); len(instances) > 0 {
		if template := instances[0].GetInstanceTemplate(); template != "" {
			f.add("allocationPolicy.instances[0].instanceTemplate", model.AllowInstanceTemplates, path.Base(template))
		}
		f.disks("allocationPolicy.instances[0].policy", instances[0].GetPolicy().GetDisks())
	}
	selections := p.GetInstanceFlexibilityPolicy().GetInstanceSelections()
	for _, name := range slices.Sorted(maps.Keys(selections)) {
		f.disks("allocationPolicy.instanceFlexibilityPolicy.instanceSelections"+syntax.PathKey(name), selections[name].GetDisks())
	}
}

func (f *finder) disks(at string, attached []*batchpb.AllocationPolicy_AttachedDisk) {
	for i, d := range attached {
		if source := cmp.Or(d.GetExistingDisk(), d.GetNewDisk().GetSnapshot(), d.GetNewDisk().GetImage()); source != "" {
			f.add(syntax.Index(at+".disks", i), model.AllowDisks, source)
		}
	}
}

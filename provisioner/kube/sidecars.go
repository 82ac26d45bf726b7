package kube

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"cloud.google.com/go/batch/apiv1/batchpb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/candor-batch/candor/internal/shared/podproto"
	"github.com/candor-batch/candor/internal/spec/runflags"
)

const nobody = "65534:65534"

// sidecars makes the containers for the job's container runnables. Runnables that need the same
// container share one. It also picks the container that holds the devices: the first that has
// --gpus, or else the first sidecar. That index counts the agent's container as 0.
func (b *builder) sidecars() (sidecars []corev1.Container, holder int) {
	runnables := b.Job.Spec.GetTaskGroups()[0].GetTaskSpec().GetRunnables()
	holderHasGPUs := false
	for i, r := range runnables {
		if r.GetContainer() == nil {
			continue
		}
		flags, _ := runflags.Parse(r.GetContainer().GetOptions()) // Submission has checked them.
		flags = cmp.Or(flags, &runflags.Options{})
		c := b.sidecar(i, r.GetContainer(), flags)
		at := slices.IndexFunc(sidecars, func(other corev1.Container) bool { return reflect.DeepEqual(other, c) })
		if at < 0 {
			at = len(sidecars)
			sidecars = append(sidecars, c)
		}
		b.layout.Sidecars[i] = at
		if holder == 0 || flags.GPUs != nil && !holderHasGPUs {
			holder = at + 1
			holderHasGPUs = flags.GPUs != nil
		}
		if flags.GPUs != nil && (flags.GPUs.Count > 0 || flags.GPUs.Devices != nil) {
			b.note("The choice in --gpus of runnable %d is not applied: in a pod, a container has all of the task's GPUs or none.", i)
		}
	}
	for i := range sidecars {
		sidecars[i].Name = fmt.Sprint("image-", i)
		sidecars[i].Command = []string{podproto.Program, "pod", "--sidecar", strconv.Itoa(i)}
	}
	var without []string
	for i, r := range runnables {
		at, isContainer := b.layout.Sidecars[i]
		runsInHolder := isContainer && at+1 == holder
		if holder > 0 && r.GetBarrier() == nil && !runsInHolder {
			without = append(without, strconv.Itoa(i))
		}
	}
	if len(without) > 0 && len(b.Demand.PerTask.Devices) > 0 {
		b.note("The task's devices are not applied to runnable %s: Kubernetes gives them to one container, that of image %s.", strings.Join(without, ", "), sidecars[holder-1].Image)
	}
	return sidecars, holder
}

func (b *builder) sidecar(i int, r *batchpb.Runnable_Container, flags *runflags.Options) corev1.Container {
	c := b.container("", r.GetImageUri())
	host := &flags.Host
	b.chooseImage(&c, flags.Pull)
	c.SecurityContext.ReadOnlyRootFilesystem = &host.ReadonlyRootfs
	b.setUser(i, c.SecurityContext, flags.Config.User)
	tasks := int64(b.layout.Tasks)
	if host.Memory > 0 {
		limit := mebibytes(tasks*host.Memory>>20 + agentMiB)
		if !b.settings.EnforceMemory || limit.Cmp(*c.Resources.Limits.Memory()) < 0 {
			c.Resources.Limits[corev1.ResourceMemory] = limit
		}
	}
	if host.NanoCPUs > 0 {
		c.Resources.Limits[corev1.ResourceCPU] = *resource.NewMilliQuantity(max(1, tasks*host.NanoCPUs/1e6), resource.DecimalSI)
	}
	mounts := map[string]corev1.VolumeMount{}
	if len(r.GetVolumes()) == 0 {
		b.bind(mounts, i, "/:/")
	}
	for _, entry := range slices.Concat(r.GetVolumes(), host.Binds) {
		b.bind(mounts, i, entry)
	}
	for _, target := range slices.Sorted(maps.Keys(host.Tmpfs)) {
		mounts[target] = corev1.VolumeMount{Name: b.emptyDir("tmpfs "+target, corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}), MountPath: target}
		if host.Tmpfs[target] != "" {
			b.note("The options of --tmpfs %s of runnable %d are not applied in a pod.", target, i)
		}
	}
	if size := host.ShmSize; size > 0 {
		memory := corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory, SizeLimit: resource.NewQuantity(size, resource.BinarySI)}
		mounts["/dev/shm"] = corev1.VolumeMount{Name: b.emptyDir(fmt.Sprint("shm ", size), memory), MountPath: "/dev/shm"}
	}
	for _, target := range slices.Sorted(maps.Keys(mounts)) {
		c.VolumeMounts = append(c.VolumeMounts, mounts[target])
	}
	return c
}

func (b *builder) setUser(i int, security *corev1.SecurityContext, user string) {
	ids := func(text string) (uid, gid *int64, ok bool) {
		first, second, hasGroup := strings.Cut(strings.ReplaceAll(text, "root", "0"), ":")
		u, userErr := strconv.ParseInt(first, 10, 32)
		g, groupErr := strconv.ParseInt(second, 10, 32)
		if hasGroup {
			return &u, &g, userErr == nil && groupErr == nil
		}
		return &u, nil, userErr == nil
	}
	switch uid, gid, numeric := ids(user); {
	case user != "" && b.settings.RunAsUser != 0:
		b.note("--user of runnable %d is not applied: pool %s runs everything as user %d.", i, b.Pool.Name, b.settings.RunAsUser)
	case numeric:
		security.RunAsUser, security.RunAsGroup = uid, gid
		return
	case user != "":
		b.note("--user of runnable %d is not applied: Kubernetes takes UID[:GID] in numbers only.", i)
	}
	if b.Job.Spec.GetTaskGroups()[0].GetRunAsNonRoot() && b.settings.RunAsUser == 0 {
		security.RunAsUser, security.RunAsGroup, _ = ids(nobody)
	}
}

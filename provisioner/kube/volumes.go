package kube

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"cloud.google.com/go/batch/apiv1/batchpb"
	corev1 "k8s.io/api/core/v1"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/mountopts"
	"github.com/candor-batch/candor/internal/spec/runflags"
)

// below returns a path relative to a folder, and whether it is in that folder.
func below(dir, inside string) (string, bool) {
	dir = strings.TrimSuffix(dir, "/")
	if inside == dir {
		return "", true
	}
	return strings.CutPrefix(inside, dir+"/")
}

// addVolumes maps buckets and NFS onto the pool's claims, and new disks onto scratch folders.
func (b *builder) addVolumes() {
	for _, feature := range b.Demand.Features {
		if disk, holdsData := feature.Disk(); holdsData {
			b.blockers = append(b.blockers, explain.Stuck(model.NeverFits, fmt.Sprintf("a pod cannot have the Compute Engine disk %s", disk),
				model.ByOwner, "put its data in a bucket or on NFS"))
		}
	}
	for _, v := range mountopts.Distinct(b.Job.Spec.GetTaskGroups()[0].GetTaskSpec().GetVolumes()) {
		options := mountopts.Of(v)
		mount := corev1.VolumeMount{MountPath: path.Clean(v.GetMountPath()), ReadOnly: options.ReadOnly()}
		switch source := v.GetSource().(type) {
		case *batchpb.Volume_Gcs:
			remote := path.Join("/", strings.TrimPrefix(source.Gcs.GetRemotePath(), "gs://"), path.Clean("/"+options.OnlyDir))[1:]
			mount.Name, mount.SubPath = b.claim("buckets", b.settings.Buckets, remote)
		case *batchpb.Volume_Nfs:
			mount.Name, mount.SubPath = b.claim("nfs", b.settings.NFS, source.Nfs.GetServer()+":"+path.Join("/", source.Nfs.GetRemotePath()))
		default:
			mount.Name = b.emptyDir("disk "+v.GetDeviceName(), corev1.EmptyDirVolumeSource{})
		}
		b.folders = append(b.folders, mount)
	}
	slices.SortFunc(b.folders, byMountPath)
}

func byMountPath(a, b corev1.VolumeMount) int { return strings.Compare(a.MountPath, b.MountPath) }

// claim finds the most specific entry of the pool's that holds a remote path.
func (b *builder) claim(list string, claims map[string]string, remote string) (volume, subPath string) {
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(claims))) {
		if rest, holds := below(key, remote); holds {
			return b.volume("claim "+claims[key], corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claims[key]}}), rest
		}
	}
	fix := "name a PersistentVolumeClaim for it under the pool's kubernetes." + list
	if b.isServed(model.BucketOf(remote)) {
		fix += "; a pod cannot mount the server's buckets with gcsfuse, so the claim must hold the folder that the server has for it"
	}
	b.blockers = append(b.blockers, explain.Stuck(model.NeverFits, fmt.Sprintf("pool %s has no volume for %s", b.Pool.Name, remote), model.ByAdmin, fix))
	return "", ""
}

func (b *builder) isServed(bucket string) bool {
	return slices.Contains(model.ServedBucketsOf(b.Demand.Features), bucket)
}

func (b *builder) emptyDir(purpose string, source corev1.EmptyDirVolumeSource) string {
	return b.volume(purpose, corev1.VolumeSource{EmptyDir: &source})
}

// volume gives the pod one volume for each purpose, and returns its name.
func (b *builder) volume(purpose string, source corev1.VolumeSource) string {
	kind, _, _ := strings.Cut(purpose, " ")
	hash := sha256.Sum256([]byte(purpose))
	name := fmt.Sprintf("%s-%x", kind, hash[:6])
	if !slices.ContainsFunc(b.Pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == name }) {
		b.Pod.Spec.Volumes = append(b.Pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	}
	return name
}

// bind adds the mounts, by target, for an entry of a container's volumes. The entry's source is a
// path as the task's scripts see it, because a pod gets none of its node's paths.
func (b *builder) bind(mounts map[string]corev1.VolumeMount, runnable int, entry string) {
	entry, _ = runflags.Volume(entry) // Submission has checked it.
	parts := append(strings.Split(entry, ":"), "", "")
	source, target := parts[0], parts[1]
	readOnly := slices.Contains(strings.Split(parts[2], ","), "ro")
	if target == "" || !path.IsAbs(source) { // It is an anonymous or a named volume.
		if target == "" {
			target = source
		}
		mounts[target] = corev1.VolumeMount{Name: b.emptyDir("named "+source, corev1.EmptyDirVolumeSource{}), MountPath: target, ReadOnly: readOnly}
		return
	}
	applied := source == "/" && target == "/"
	for _, folder := range b.folders { // Parents come first, so the nearest folder wins.
		mount := folder
		if rest, inside := below(folder.MountPath, source); inside {
			mount.MountPath = target
			mount.SubPath = path.Join(folder.SubPath, rest)
		} else if rest, holds := below(source, folder.MountPath); holds && (source != "/" || !strings.HasPrefix(folder.Name, "shared-")) {
			mount.MountPath = path.Join(target, rest)
		} else {
			continue
		}
		mount.ReadOnly = mount.ReadOnly || readOnly
		mounts[mount.MountPath] = mount
		applied = true
	}
	_, inTmp := below("/tmp", source)
	_, inMnt := below("/mnt", source)
	switch {
	case applied:
	case inTmp || inMnt: // Runnables leave files for each other there.
		b.folders = append(b.folders, corev1.VolumeMount{Name: b.emptyDir("shared "+source, corev1.EmptyDirVolumeSource{}), MountPath: source})
		slices.SortFunc(b.folders, byMountPath)
		b.bind(mounts, runnable, entry)
	default:
		b.note("The volume %s of runnable %d is not applied: a pod gets no path of its node's.", entry, runnable)
	}
}

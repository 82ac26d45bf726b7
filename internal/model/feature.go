package model

import (
	"slices"
	"strings"
)

// Feature is something other than an amount that a job needs of a node.
type Feature string

// The features that a node may have.
const (
	FeatureContainers Feature = "container-engine"
	FeatureMounts     Feature = "mounts" // private mount namespaces, for any volume
	FeatureNFS        Feature = "nfs-client"
	FeatureGCSFuse    Feature = "gcsfuse" // serves every bucket of Google's
	FeatureSSH        Feature = "sshd"
	FeatureUsers      Feature = "project-users" // it keeps non-admins' jobs apart, or --task-user says that it need not
	// FeatureLaunch says that the node applies an assignment's Launch. An agent of a release
	// from before that field would ignore it, and so run the task wrongly.
	FeatureLaunch Feature = "launch-options"
	// FeatureGracePeriod says that the node applies an assignment's GracePeriod.
	FeatureGracePeriod Feature = "grace-period"
	// FeatureSignals says that the node applies an assignment's WarnSignal, and orders for signals and new time limits.
	FeatureSignals Feature = "signals"
	// FeatureSteps says that the node gives steps their own devices, and speaks the second version of their protocol.
	FeatureSteps Feature = "step-options"
	// FeatureContainerRoot says that the node applies a confinement's ContainerRoot.
	FeatureContainerRoot Feature = "container-root"
	// FeatureServerMounts says that the node mounts the server's buckets with gcsfuse. An agent of a release
	// from before these would mount Google's bucket of the same name.
	FeatureServerMounts Feature = "server-buckets"
	// FeatureStorageDir says that the node has the folder with the projects' own buckets.
	FeatureStorageDir Feature = "storage-dir"
	// FeatureTaskFiles says that the node applies an assignment's Workdir and Outputs.
	FeatureTaskFiles Feature = "task-files"
	// FeatureStreams says that the node serves exec, port-forward, and steps that start outside their job.
	FeatureStreams Feature = "streams"
	// FeatureSharedSlots says that the node applies an assignment's SlotJobs. No job needs it.
	FeatureSharedSlots Feature = "shared-slots"
	// FeatureReset is that of a VM whose agent can remove what a job has left, so that another can follow.
	FeatureReset Feature = "reset"
)

// ComesWithRelease reports whether a node gains the feature by an upgrade of its agent alone.
func (f Feature) ComesWithRelease() bool {
	switch f {
	case FeatureLaunch, FeatureGracePeriod, FeatureContainerRoot, FeatureSignals, FeatureSteps, FeatureTaskFiles, FeatureStreams:
		return true
	default:
		return false
	}
}

const (
	bucketPrefix   = "bucket:"
	servedPrefix   = "server-bucket:"
	diskPrefix     = "disk:"
	unixUserPrefix = "unix-user:"
)

// BucketFeature is had by a node that maps the bucket to a folder.
func BucketFeature(bucket string) Feature { return Feature(bucketPrefix + bucket) }

// ServedBucketFeature takes the place of BucketFeature in the demand of a job, if the server maps that bucket to a folder.
func ServedBucketFeature(bucket string) Feature { return Feature(servedPrefix + bucket) }

// Bucket is the inverse of BucketFeature and ServedBucketFeature.
func (f Feature) Bucket() (string, bool) {
	if bucket, isServed := strings.CutPrefix(string(f), servedPrefix); isServed {
		return bucket, true
	}
	return strings.CutPrefix(string(f), bucketPrefix)
}

// ServedBucket is Bucket for the server's buckets alone: those that it maps to folders, and the projects' own.
func (f Feature) ServedBucket() (string, bool) {
	bucket, isBucket := f.Bucket()
	_, isProjects := ProjectOfBucket(bucket)
	return bucket, isBucket && isProjects || strings.HasPrefix(string(f), servedPrefix)
}

// BucketsOf lists the buckets that a job with these features mounts.
func BucketsOf(features []Feature) []string {
	var buckets []string
	for _, feature := range features {
		if bucket, ok := feature.Bucket(); ok {
			buckets = append(buckets, bucket)
		}
	}
	return buckets
}

// ServedBucketsOf is BucketsOf for the server's buckets alone.
func ServedBucketsOf(features []Feature) (buckets []string) {
	for _, feature := range features {
		if bucket, isServed := feature.ServedBucket(); isServed {
			buckets = append(buckets, bucket)
		}
	}
	return buckets
}

// MarkServedBuckets records which of the job's buckets the server maps to folders. The job then never gets Google's of those names.
func (d *Demand) MarkServedBuckets(served []string) {
	for i, feature := range d.Features {
		if bucket, isBucket := feature.Bucket(); isBucket && slices.Contains(served, bucket) {
			d.Features[i] = ServedBucketFeature(bucket)
		}
	}
	slices.Sort(d.Features)
}

// DiskFeature stands for a Compute Engine disk or snapshot that holds data. An
// empty folder cannot stand in for one, so own nodes never have it.
func DiskFeature(source string) Feature { return Feature(diskPrefix + source) }

// Disk is the inverse of DiskFeature.
func (f Feature) Disk() (string, bool) { return strings.CutPrefix(string(f), diskPrefix) }

// UnixUserFeature is had by a node that can run tasks as that user. An agent of a release
// from before Unix users never reports one, so it gets no such task.
func UnixUserFeature(name string) Feature { return Feature(unixUserPrefix + name) }

// UnixUser is the inverse of UnixUserFeature.
func (f Feature) UnixUser() (string, bool) { return strings.CutPrefix(string(f), unixUserPrefix) }

// IsOfUsers reports whether the feature is about whom a task runs as.
func (f Feature) IsOfUsers() bool {
	_, isPerson := f.UnixUser()
	return isPerson || f == FeatureUsers
}

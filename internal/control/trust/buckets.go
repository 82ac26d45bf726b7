package trust

import (
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/model"
)

// BucketAccess is the part of one bucket that a caller may use. Whether the caller may write
// as well as read depends on the role alone, which the rule WriteObjects checks.
type BucketAccess struct {
	// Whole says that every object is open to the caller.
	Whole bool
	// Folders are the open ones otherwise, relative to the bucket and without a slash at either end.
	Folders []string
}

// BucketAccess says what of a bucket the caller may use, and refuses if that is nothing.
// It does not look at whether the bucket exists, so its refusal does not reveal that.
func (c Caller) BucketAccess(config *model.ClusterConfig, bucket string) (BucketAccess, error) {
	paths := model.PathsIn(bucket, c.allowedBuckets(config, bucket))
	if len(paths) == 0 {
		return BucketAccess{}, c.RefuseBucket(bucket)
	}
	if slices.Contains(paths, bucket) {
		return BucketAccess{Whole: true}, nil
	}
	var access BucketAccess
	for _, path := range paths {
		access.Folders = append(access.Folders, strings.TrimPrefix(path, bucket+"/"))
	}
	return access, nil
}

func (c Caller) allowedBuckets(config *model.ClusterConfig, bucket string) []string {
	if !c.SeesAll() {
		allowed := config.Project(c.Project).Buckets()
		if c.Trusted { // It is a task of an admin's job, which no allow list binds.
			allowed = slices.Concat(allowed, c.Volumes, []string{"*"})
		}
		return allowed
	}
	if _, isProjects := model.ProjectOfBucket(bucket); isProjects || c.Trusted {
		return []string{bucket}
	}
	var allowed []string
	for _, project := range config.Projects {
		allowed = append(allowed, project.Allow.Buckets...)
	}
	return allowed
}

// RefuseBucket is the refusal of BUCKET or BUCKET/NAME, which says what an admin would have to do.
func (c Caller) RefuseBucket(path string) error {
	who := "the project " + c.Project + " may not"
	if c.SeesAll() {
		who = "no project may"
	}
	return model.PermissionDenied.Errorf("%s use %.200q; an admin must add it to allow.buckets under projects in the cluster file", who, "gs://"+path)
}

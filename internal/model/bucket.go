package model

import (
	"path"
	"slices"
	"strings"
)

const projectBucketPrefix = "candor-"

// ProjectBucket names the bucket that a project has without any set-up.
func ProjectBucket(project string) string { return projectBucketPrefix + project }

// ProjectOfBucket is the inverse of ProjectBucket. A project need not be declared, so every name of that form counts.
func ProjectOfBucket(bucket string) (project string, ok bool) {
	project, ok = strings.CutPrefix(bucket, projectBucketPrefix)
	if !ok || !IsScope(project) {
		return "", false
	}
	return project, true
}

// TrimBucketURL turns a bucket or its folder, as users write it, into BUCKET or BUCKET/DIR.
func TrimBucketURL(remote string) string {
	return strings.Trim(strings.TrimPrefix(remote, "gs://"), "/")
}

// BucketOf returns the bucket of BUCKET or BUCKET/DIR.
func BucketOf(remote string) string {
	bucket, _, _ := strings.Cut(remote, "/")
	return bucket
}

// Buckets lists what a project may use: its own bucket, and the entries of allow.buckets.
func (p Project) Buckets() []string {
	return append(slices.Clip(p.Allow.Buckets), ProjectBucket(p.Name))
}

// PathsIn returns those of the allowed entries that lie in a bucket, each as BUCKET or BUCKET/DIR.
// The entry "*" stands for every bucket but the projects' own, which are shared only by name.
func PathsIn(bucket string, allowed []string) []string {
	_, isProjects := ProjectOfBucket(bucket)
	var paths []string
	for _, entry := range allowed {
		if entry == "*" && !isProjects {
			return []string{bucket}
		}
		entry = path.Clean(entry)
		if entry != "*" && BucketOf(entry) == bucket {
			paths = append(paths, entry)
		}
	}
	return paths
}

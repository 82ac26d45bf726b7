package model

import (
	"encoding/hex"
	"regexp"
	"strings"
	"sync"
)

// The limits of a job's working folder, which hold where it is packed and again where it is unpacked.
const (
	MaxWorkdirBytes     = 2 << 30 // of all files together
	MaxWorkdirEntries   = 100_000 // files, links and folders
	MaxWorkdirPathBytes = 1024
	// MaxArchiveBytes holds for an archive with or without its compression. It leaves room for tar's headers.
	MaxArchiveBytes = 3 << 30
)

// Object names an object in a bucket.
type Object struct{ Bucket, Name string }

// ParseObject reads gs://BUCKET/NAME. It takes only the shortest spelling of a name, so that equal objects have equal URLs.
func ParseObject(url string) (object Object, ok bool) {
	path, hasScheme := strings.CutPrefix(url, "gs://")
	for part := range strings.SplitSeq(path, "/") {
		if part == "" || part == "." || part == ".." {
			return Object{}, false
		}
	}
	bucket, name, hasName := strings.Cut(path, "/")
	return Object{Bucket: bucket, Name: name}, hasScheme && hasName
}

func (o Object) String() string { return "gs://" + o.Bucket + "/" + o.Name }

// UploadObject is where --upload keeps the archive with a SHA-256 digest.
func UploadObject(project string, digest []byte) Object {
	return Object{Bucket: ProjectBucket(project), Name: UploadsFolder + hex.EncodeToString(digest) + ".tar.zst"}
}

var uploadPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^` + UploadsFolder + `([0-9a-f]{64})\.tar\.zst$`)
})

// UploadDigest is the inverse of UploadObject. It is nil for an object that --upload would not have named.
func (o Object) UploadDigest() []byte {
	match := uploadPattern().FindStringSubmatch(o.Name)
	if _, isProjects := ProjectOfBucket(o.Bucket); !isProjects || match == nil {
		return nil
	}
	digest, _ := hex.DecodeString(match[1]) // The pattern has checked it.
	return digest
}

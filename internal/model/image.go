package model

import "strings"

// Images are the digests that a job's tasks run, by the image's name as the job has it.
// The map is shared, so it is replaced and never changed.
type Images map[string]string

// ResolvedImage is what a machine has found under an image's name. The first that the
// engine hears of holds for the whole job.
type ResolvedImage struct {
	Name string `json:"name"`
	// Digest is REPOSITORY@DIGEST, or the id of an image that came from no registry.
	Digest string `json:"digest"`
	// Caveat says why the machine's own copy was taken, which may not be the newest.
	Caveat string `json:"caveat,omitempty"`
}

// IsRegistryDigest reports whether a ResolvedImage's Digest can be pulled.
func IsRegistryDigest(digest string) bool { return strings.Contains(digest, "@") }

package model

import "strings"

// Images maps each image's name, as the job gives it, to the digest that the job's tasks run.
// Goroutines share the map, so replace it with a copy and never change it.
type Images map[string]string

// ResolvedImage is the digest that a node has found for an image's name. The first one
// that the engine receives is used for the whole job.
type ResolvedImage struct {
	Name string `json:"name"`
	// Digest is REPOSITORY@DIGEST, or the id of an image that came from no registry.
	Digest string `json:"digest"`
	// Caveat says why the node used its cached copy, which may not be the newest.
	Caveat string `json:"caveat,omitempty"`
}

// IsRegistryDigest reports whether a ResolvedImage's Digest can be pulled.
func IsRegistryDigest(digest string) bool { return strings.Contains(digest, "@") }

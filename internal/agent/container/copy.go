package container

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/distribution/reference"

	"github.com/candor-batch/candor/internal/model"
)

// nodeCopy is an image that the node has.
type nodeCopy struct {
	id      string
	tags    []string
	digests []string // each is REPOSITORY@DIGEST, from a pull or a push
}

// findCopy returns the node's copy of an image. It returns nil if there is none, or if arch is set and the copy has another.
func (e *Engine) findCopy(ctx context.Context, name, arch string) (*nodeCopy, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	image, err := e.api.ImageInspect(ctx, name)
	switch {
	case errdefs.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("look for the image %s: %w", name, err)
	case arch != "" && arch != image.Architecture:
		return nil, nil
	}
	digests := slices.DeleteFunc(image.RepoDigests, e.isLocalName)
	return &nodeCopy{id: image.ID, tags: image.RepoTags, digests: digests}, nil
}

// isLocalName reports whether a name is one that Podman gives to an image that was built on the node.
// Unlike Docker, it lists a digest for such an image too.
func (e *Engine) isLocalName(image string) bool {
	return e.isPodman && strings.HasPrefix(image, "localhost/")
}

// repositoryOf returns an image's full name without its tag or digest.
func repositoryOf(image string) string {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return ""
	}
	return named.Name()
}

// origin returns the digest that the copy was pulled by. It is empty if an operator has built,
// loaded or tagged the image under this name. All projects may use such an image.
func (c *nodeCopy) origin(name string) string {
	if model.IsRegistryDigest(name) {
		return name
	}
	ofSameRepository := func(other string) bool { return repositoryOf(other) == repositoryOf(name) }
	if at := slices.IndexFunc(c.digests, ofSameRepository); at >= 0 {
		return c.digests[at]
	}
	if c.isTagged(name) || len(c.digests) == 0 {
		return ""
	}
	return c.digests[0]
}

// isTagged reports whether name is one of the copy's tags, and not its digest, its id or a prefix of its id.
func (c *nodeCopy) isTagged(name string) bool {
	fullName := func(image string) string {
		named, err := reference.ParseDockerRef(image)
		if err != nil {
			return ""
		}
		return named.String()
	}
	return slices.ContainsFunc(c.tags, func(tag string) bool { return fullName(tag) == fullName(name) })
}

// namesRegistry reports whether an image's name begins with the host of a registry other than Docker Hub.
func namesRegistry(image string) bool {
	return !strings.HasPrefix(repositoryOf(image), "docker.io/")
}

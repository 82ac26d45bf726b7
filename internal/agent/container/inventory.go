package container

import (
	"context"
	"fmt"
	"slices"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"
)

// Inventory names all that an engine holds besides pulled images and plugins' volumes, whoever has made it.
type Inventory struct {
	Containers, Networks, Volumes []string

	Builds []Build
}

// Build is an image that was built, loaded or tagged on the node. A job that names its tag
// runs it, and asks no registry.
type Build struct{ Tag, ID string }

// Without returns what an earlier inventory does not have.
func (i Inventory) Without(earlier Inventory) Inventory {
	return Inventory{
		Containers: without(i.Containers, earlier.Containers),
		Networks:   without(i.Networks, earlier.Networks),
		Volumes:    without(i.Volumes, earlier.Volumes),
		Builds:     without(i.Builds, earlier.Builds),
	}
}

func without[T comparable](items, others []T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return slices.Contains(others, item) })
}

// Inventory lists what the engine holds, once the containers of tasks that have ended are gone.
func (e *Engine) Inventory(ctx context.Context) (found Inventory, err error) {
	if err := e.lateRemovals.await(ctx); err != nil {
		return found, fmt.Errorf("wait for the removal of containers: %w", err)
	}
	containers, err := e.api.ContainerList(ctx, client.ContainerListOptions{All: true})
	if err != nil {
		return found, fmt.Errorf("list containers: %w", err)
	}
	for _, c := range containers.Items {
		found.Containers = append(found.Containers, c.ID)
	}
	networks, err := e.api.NetworkList(ctx, client.NetworkListOptions{})
	if err != nil {
		return found, fmt.Errorf("list networks: %w", err)
	}
	for _, network := range networks.Items {
		found.Networks = append(found.Networks, network.Name) // The default bridge gets a new id when the engine restarts.
	}
	volumes, err := e.api.VolumeList(ctx, client.VolumeListOptions{})
	if err != nil {
		return found, fmt.Errorf("list volumes: %w", err)
	}
	for _, volume := range volumes.Items {
		// A plugin's volume may be shared with other machines, and its removal may delete the data.
		if volume.Driver == "local" {
			found.Volumes = append(found.Volumes, volume.Name)
		}
	}
	found.Builds, err = e.builds(ctx)
	return found, err
}

func (e *Engine) builds(ctx context.Context) (builds []Build, err error) {
	images, err := e.api.ImageList(ctx, client.ImageListOptions{})
	if err != nil {
		return nil, fmt.Errorf("list images: %w", err)
	}
	for _, image := range images.Items {
		own := nodeCopy{id: image.ID, tags: image.RepoTags, digests: slices.DeleteFunc(image.RepoDigests, e.isLocalName)}
		for _, tag := range own.tags {
			isName := repositoryOf(tag) != "" // An older engine lists "<none>:<none>".
			if isName && own.origin(tag) == "" {
				builds = append(builds, Build{Tag: tag, ID: image.ID})
			}
		}
	}
	return builds, nil
}

// Remove kills and removes all that an inventory names.
func (e *Engine) Remove(ctx context.Context, unwanted Inventory) error {
	for _, id := range unwanted.Containers {
		if err := e.removeContainer(ctx, id); err != nil {
			return fmt.Errorf("remove container %.12s: %w", id, err)
		}
	}
	for _, name := range unwanted.Networks {
		_, err := e.api.NetworkRemove(ctx, name, client.NetworkRemoveOptions{})
		if err != nil && !errdefs.IsNotFound(err) {
			return fmt.Errorf("remove network %s: %w", name, err)
		}
	}
	for _, name := range unwanted.Volumes {
		_, err := e.api.VolumeRemove(ctx, name, client.VolumeRemoveOptions{})
		if err != nil && !errdefs.IsNotFound(err) {
			return fmt.Errorf("remove volume %s: %w", name, err)
		}
	}
	for _, build := range unwanted.Builds {
		_, err := e.api.ImageRemove(ctx, build.Tag, client.ImageRemoveOptions{})
		if err != nil && !errdefs.IsNotFound(err) {
			return fmt.Errorf("remove image %s: %w", build.Tag, err)
		}
	}
	return nil
}

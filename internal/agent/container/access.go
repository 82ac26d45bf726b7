package container

import (
	"context"
	"errors"
	"slices"
	"strings"
	"syscall"
)

// Projects share a node's images. A confined task, which is one that a non-admin submitted,
// may run an image that came from a registry only if it could pull that image itself.

// checkAccess fails unless the task may use an image that the node already has. origin is the
// name that the image was pulled by, and id is the engine's id for it.
func (s *imageSearch) checkAccess(ctx context.Context, origin, id string) error {
	if s.config.Confinement == nil {
		return nil
	}
	if slices.Contains(s.config.Pulls.lookUp(repositoryOf(origin)).Public, id) {
		return nil
	}
	err := s.engine.askRegistry(ctx, s.keyFor(origin))
	if err == nil {
		return s.recordAccess(origin, id)
	}
	_, err = s.fallBackToCopy(err, origin, id)
	return err
}

// fallBackToCopy decides whether the task may run the node's copy of an image after a pull has
// failed. If it may, the first result is the failure to tell the user of. Otherwise it returns an error.
func (s *imageSearch) fallBackToCopy(pullErr error, origin, id string) (*PullError, error) {
	failure, fromRegistry := errors.AsType[*PullError](pullErr)
	if !fromRegistry || strings.Contains(failure.Answer, syscall.ENOSPC.Error()) {
		return nil, pullErr
	}
	if confinement := s.config.Confinement; confinement != nil && failure.isRefusal() {
		if err := s.config.Pulls.refused(repositoryOf(origin), confinement.Project); err != nil {
			return nil, err
		}
	}
	if !s.admits(origin, id) {
		return nil, &PullError{Image: s.wanted.image, Answer: failure.Answer}
	}
	return failure, nil
}

// admits reports whether the task may use the node's copy of an image without asking its registry.
func (s *imageSearch) admits(origin, id string) bool {
	confinement := s.config.Confinement
	return confinement == nil || s.config.Pulls.admits(repositoryOf(origin), id, confinement.Project)
}

// recordAccess notes that the registry has given the task an image.
func (s *imageSearch) recordAccess(origin, id string) error {
	if !s.wanted.hasLogin() {
		return s.config.Pulls.pulledAnonymously(repositoryOf(origin), id)
	}
	project := ""
	if s.config.Confinement != nil {
		project = s.config.Confinement.Project
	}
	return s.config.Pulls.pulledWithLogin(repositoryOf(origin), project)
}

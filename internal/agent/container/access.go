package container

import (
	"context"
	"errors"
	"slices"
	"strings"
	"syscall"
)

// Projects share a node's images. A confined task may run one that came from a registry
// only if it could pull that image itself.

// checkAccess has a confined task show that it could pull an image that the node has.
func (s *imageSearch) checkAccess(ctx context.Context, origin, id string) error {
	if s.config.Confinement == nil || slices.Contains(s.config.Pulls.lookUp(repositoryOf(origin)).Public, id) {
		return nil
	}
	err := s.engine.askRegistry(ctx, s.keyFor(origin))
	if err == nil {
		return s.recordAccess(origin, id)
	}
	_, err = s.excuse(err, origin, id)
	return err
}

// excuse decides whether the node's copy may stand in for a pull that has failed. If not, it returns an error.
func (s *imageSearch) excuse(pullErr error, origin, id string) (*PullError, error) {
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

// admits reports whether the task may use an image of the node's without asking its registry.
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

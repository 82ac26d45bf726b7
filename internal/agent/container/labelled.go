package container

import (
	"context"
	"errors"
	"fmt"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
	"golang.org/x/sync/errgroup"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/runflags"
)

const (
	agentLabel   = runflags.LabelPrefix + "agent"
	attemptLabel = runflags.LabelPrefix + "attempt"
)

func attemptName(id model.AttemptID) string {
	return fmt.Sprintf("%d-%d-%d", id.Job, id.Task, id.Number)
}

func (e *Engine) ofAgent() client.Filters {
	return client.Filters{}.Add("label", agentLabel+"="+e.agentID)
}

func (e *Engine) ofAttempt(id model.AttemptID) client.Filters {
	return e.ofAgent().Add("label", attemptLabel+"="+attemptName(id))
}

// pause freezes an attempt's running containers.
func (e *Engine) pause(ctx context.Context, id model.AttemptID) error {
	return e.each(ctx, "pause", e.ofAttempt(id), func(ctx context.Context, c container.Summary) error {
		if c.State != container.StateRunning {
			return nil
		}
		_, err := e.api.ContainerPause(ctx, c.ID, client.ContainerPauseOptions{})
		return ignoreLostRace(err)
	})
}

// unpause lets an attempt's containers go on.
func (e *Engine) unpause(ctx context.Context, id model.AttemptID) error {
	return e.each(ctx, "unpause", e.ofAttempt(id), func(ctx context.Context, c container.Summary) error {
		if c.State != container.StatePaused {
			return nil
		}
		_, err := e.api.ContainerUnpause(ctx, c.ID, client.ContainerUnpauseOptions{})
		return ignoreLostRace(err)
	})
}

// remove kills and removes an attempt's containers and network.
func (e *Engine) remove(ctx context.Context, id model.AttemptID) error {
	return e.removeMatching(ctx, e.ofAttempt(id))
}

// RemoveAll kills and removes the containers and networks of all attempts that were ever run with this id.
func (e *Engine) RemoveAll(ctx context.Context) error {
	return e.removeMatching(ctx, e.ofAgent())
}

func (e *Engine) removeMatching(ctx context.Context, labels client.Filters) error {
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	err := e.each(ctx, "remove", labels, func(ctx context.Context, c container.Summary) error {
		return e.removeContainer(ctx, c.ID)
	})
	if err != nil {
		return err
	}
	networks, err := e.api.NetworkList(ctx, client.NetworkListOptions{Filters: labels})
	if err != nil {
		return fmt.Errorf("list networks: %w", err)
	}
	for _, network := range networks.Items {
		_, err := e.api.NetworkRemove(ctx, network.ID, client.NetworkRemoveOptions{})
		if err != nil && !errdefs.IsNotFound(err) {
			return fmt.Errorf("remove network %s: %w", network.Name, err)
		}
	}
	return nil
}

// removeContainer returns once the container is gone, whoever removes it.
func (e *Engine) removeContainer(ctx context.Context, id string) error {
	_, err := e.api.ContainerRemove(ctx, id, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	if errdefs.IsConflict(err) { // Its removal is under way.
		_, err = exitCode(e.api.ContainerWait(ctx, id, client.ContainerWaitOptions{Condition: container.WaitConditionRemoved}))
	}
	if errdefs.IsNotFound(err) {
		return nil
	}
	return err
}

// each calls act for every container with these labels, even if it fails for some.
func (e *Engine) each(ctx context.Context, verb string, labels client.Filters, act func(context.Context, container.Summary) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	list, err := e.api.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: labels})
	if err != nil {
		return fmt.Errorf("list containers to %s: %w", verb, err)
	}
	var group errgroup.Group
	group.SetLimit(8)
	for _, c := range list.Items {
		group.Go(func() error {
			if err := act(ctx, c); err != nil {
				return fmt.Errorf("%s container %.12s: %w", verb, c.ID, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// ignoreLostRace drops the error of acting on a container that has just ended, or that
// someone else has just put in the wanted state.
func ignoreLostRace(err error) error {
	if errdefs.IsNotFound(err) || errdefs.IsConflict(err) {
		return nil
	}
	return err
}

func exitCode(wait client.ContainerWaitResult) (int, error) {
	select {
	case err := <-wait.Error:
		return 0, err
	case exit := <-wait.Result:
		if exit.Error != nil && exit.Error.Message != "" {
			return 0, errors.New(exit.Error.Message)
		}
		return int(exit.StatusCode), nil
	}
}

package agent

import (
	"context"
	"reflect"
	"time"

	"github.com/candor-batch/candor/internal/agent/container"
	"github.com/candor-batch/candor/internal/model"
)

// surveyInterval is how soon a node notices a full disk, or an engine that has
// come or gone, when no failed launch tells it.
const surveyInterval = 5 * time.Second

// survey is what may change about a node while its agent runs, devices aside.
type survey struct {
	features  []model.Feature
	lacks     map[model.Feature]string
	diskFault string
}

func (s *status) keepChecking(ctx context.Context) {
	ticker := time.NewTicker(surveyInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-s.recheck:
		}
		s.look(ctx)
	}
}

func (s *status) look(ctx context.Context) {
	now := survey{diskFault: s.diskFault()}
	now.features, now.lacks = s.node.Volumes.Probe()
	offer := func(feature model.Feature, err error) {
		if err != nil {
			now.lacks[feature] = err.Error()
		} else {
			now.features = append(now.features, feature)
		}
	}
	offer(model.FeatureContainers, s.reachEngine(ctx))
	offer(model.FeatureLaunch, nil)
	offer(model.FeatureSSH, s.sshErr)
	offer(model.FeatureUsers, s.node.Users.Isolation())

	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() != nil || reflect.DeepEqual(now, s.survey) {
		return
	}
	s.setDiskFault(now.diskFault)
	s.survey = now
	signal(s.changed)
}

// reachEngine checks on the container engine. When it first finds one, it removes
// what an earlier agent left there.
func (s *status) reachEngine(ctx context.Context) error {
	if s.engine != nil { // Only this goroutine sets it, so no lock is needed.
		return s.engine.Ping(ctx)
	}
	engine, err := container.Connect(ctx, s.folder.instance())
	if err != nil {
		return err
	}
	if err := engine.RemoveAll(ctx); err != nil {
		s.logger.Warn("could not remove the containers of an earlier agent", "error", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.engine = engine
	return nil
}

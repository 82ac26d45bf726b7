package agent

import (
	"context"
	"reflect"
	"time"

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
	now := survey{diskFault: s.node.DiskFault()}
	now.features, now.lacks = s.node.Probe(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() != nil || reflect.DeepEqual(now, s.survey) {
		return
	}
	s.setDiskFault(now.diskFault)
	s.survey = now
	signal(s.changed)
}

package server

import (
	"context"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

func (p *parts) isReady(ctx context.Context) error {
	select {
	case <-p.ready:
	default:
		return model.Unavailable.Errorf("the server is starting")
	}
	if err := p.store.Ping(ctx); err != nil {
		return model.Unavailable.Errorf("the database cannot be reached: %s", store.Symptom(err))
	}
	return nil
}

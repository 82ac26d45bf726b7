package server

import (
	"context"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

// isReady is what /readyz answers. Anyone may ask, so its errors name no address or path.
func (p *parts) isReady(ctx context.Context) error {
	select {
	case <-p.ready:
	default:
		return model.Unavailable.Errorf("the server is starting")
	}
	fault := p.engine.Fault()
	if p.isDiskFull() || store.IsDiskFull(fault) {
		return rest.ErrDiskFull
	}
	if err := p.store.Ping(ctx); err != nil {
		return model.Unavailable.Errorf("the database cannot be reached: %s", store.Symptom(err))
	}
	if store.IsOutage(fault) {
		return model.Unavailable.Errorf("the database cannot be reached: %s", store.Symptom(fault))
	}
	if fault != nil {
		return model.Unavailable.Errorf("the scheduler has failed and is starting again; the server's log says why")
	}
	return nil
}

func (p *parts) isDiskFull() bool {
	if disk := p.logs.Disk; disk != nil && disk.IsFull() {
		return true
	}
	return p.logs.IsDiskFull()
}

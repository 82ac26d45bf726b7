package server

import (
	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/control/logs"
)

// wireStorage sets up the parts that take in logs and remove old rows.
func (p *parts) wireStorage() error {
	notify := func(job int64) { p.engine.Notify(job, engine.Logged) }
	p.logs = &logs.Service{Options: logs.Options{Store: p.store, Notify: notify}}
	p.engine.Duties = append(p.engine.Duties, janitor(p.store, p.config.Retention, p.config.Logger))
	return nil
}

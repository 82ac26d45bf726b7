package server

import (
	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/control/janitor"
	"github.com/candor-batch/candor/internal/control/logs"
	"github.com/candor-batch/candor/internal/shared/datadir"
)

// wireStorage sets up the parts that take in logs and remove old rows.
func (p *parts) wireStorage() {
	var disk *logs.Disk
	if p.config.DatabaseURL == "" {
		disk = logs.NewDisk(p.config.DataDir.Path(datadir.Postgres), p.config.DiskReserveMiB<<20)
	}
	p.logs = logs.New(logs.Options{
		Store:  p.store,
		Config: p.engine.Config,
		Disk:   disk,
		Notify: func(job int64) { p.engine.Notify(job, engine.Logged) },
		Logger: p.config.Logger,
	})
	cleaner := &janitor.Janitor{
		Store:      p.store,
		Retention:  p.config.Retention,
		Disk:       disk,
		IsDiskFull: p.logs.IsDiskFull,
		Logger:     p.config.Logger,
	}
	p.engine.Duties = append(p.engine.Duties, cleaner.Run)
}

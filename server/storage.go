package server

import (
	"context"
	"math"

	"github.com/candor-batch/candor/internal/control/buckets"
	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/control/janitor"
	"github.com/candor-batch/candor/internal/control/logs"
	"github.com/candor-batch/candor/internal/control/outputs"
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
		Outputs:    p.outputs,
		Logger:     p.config.Logger,
	}
	p.engine.Duties = append(p.engine.Duties, cleaner.Run)
}

// wireBuckets sets up the service that keeps objects in folders.
func (p *parts) wireBuckets() (err error) {
	c := p.config
	private := []string{string(c.DataDir)}
	if c.TLSKey != "" {
		private = append(private, c.TLSKey)
	}
	quota := func(_ context.Context, project string) (int64, error) {
		return int64(math.Ceil(p.engine.Config().Project(project).MaxStorageGiB * (1 << 30))), nil
	}
	p.buckets, err = buckets.New(buckets.Config{
		Store: p.store, Folders: c.Buckets, StorageDir: c.storageDir(), Private: private,
		Reserve: c.DiskReserveMiB << 20, Quota: quota, Logger: c.Logger,
	})
	p.outputs = &outputs.Service{Store: p.store, Buckets: p.buckets}
	return err
}

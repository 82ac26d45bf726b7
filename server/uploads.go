package server

import "github.com/candor-batch/candor/internal/control/uploads"

// wireUploads sets up the service that keeps the archives of jobs' working folders.
func (p *parts) wireUploads() {
	service := &uploads.Service{Buckets: p.buckets, Store: p.store, Logger: p.config.Logger}
	p.jobs.Uploads = service
	p.engine.Duties = append(p.engine.Duties, service.Run)
}

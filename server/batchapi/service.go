// Package batchapi is Google Cloud Batch v1. Service turns its methods into calls of
// package jobs and of the store, and answers in Google's types. Routes serves the methods
// over REST, and package grpcapi over gRPC. It is internal to Candor.
package batchapi

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/control/jobs"
	"github.com/candor-batch/candor/store"
)

// Service answers callers whose tokens have been checked.
type Service struct {
	store  *store.Store
	engine *engine.Engine
	jobs   *jobs.Service
}

// New returns a service.
func New(s *store.Store, e *engine.Engine, j *jobs.Service) *Service {
	return &Service{store: s, engine: e, jobs: j}
}

// List is what every list method is asked.
type List struct {
	Project, Location string
	Filter, OrderBy   string
	PageSize          int
	PageToken         string
}

// stamp never gives a whole second: protojson would leave the fraction out, and
// some clients cannot read a time without one.
func stamp(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	if t.Nanosecond() == 0 {
		t = t.Add(time.Nanosecond)
	}
	return timestamppb.New(t)
}

// Package batchapi is Google Cloud Batch v1. Service holds the methods, in
// Google's types and free of any transport; Routes serves them over REST. It is
// internal to Candor.
package batchapi

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/provisioner"
	"github.com/candor-batch/candor/store"
)

// Service answers callers whose tokens have been checked.
type Service struct {
	store    *store.Store
	engine   *engine.Engine
	machines *provisioner.Reconciler
	pending  chan *submission
}

// New returns a service. It accepts jobs while Run runs.
func New(s *store.Store, e *engine.Engine, machines *provisioner.Reconciler) *Service {
	return &Service{store: s, engine: e, machines: machines, pending: make(chan *submission, maxBatch)}
}

func checkScope(project, location string) error {
	return cmp.Or(jobspec.CheckScope("the project", project), jobspec.CheckScope("the location", location))
}

// checkListScope also takes "-", for all.
func checkListScope(project, location string) error {
	named := func(scope string) string {
		if scope == store.AnyScope {
			return "any"
		}
		return scope
	}
	return checkScope(named(project), named(location))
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

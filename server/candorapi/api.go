// Package candorapi serves Candor's own routes, under /candor/v1. It is internal to Candor.
package candorapi

import (
	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/control/jobs"
	"github.com/candor-batch/candor/internal/control/outputs"
	"github.com/candor-batch/candor/internal/control/vault"
	"github.com/candor-batch/candor/internal/shared/version"
	"github.com/candor-batch/candor/provisioner"
	"github.com/candor-batch/candor/server/auth"
	"github.com/candor-batch/candor/server/batchapi"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

// API is what the routes work with.
type API struct {
	Store    *store.Store
	Engine   *engine.Engine
	Jobs     *jobs.Service
	Outputs  *outputs.Service
	Batch    *batchapi.Service
	Machines *provisioner.Reconciler
	Vault    *vault.Vault
	Guard    *auth.Guard
}

func getVersion(*rest.Request) (any, error) {
	return object{"version": version.String()}, nil
}

// object is an answer that needs no type of its own.
type object = map[string]any

// listed turns a nil list, which JSON would show as null, into an empty one.
func listed[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

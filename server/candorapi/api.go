// Package candorapi serves Candor's own routes, under /candor/v1. It is internal to Candor.
package candorapi

import (
	"github.com/candor-batch/candor/internal/control/engine"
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
	Batch    *batchapi.Service
	Machines *provisioner.Reconciler
	Vault    *vault.Vault
	Guard    *auth.Guard
}

// Routes serves the routes.
func (a *API) Routes(router *rest.Router) {
	router.Handle("listJobSummaries", auth.Read, a.listJobSummaries)
	router.Handle("getJobSummary", auth.Read, a.getJobSummary)
	router.Handle("waitForJob", auth.Read, a.waitForJob)
	router.Handle("watchJob", auth.Read, a.watchJob)
	router.Handle("listAttempts", auth.Read, a.listAttempts)
	router.Handle("readLogs", auth.Read, a.readLogs)
	router.Handle("explainJob", auth.Read, a.explainJob)
	router.Handle("checkJob", auth.Submit, a.checkJob)
	router.Handle("holdJob", auth.Submit, a.holdJob)
	router.Handle("releaseJob", auth.Submit, a.releaseJob)
	router.Handle("retryJob", auth.Submit, a.retryJob)
	router.Handle("requeueJob", auth.Submit, a.requeueJob)
	router.Handle("cancelTasks", auth.Submit, a.cancelTasks)
	router.Handle("listLiveJobs", auth.Read, a.listLiveJobs)
	router.Handle("listJobRecords", auth.Read, a.listJobRecords)
	router.Handle("listSteps", auth.Read, a.listSteps)
	router.Handle("getProfile", auth.Read, a.getProfile)
	router.Handle("getTaskStates", auth.Read, newTaskStates(a.Store).get)
	router.Handle("findLogTail", auth.Read, a.findLogTail)
	router.Handle("downloadLog", auth.Read, a.downloadLog)
	router.Handle("downloadProfile", auth.Read, a.downloadProfile)
	router.Handle("listMachines", auth.Read, a.listMachines)

	router.Handle("getCluster", auth.Administer, func(*rest.Request) (any, error) { return a.Engine.Config(), nil })
	router.Handle("applyCluster", auth.Administer, a.applyCluster)
	router.Handle("removeClusterEntry", auth.Administer, a.removeClusterEntry)
	router.Handle("listQueues", auth.Read, a.listQueues)
	router.Handle("listQuotas", auth.Read, a.listQuotas)
	router.Handle("listReservations", auth.Read, a.listReservations)

	router.Handle("listNodes", auth.Read, a.listNodes)
	router.Handle("getNode", auth.Read, a.getNode)
	router.Handle("drainNode", auth.Administer, a.drainNode)
	router.Handle("resumeNode", auth.Administer, func(r *rest.Request) (any, error) {
		return a.Engine.Resume(r.Context(), r.Path("node"))
	})
	router.Handle("clearDevice", auth.Administer, func(r *rest.Request) (any, error) {
		return a.Engine.ClearDevice(r.Context(), r.Path("node"), r.Path("device"))
	})
	router.Handle("removeNode", auth.Administer, func(r *rest.Request) (any, error) {
		return rest.Empty, a.Engine.RemoveNode(r.Context(), r.Path("node"))
	})

	router.Handle("getCaller", auth.Read, getCaller)
	router.Handle("createToken", auth.Manage, a.createToken)
	router.Handle("exchangeToken", auth.Read, a.exchangeToken)
	router.Handle("listTokens", auth.Manage, a.listTokens)
	router.Handle("revokeToken", auth.Manage, a.revokeToken)
	router.Handle("readAudit", auth.Administer, a.readAudit)
	router.Handle("listSecrets", auth.Submit, a.listSecrets)
	router.Handle("setSecret", auth.Manage, a.setSecret)
	router.Handle("deleteSecret", auth.Manage, func(r *rest.Request) (any, error) {
		return rest.Empty, a.Store.DeleteSecret(r.Context(), r.Path("project"), r.Path("secret"))
	})
	router.Handle("getVersion", auth.Read, func(*rest.Request) (any, error) {
		return object{"version": version.String()}, nil
	})
}

// object is an answer that needs no type of its own.
type object = map[string]any

// listed is never nil, which JSON would show as null.
func listed[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

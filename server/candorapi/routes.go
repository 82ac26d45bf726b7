package candorapi

import (
	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/server/rest"
)

// Routes declares the routes.
func (a *API) Routes() []rest.Route {
	return []rest.Route{
		// Reading jobs.
		{Operation: "listJobSummaries", Rule: trust.Read, ServedBy: rest.AnyServer, Handler: a.listJobSummaries},
		{Operation: "listFilterValues", Rule: trust.Read, ServedBy: rest.AnyServer, Handler: a.listFilterValues},
		{Operation: "getJobSummary", Rule: trust.Read, ServedBy: rest.AnyServer, Handler: a.getJobSummary},
		{Operation: "listJobRecords", Rule: trust.Read, ServedBy: rest.AnyServer, Handler: a.listJobRecords},
		{Operation: "listLiveJobs", Rule: trust.Read, ServedBy: rest.Leader, Handler: a.listLiveJobs},
		{Operation: "explainJob", Rule: trust.Read, ServedBy: rest.Leader, Handler: a.explainJob},
		{Operation: "explainTask", Rule: trust.Read, ServedBy: rest.Leader, Handler: a.explainTask},
		{Operation: "waitForJob", Rule: trust.Read, ServedBy: rest.AnyServer, Load: rest.LongLived, Handler: a.waitForJob},
		{Operation: "watchJob", Rule: trust.Read, ServedBy: rest.AnyServer, Load: rest.LongLived, Handler: a.watchJob},

		// Reading tasks, and their logs, profiles and outputs.
		{Operation: "getTaskStates", Rule: trust.Read, ServedBy: rest.AnyServer, Handler: newTaskStates(a.Store).get},
		{Operation: "listAttempts", Rule: trust.Read, ServedBy: rest.AnyServer, Handler: a.listAttempts},
		{Operation: "listSteps", Rule: trust.Read, ServedBy: rest.AnyServer, Handler: a.listSteps},
		{Operation: "readLogs", Rule: trust.Read, ServedBy: rest.AnyServer, Load: rest.LongLived, Handler: a.readLogs},
		{Operation: "findLogTail", Rule: trust.Read, ServedBy: rest.AnyServer, Handler: a.findLogTail},
		{Operation: "downloadLog", Rule: trust.Read, ServedBy: rest.AnyServer, Handler: a.downloadLog},
		{Operation: "getProfile", Rule: trust.Read, ServedBy: rest.AnyServer, Handler: a.getProfile},
		{Operation: "downloadProfile", Rule: trust.Read, ServedBy: rest.AnyServer, Handler: a.downloadProfile},
		{Operation: "listOutputs", Rule: trust.Read, ServedBy: rest.AnyServer, Handler: a.listOutputs},
		{Operation: "downloadOutput", Rule: trust.Read, ServedBy: rest.AnyServer, Load: rest.LongLived, Handler: a.downloadOutput()},

		// Checking and changing jobs. A check or a renewal stores nothing, so it is not audited. The engine audits cancels, updates and signals itself.
		{Operation: "checkJob", Rule: trust.Submit, ServedBy: rest.Leader, Unaudited: true, Handler: a.checkJob},
		{Operation: "holdJob", Rule: trust.Submit, ServedBy: rest.Leader, Handler: a.holdJob},
		{Operation: "releaseJob", Rule: trust.Submit, ServedBy: rest.Leader, Handler: a.releaseJob},
		{Operation: "retryJob", Rule: trust.Submit, ServedBy: rest.Leader, Handler: a.retryJob},
		{Operation: "requeueJob", Rule: trust.Submit, ServedBy: rest.Leader, Handler: a.requeueJob},
		{Operation: "cancelTasks", Rule: trust.Submit, ServedBy: rest.Leader, Unaudited: true, Handler: a.cancelTasks},
		{Operation: "cancelJobs", Rule: trust.Submit, ServedBy: rest.Leader, Unaudited: true, Handler: a.cancelJobs},
		{Operation: "updateJob", Rule: trust.Submit, ServedBy: rest.Leader, Unaudited: true, Handler: a.updateJob},
		{Operation: "signalJob", Rule: trust.Submit, ServedBy: rest.Leader, Unaudited: true, Handler: a.signalJob},
		{Operation: "renewJob", Rule: trust.Submit, ServedBy: rest.Leader, Unaudited: true, Handler: a.renewJob},
		{Operation: "endJob", Rule: trust.Submit, ServedBy: rest.Leader, Handler: a.endJob},

		// Accounts of use.
		{Operation: "getUsage", Rule: trust.Read, ServedBy: rest.AnyServer, Handler: a.getUsage},
		{Operation: "listUsageRecords", Rule: trust.Read, ServedBy: rest.AnyServer, Handler: a.listUsageRecords},
		{Operation: "getCapacity", Rule: trust.Read, ServedBy: rest.AnyServer, Handler: a.getCapacity},

		// The cluster.
		{Operation: "getVersion", Rule: trust.Read, ServedBy: rest.AnyServer, Handler: getVersion},
		{Operation: "getCluster", Rule: trust.Administer, ServedBy: rest.Leader, Handler: a.getCluster},
		{Operation: "applyCluster", Rule: trust.Administer, ServedBy: rest.Leader, Handler: a.applyCluster},
		{Operation: "editCluster", Rule: trust.Administer, ServedBy: rest.Leader, Handler: a.editCluster},
		{Operation: "removeClusterEntry", Rule: trust.Administer, ServedBy: rest.Leader, Handler: a.removeClusterEntry},
		{Operation: "listQueues", Rule: trust.Read, ServedBy: rest.Leader, Handler: a.listQueues},
		{Operation: "listProjects", Rule: trust.Read, ServedBy: rest.Leader, Handler: a.listProjects},
		{Operation: "listQuotas", Rule: trust.Read, ServedBy: rest.Leader, Handler: a.listQuotas},
		{Operation: "listReservations", Rule: trust.Read, ServedBy: rest.Leader, Handler: a.listReservations},

		// Nodes and machines.
		{Operation: "listMachines", Rule: trust.Read, ServedBy: rest.AnyServer, Handler: a.listMachines},
		{Operation: "listNodes", Rule: trust.Read, ServedBy: rest.Leader, Handler: a.listNodes},
		{Operation: "getNode", Rule: trust.Read, ServedBy: rest.Leader, Handler: a.getNode},
		{Operation: "drainNode", Rule: trust.Administer, ServedBy: rest.Leader, Handler: a.drainNode},
		{Operation: "resumeNode", Rule: trust.Administer, ServedBy: rest.Leader, Handler: a.resumeNode},
		{Operation: "clearDevice", Rule: trust.Administer, ServedBy: rest.Leader, Handler: a.clearDevice},
		{Operation: "removeNode", Rule: trust.Administer, ServedBy: rest.Leader, Handler: a.removeNode},

		// Tokens and the audit log.
		{Operation: "getCaller", Rule: trust.Read, ServedBy: rest.AnyServer, Handler: getCaller},
		{Operation: "exchangeToken", Rule: trust.Read, ServedBy: rest.AnyServer, Handler: a.exchangeToken},
		{Operation: "createToken", Rule: trust.Manage, ServedBy: rest.AnyServer, Handler: a.createToken},
		{Operation: "listTokens", Rule: trust.Manage, ServedBy: rest.AnyServer, Handler: a.listTokens},
		{Operation: "revokeToken", Rule: trust.Manage, ServedBy: rest.AnyServer, Handler: a.revokeToken},
		{Operation: "readAudit", Rule: trust.Administer, ServedBy: rest.AnyServer, Handler: a.readAudit},

		// Secrets.
		{Operation: "listSecrets", Rule: trust.Submit, ServedBy: rest.AnyServer, Handler: a.listSecrets},
		{Operation: "setSecret", Rule: trust.Manage, ServedBy: rest.Leader, Handler: a.setSecret},
		{Operation: "deleteSecret", Rule: trust.Manage, ServedBy: rest.Leader, Handler: a.deleteSecret},
	}
}

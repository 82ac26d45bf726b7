// Package machineapi serves what a VM's start-up script calls before its agent
// joins. It is internal to Candor.
package machineapi

import (
	"net/http"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/provisioner"
	"github.com/candor-batch/candor/server/rest"
)

type api struct {
	machines     *provisioner.Reconciler
	agentProgram string // a path
}

// Routes declares the routes. Each checks for itself the token of an order of machines.
func Routes(machines *provisioner.Reconciler, agentProgram string) []rest.Route {
	a := api{machines, agentProgram}
	return []rest.Route{
		// Thousands of VMs may boot at once.
		{Operation: "downloadAgent", Rule: trust.Anyone, ServedBy: rest.Leader, Load: rest.LongLived, Handler: a.downloadAgent},
		{Operation: "reportSetup", Rule: trust.Anyone, ServedBy: rest.Leader, Handler: a.reportSetup},
	}
}

func (a api) downloadAgent(r *rest.Request) (any, error) {
	if err := a.machines.Authenticate(r.Context(), r.Token); err != nil {
		return nil, err
	}
	r.Writer.Header().Set("Content-Type", "application/octet-stream")
	http.ServeFile(r.Writer, r.Request, a.agentProgram)
	return rest.Written{}, nil
}

func (a api) reportSetup(r *rest.Request) (any, error) {
	if err := a.machines.Authenticate(r.Context(), r.Token); err != nil {
		return nil, err
	}
	var report provisioner.SetupReport
	if err := r.Decode(&report); err != nil {
		return nil, err
	}
	if err := checkReport(report); err != nil {
		return nil, err
	}
	return rest.Empty, a.machines.Report(r.Context(), r.Token, report)
}

func checkReport(report provisioner.SetupReport) error {
	if err := rest.CheckText("bootId", report.BootID, 64); err != nil {
		return err
	}
	if err := rest.CheckText("step", report.Step, 64); err != nil {
		return err
	}
	return rest.CheckText("error", report.Error, 4096)
}

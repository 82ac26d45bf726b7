package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/openapi/client"
)

// maxClockSkew is how far this machine's clock may be from the server's without a warning.
const maxClockSkew = 2 * time.Second

func (a *app) doctorCommand() *cobra.Command {
	var readyOnly bool
	cmd := a.withJSONFlag(a.command("doctor", "Check the database, disks, buckets, clocks, nodes and pools", func(ctx context.Context, _ []string) error {
		_, err := client.Read(a.api.CheckReadiness(ctx))
		if refusedAs(err, "UNAVAILABLE") {
			return a.printFindings([]model.Finding{brokenFinding("server", err)})
		}
		if err != nil || readyOnly {
			return err
		}
		findings, err := a.examineServer(ctx)
		if err != nil {
			return err
		}
		return a.printFindings(append(findings, a.examineCluster(ctx)...))
	}))
	cmd.Flags().BoolVar(&readyOnly, "ready", false, "only check that the server takes jobs, which needs no token")
	return cmd
}

// examineServer returns the server's own findings, and a warning if its clock differs from ours.
func (a *app) examineServer(ctx context.Context) ([]model.Finding, error) {
	began := time.Now()
	server, err := client.Decode[struct {
		Findings []model.Finding
		Time     time.Time
	}](a.api.Examine(ctx))
	if err != nil {
		return nil, err
	}
	skew := time.Since(server.Time).Abs()
	roundTrip := time.Since(began)
	if skew <= maxClockSkew+roundTrip {
		return server.Findings, nil
	}
	message := fmt.Sprintf("this machine and the server differ by %v", skew.Round(time.Second))
	return append(server.Findings, model.Finding{Subject: "clocks", Level: model.LevelWarning, Message: message}), nil
}

// examineCluster returns the findings about nodes and pools. A request that fails is a finding too.
func (a *app) examineCluster(ctx context.Context) []model.Finding {
	nodes, err := client.Decode[struct{ Nodes []model.Node }](a.api.ListNodes(ctx))
	if err != nil {
		return []model.Finding{brokenFinding("nodes", err)}
	}
	pools, err := client.Decode[struct{ Warnings []string }](a.api.ListQuotas(ctx))
	if err != nil {
		return []model.Finding{brokenFinding("pools", err)}
	}
	return view.ClusterFindings(nodes.Nodes, pools.Warnings)
}

func brokenFinding(subject string, err error) model.Finding {
	return model.Finding{Subject: subject, Level: model.LevelError, Message: err.Error()}
}

// printFindings prints the findings, and makes the command fail if any of them is an error.
func (a *app) printFindings(findings []model.Finding) error {
	var err error
	if a.json {
		err = a.printJSON(map[string]any{"findings": findings})
	} else {
		err = a.print(view.Findings(findings))
	}
	if err != nil {
		return err
	}
	if slices.ContainsFunc(findings, func(f model.Finding) bool { return f.Level == model.LevelError }) {
		return errReported
	}
	return nil
}

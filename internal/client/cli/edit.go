package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

// editCommand returns a command that sends the edit of the cluster file that its arguments stand for.
func (a *app) editCommand(use, short string, read func(args []string) (model.ClusterEdit, error)) *cobra.Command {
	return a.withJSONFlag(a.command(use, short, func(ctx context.Context, args []string) error {
		edit, err := read(args)
		if err != nil {
			return err
		}
		body, err := json.Marshal(edit)
		if err != nil {
			return err
		}
		return show(a, view.Edited)(a.api.EditClusterWithBody(ctx, fileContentType, bytes.NewReader(body)))
	}))
}

func (a *app) queueCommand() *cobra.Command {
	open := a.editCommand("open NAME", "Let a queue start jobs; a queue that is missing is made with the defaults", func(args []string) (model.ClusterEdit, error) {
		return model.ClusterEdit{OpenQueue: args[0]}, nil
	})
	shut := a.editCommand("close NAME", "Have a queue accept jobs, but start none", func(args []string) (model.ClusterEdit, error) {
		return model.ClusterEdit{CloseQueue: args[0]}, nil
	})
	cmd := commandGroup("queue", "Open or close a queue, or change its limits", open, shut, a.queueSetCommand())
	for _, member := range cmd.Commands() {
		member.ValidArgsFunction = a.completeFromCluster(queueNames)
	}
	return cmd
}

// queueFlags are the flags of "queue set".
type queueFlags struct {
	limits, noLimits, noNodeSelector []string
	maxRunDuration, nodes            string
	maxPriority                      int
	memoryPerCPU                     int64
}

func (a *app) queueSetCommand() *cobra.Command {
	var f queueFlags
	var cmd *cobra.Command
	cmd = a.editCommand("set NAME", "Change some rules of a queue, and leave the others", func(args []string) (model.ClusterEdit, error) {
		edit, err := f.edit(args[0], cmd.Flags().Changed)
		return model.ClusterEdit{SetQueue: edit}, err
	})
	cmd.Example = "  candor queue set gpu --limit cpus=64 --no-limit memoryMib --max-run-duration 2h"
	flags := cmd.Flags()
	flags.StringArrayVar(&f.limits, "limit", nil, "set a limit as `KEY=N`, where KEY is cpus, memoryMib or a kind of device")
	flags.StringArrayVar(&f.noLimits, "no-limit", nil, "drop the limit on this `KEY`")
	flags.StringVar(&f.maxRunDuration, "max-run-duration", "", "the time limit of its tasks, as a `duration` such as 90m or 2d; 0 for none")
	flags.StringVar(&f.nodes, "nodes", "", "the host `list` that its jobs keep to; '' for all nodes")
	flags.StringArrayVar(&f.noNodeSelector, "no-node-selector", nil, "drop this `KEY` from its nodeSelector")
	flags.IntVar(&f.maxPriority, "max-priority", 0, "the highest priority `N` that a non-admin's job gets, from 0 to 99")
	flags.Int64Var(&f.memoryPerCPU, "default-memory-mib-per-cpu", 0, "the `MiB` for each CPU of a job that gives no memory; 0 for no default")
	a.completeQueueFlags(cmd)
	return cmd
}

func (f queueFlags) edit(queue string, isGiven func(flag string) bool) (*model.QueueEdit, error) {
	limits, err := parseLimits(f.limits)
	if err != nil {
		return nil, err
	}
	edit := &model.QueueEdit{Name: queue, Limits: limits, NoLimits: f.noLimits, NoNodeSelector: f.noNodeSelector}
	if isGiven("nodes") {
		edit.Nodes = &f.nodes
	}
	if isGiven("max-run-duration") {
		limit, err := (&syntax.Node{Kind: syntax.Scalar, Text: f.maxRunDuration}).AsDuration()
		if err != nil {
			return nil, Usagef("--max-run-duration: %w", err)
		}
		edit.MaxRunDuration = new(model.Duration(limit))
	}
	if isGiven("max-priority") {
		edit.MaxPriority = &f.maxPriority
	}
	if isGiven("default-memory-mib-per-cpu") {
		edit.DefaultMemoryMiBPerCPU = &f.memoryPerCPU
	}
	namesKey := len(f.limits)+len(f.noLimits)+len(f.noNodeSelector) > 0
	if !namesKey && !slices.ContainsFunc([]string{"nodes", "max-run-duration", "max-priority", "default-memory-mib-per-cpu"}, isGiven) {
		return nil, Usagef("say what to change, with --limit, --no-limit, --max-run-duration, --max-priority, --default-memory-mib-per-cpu, --nodes or --no-node-selector")
	}
	return edit, nil
}

func parseLimits(pairs []string) (map[string]float64, error) {
	limits := map[string]float64{}
	for _, pair := range pairs {
		key, text, _ := strings.Cut(pair, "=")
		amount, isNumber := parseAmount(text)
		if key == "" || !isNumber {
			return nil, Usagef("--limit takes KEY=N with a plain number, such as cpus=64 or memoryMib=4096, not %q", pair)
		}
		if _, isRepeated := limits[key]; isRepeated {
			return nil, Usagef("--limit names %s twice", key)
		}
		limits[key] = amount
	}
	return limits, nil
}

func parseAmount(text string) (amount float64, isNumber bool) {
	amount, err := strconv.ParseFloat(text, 64)
	return amount, err == nil && !math.IsNaN(amount) && !math.IsInf(amount, 0)
}

func (a *app) quotaCommand() *cobra.Command {
	set := a.editCommand("set METRIC N", "Set a quota of the project in the location; one that is missing is made", func(args []string) (model.ClusterEdit, error) {
		limit, isNumber := parseAmount(args[1])
		if !isNumber {
			return model.ClusterEdit{}, Usagef("N must be a plain number, not %q", args[1])
		}
		return model.ClusterEdit{SetQuota: &model.QuotaEdit{Project: a.project, Location: a.location, Metric: args[0], Limit: limit}}, nil
	})
	set.Example = "  candor quota set CPUS 128 --project genomics"
	set.ValidArgsFunction = a.completeFromCluster(metricNames)
	return commandGroup("quota", "Set a quota", set)
}

func (a *app) reservationCommand() *cobra.Command {
	share := a.editCommand("share NAME PROJECT", "Let one more project use a reservation", func(args []string) (model.ClusterEdit, error) {
		return model.ClusterEdit{ShareReservation: &model.ReservationEdit{Name: args[0], Project: args[1]}}, nil
	})
	share.ValidArgsFunction = a.completeFromCluster(reservationNames, projectNames)
	return commandGroup("reservation", "Share a reservation", share)
}

func (a *app) projectCommand() *cobra.Command {
	allow := a.editCommand("allow NAME LIST [VALUE]", "Add an entry to one of a project's allow lists, or turn on a switch", func(args []string) (model.ClusterEdit, error) {
		edit := &model.AllowEdit{Project: args[0], List: args[1]}
		if len(args) > 2 {
			edit.Value = args[2]
		}
		return model.ClusterEdit{Allow: edit}, nil
	})
	allow.Example = "  candor project allow genomics buckets reads\n  candor project allow genomics containerRoot"
	allow.ValidArgsFunction = a.completeFromCluster(projectNames, allowFields)
	return commandGroup("project", "Allow a project's jobs to use something", allow)
}

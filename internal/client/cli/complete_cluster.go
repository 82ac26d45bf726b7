package cli

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/openapi/client"
)

// clusterNames picks the names that can stand in one place of a command.
type clusterNames func(model.ClusterConfig) []string

// completeFromCluster offers names of the cluster file, with one source for each argument in turn.
func (a *app) completeFromCluster(sources ...clusterNames) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(sources) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.offerFromCluster(cmd, typed, sources[len(args)])
	}
}

func (a *app) offerFromCluster(cmd *cobra.Command, typed string, source clusterNames) ([]string, cobra.ShellCompDirective) {
	return a.offer(cmd, typed, func(ctx context.Context) []string {
		config, _ := client.Decode[model.ClusterConfig](a.api.GetCluster(ctx))
		return slices.Compact(slices.Sorted(slices.Values(source(config))))
	})
}

// completeQueueFlags offers the keys that the named queue has.
func (a *app) completeQueueFlags(set *cobra.Command) {
	register := func(flag string, more cobra.ShellCompDirective, keys func(model.Queue) []string) {
		cobra.CheckErr(set.RegisterFlagCompletionFunc(flag, func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			names, directive := a.offerFromCluster(cmd, typed, func(config model.ClusterConfig) []string {
				at := slices.IndexFunc(config.Queues, func(q model.Queue) bool { return slices.Contains(args, q.Name) })
				if at < 0 {
					return keys(model.Queue{})
				}
				return keys(config.Queues[at])
			})
			return names, directive | more
		}))
	}
	register("limit", cobra.ShellCompDirectiveNoSpace, func(q model.Queue) (names []string) {
		for _, key := range slices.AppendSeq([]string{model.LimitCPUs, model.ResourceMemory}, maps.Keys(q.Limits)) {
			names = append(names, key+"=")
		}
		return names
	})
	register("no-limit", 0, func(q model.Queue) []string { return slices.Collect(maps.Keys(q.Limits)) })
	register("no-node-selector", 0, func(q model.Queue) []string { return slices.Collect(maps.Keys(q.NodeSelector)) })
	cobra.CheckErr(set.RegisterFlagCompletionFunc("max-run-duration", cobra.NoFileCompletions))
	cobra.CheckErr(set.RegisterFlagCompletionFunc("nodes", func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return a.offer(cmd, typed, a.nodeNames)
	}))
}

func queueNames(config model.ClusterConfig) (names []string) {
	for _, q := range config.Queues {
		names = append(names, q.Name)
	}
	return names
}

func metricNames(config model.ClusterConfig) []string {
	names := []string{"CPUS", "MEMORY_MIB"}
	for _, q := range config.Quotas {
		names = append(names, q.Metric)
	}
	return names
}

func reservationNames(config model.ClusterConfig) (names []string) {
	for _, r := range config.Reservations {
		names = append(names, r.Name)
	}
	return names
}

// projectNames lists the projects that the cluster file mentions. A project needs no entry of its own.
func projectNames(config model.ClusterConfig) []string {
	names := []string{"default"}
	for _, p := range config.Projects {
		names = append(names, p.Name)
	}
	for _, q := range config.Quotas {
		names = append(names, q.Project)
	}
	for _, r := range config.Reservations {
		names = append(names, r.Project)
		names = append(names, r.SharedWith...)
	}
	return names
}

func allowFields(model.ClusterConfig) []string { return model.AllowFields() }

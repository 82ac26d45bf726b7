package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/openapi/client"
)

// completeJobFlags completes the flags that describe a job. Only --upload and --output take names of files.
func (a *app) completeJobFlags(cmd *cobra.Command) {
	cobra.CheckErr(cmd.MarkFlagDirname("upload"))
	for _, flag := range []string{"cpus", "memory", "time", "tasks", "image", "env", "name", "request-id"} {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.NoFileCompletions))
	}
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("queue", func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return a.offerFromCluster(cmd, typed, queueNames)
	}))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("gpus", func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return a.offer(cmd, typed, a.gpuRequests)
	}))
}

// gpuRequests lists a request for one device of each kind that the nodes have.
func (a *app) gpuRequests(ctx context.Context) (requests []string) {
	list, _ := client.Decode[client.NodeList](a.api.ListNodes(ctx))
	for _, node := range list.Nodes {
		for _, device := range node.Devices {
			requests = append(requests, device.Resource+":1")
		}
	}
	slices.Sort(requests)
	return slices.Compact(requests)
}

package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/openapi/client"
)

// complete is offer for a command's next argument, if it takes one.
func (a *app) complete(cmd *cobra.Command, args []string, typed string, list func(context.Context) []string) ([]string, cobra.ShellCompDirective) {
	acceptsAnother := checkArgs(cmd, append(slices.Clone(args), "next")) == nil
	incomplete := checkArgs(cmd, args) != nil
	if !acceptsAnother && !incomplete {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.offer(cmd, typed, list)
}

// offer returns those of the server's names that begin with what was typed. If
// the server is down or slow it offers none, so as not to hold up the shell.
func (a *app) offer(cmd *cobra.Command, typed string, list func(context.Context) []string) ([]string, cobra.ShellCompDirective) {
	if err := a.connect(); err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), optionalRequestTimeout)
	defer cancel()
	if err := a.findProject(ctx); err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return slices.DeleteFunc(list(ctx), func(name string) bool {
		return !strings.HasPrefix(name, typed) || view.Escape(name) != name
	}), cobra.ShellCompDirectiveNoFileComp
}

func (a *app) completeJobs(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return a.complete(cmd, args, typed, func(ctx context.Context) (ids []string) {
		_ = a.listJobs(ctx, "", maxPage, func(job client.JobSummary) { ids = append(ids, view.JobID(job.Name)) }) // Completion shows no errors.
		return ids
	})
}

func (a *app) completeNodes(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return a.complete(cmd, args, typed, a.nodeNames)
}

func (a *app) nodeNames(ctx context.Context) (names []string) {
	list, _ := client.Decode[client.NodeList](a.api.ListNodes(ctx))
	for _, node := range list.Nodes {
		names = append(names, node.Name)
	}
	return names
}

// completeDevices offers a node, and then its devices that are set aside.
func (a *app) completeDevices(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return a.completeNodes(cmd, args, typed)
	}
	return a.complete(cmd, args, typed, func(ctx context.Context) (ids []string) {
		node, _ := client.Decode[client.Node](a.api.GetNode(ctx, args[0]))
		for _, device := range node.Devices {
			if device.SetAside {
				ids = append(ids, device.ID)
			}
		}
		return ids
	})
}

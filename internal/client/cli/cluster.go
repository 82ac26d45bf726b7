package cli

import (
	"bytes"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/openapi/client"
)

func (a *app) applyCommand() *cobra.Command {
	var files []string
	cmd := a.command("apply -f FILE", "Create or update what a cluster file names, all or nothing", func(ctx context.Context, _ []string) error {
		if len(files) != 1 {
			return Usagef("apply takes one file, as -f FILE")
		}
		data, err := a.readFile(files[0])
		if err != nil {
			return err
		}
		err = show(a, view.Changes)(a.api.ApplyClusterWithBody(ctx, fileContentType, bytes.NewReader(data)))
		return inFile(files[0], err)
	})
	// The flag is a list so that a second -f is refused. Otherwise it would silently replace the first.
	cmd.Flags().StringArrayVarP(&files, "file", "f", nil, "the cluster `file` (- for standard input)")
	return a.withJSONFlag(cmd)
}

func (a *app) removeCommand() *cobra.Command {
	kinds := []string{"queue", "quota", "reservation", "pool", "project", "issuer", "topic"}
	cmd := a.command("remove KIND NAME", "Remove one entry of the cluster file", func(ctx context.Context, args []string) error {
		kind := client.EntryKind(strings.TrimSuffix(strings.ToLower(args[0]), "s"))
		if !kind.Valid() {
			return Usagef("KIND is one of %s, not %q; for a job see `candor delete`, for a node `candor node remove`", strings.Join(kinds, ", "), args[0])
		}
		return show(a, view.Changes)(a.api.RemoveClusterEntry(ctx, client.RemoveRequest{Kind: kind, Name: args[1]}))
	})
	cmd.Long = cmd.Short + ".\n\nA quota's name is PROJECT/LOCATION/METRIC."
	cmd.ValidArgsFunction = func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return kinds, cobra.ShellCompDirectiveNoFileComp
	}
	return a.withJSONFlag(cmd)
}

func (a *app) clusterCommand() *cobra.Command {
	return a.withJSONFlag(a.command("cluster", "Print all that has been applied, as YAML that apply accepts", func(ctx context.Context, _ []string) error {
		return a.printDocument(a.api.GetCluster(ctx))
	}))
}

func (a *app) queuesCommand() *cobra.Command {
	var all bool
	cmd := a.command("queues", "List the queues, with their share, use and commonest blocker", func(ctx context.Context, _ []string) error {
		return show(a, view.Queues)(a.api.ListQueues(ctx, &client.ListQueuesParams{Hidden: optional(all)}))
	})
	cmd.Flags().BoolVarP(&all, "all", "A", false, "list the hidden queues too")
	return a.withJSONFlag(cmd)
}

func (a *app) quotasCommand() *cobra.Command {
	return a.withJSONFlag(a.command("quotas", "List the quotas: limit, in use, reserved but idle, and free", func(ctx context.Context, _ []string) error {
		return show(a, view.Quotas)(a.api.ListQuotas(ctx))
	}))
}

func (a *app) reservationsCommand() *cobra.Command {
	return a.withJSONFlag(a.command("reservations", "List the reservations, with the jobs that use them", func(ctx context.Context, _ []string) error {
		return show(a, view.Reservations)(a.api.ListReservations(ctx))
	}))
}

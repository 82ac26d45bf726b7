package cli

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/internal/spec/hostlist"
	"github.com/candor-batch/candor/openapi/client"
)

func (a *app) nodesCommand() *cobra.Command {
	return a.withJSONFlag(a.command("nodes", "List the nodes, with their use, devices and troubles", func(ctx context.Context, _ []string) error {
		return show(a, view.Nodes)(a.api.ListNodes(ctx))
	}))
}

func (a *app) nodeCommand() *cobra.Command {
	describe := a.withJSONFlag(a.command("describe NODE", "Show a node with its devices and history", func(ctx context.Context, args []string) error {
		return show(a, view.Node)(a.api.GetNode(ctx, args[0]))
	}))

	var reason string
	drain := a.nodeChange("drain NODES... --reason TEXT", "Give nodes no new tasks, and let those that run finish", func(ctx context.Context, node string) error {
		return a.sayNodeState(a.api.DrainNode(ctx, node, client.DrainRequest{Reason: reason}))
	})
	drain.Flags().StringVar(&reason, "reason", "", "why; the owners of waiting jobs are told")
	cobra.CheckErr(drain.MarkFlagRequired("reason"))

	resume := a.nodeChange("resume NODES...", "Let drained nodes take tasks again", func(ctx context.Context, node string) error {
		return a.sayNodeState(a.api.ResumeNode(ctx, node))
	})
	remove := a.nodeChange("remove NODES...", "Take nodes out of the cluster", func(ctx context.Context, node string) error {
		return a.sayDone(node + " is removed")(a.api.RemoveNode(ctx, node))
	})

	cmd := commandGroup("node", "Describe, drain, resume or remove a node", describe, drain, resume, remove)
	for _, member := range cmd.Commands() {
		member.ValidArgsFunction = a.completeNodes
	}
	return cmd
}

// maxNodes is the most nodes that one command may change. Each takes a request of its own.
const maxNodes = 10_000

// nodeChange returns a command that calls change for each node in its arguments, which are host lists.
func (a *app) nodeChange(use, short string, change func(ctx context.Context, node string) error) *cobra.Command {
	cmd := a.command(use, short, func(ctx context.Context, args []string) error {
		nodes, err := hostlist.Expand(strings.Join(args, ","), maxNodes)
		if err != nil {
			return Usagef("NODES must be a name or a host list such as 'gpu[01-04]': %w", err)
		}
		if len(nodes) == 0 || slices.ContainsFunc(nodes, isUnsafeSegment) {
			return Usagef("NODES cannot be %q", strings.Join(args, " "))
		}
		return forEach(nodes, func(node string) error { return change(ctx, node) })
	})
	cmd.Long = short + ".\n\nNODES is a name, or a host list such as 'gpu[01-04],login'."
	return cmd
}

func (a *app) deviceCommand() *cobra.Command {
	cmd := a.command("clear NODE DEVICE", "Put a device that was set aside back into use, or forget one that is missing", func(ctx context.Context, args []string) error {
		device := args[1]
		node, err := client.Decode[client.Node](a.api.ClearDevice(ctx, args[0], device))
		if err != nil {
			return err
		}
		result := "was missing, and is forgotten"
		if slices.ContainsFunc(node.Devices, func(d client.Device) bool { return d.ID == device }) {
			result = "is back in use"
		}
		a.screen.say(view.Escape(device + " on " + node.Name + " " + result))
		return nil
	})
	cmd.ValidArgsFunction = a.completeDevices
	return commandGroup("device", "Clear a device's fault", cmd)
}

func (a *app) sayNodeState(response *http.Response, err error) error {
	node, err := client.Decode[client.Node](response, err)
	if err != nil {
		return err
	}
	a.screen.say(view.NodeState(node))
	return nil
}

//go:build linux

package main

import (
	"cmp"
	"context"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/cmd/internal/program"
	"github.com/candor-batch/candor/internal/agent"
	"github.com/candor-batch/candor/internal/client/cli"
	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/internal/shared/sibling"
)

func agentCommand() *cobra.Command {
	var c agent.Config
	var node program.NodeFlags
	cmd := program.Agent.New()
	cmd.Example = "  candor agent --server https://batch.example.com --token \"$TOKEN\" --name gpu01 --label accelerator=h100"
	flags := cmd.Flags()
	flags.StringVar(&c.Server, "server", "", "the server's URL, or several with commas between")
	flags.StringVar(&c.Token, "token", "", "a token of the role agent; needed until the node has joined")
	flags.StringVar(&c.CAFile, "ca-file", "", "the certificates to trust for the server, in PEM")
	flags.StringVar(&c.Name, "name", "", "the node's name (default: the host's)")
	flags.StringVar(&c.DataDir, "data-dir", "", "where the node keeps its credential and spool (default "+string(datadir.Default())+"-agent/NAME)")
	flags.StringVar(&c.StorageDir, "storage-dir", "", "where this machine has the server's folder of the projects' own buckets, if they share it")
	disks := flags.StringArray("disk", nil, "where the disk with a volume's deviceName is mounted, as `NAME=DIR`; for VMs")
	flags.StringVar(&c.GPUs.Type, "gpu-type", "", "the resource of the node's NVIDIA GPUs, whatever they call themselves; for VMs")
	flags.IntVar(&c.GPUs.Assumed, "assume-gpus", 0, "offer this many GPUs of --gpu-type without asking their driver; for VMs")
	flags.StringVar(&c.ResetScript, "reset-script", "", "let the server clear the machine between jobs, and blank its disks with this program; for VMs")
	flags.AddFlagSet(node.FlagSet())
	return program.Daemon(cmd, func(ctx context.Context, logger *slog.Logger) (err error) {
		if c.Server == "" {
			return cli.Usagef("--server is missing")
		}
		if err := describeNode(&c, node); err != nil {
			return err
		}
		c.Disks, err = program.Pairs("disk", "NAME=DIR", *disks)
		if err != nil {
			return err
		}
		host, _ := os.Hostname() // If this fails, the agent's own check asks for --name.
		c.Name = cmp.Or(c.Name, host)
		c.Logger = logger
		c.DataDir = cmp.Or(c.DataDir, (datadir.Default() + "-agent").Path(c.Name))
		// A server starts its local node through a file descriptor, whose number `ps` would show as the name.
		_ = os.WriteFile("/proc/self/comm", []byte(sibling.Agent), 0)
		return agent.Run(ctx, c)
	})
}

// describeNode copies the values of a node's flags into c.
func describeNode(c *agent.Config, node program.NodeFlags) (err error) {
	c.CPUs = node.CPUs
	c.MemoryMiB = node.MemoryMiB
	c.Address = node.Address
	c.TaskUser = node.TaskUser
	c.EnforceMemory = node.EnforceMemory
	c.DeviceProbe = node.DeviceProbe
	c.DeviceProbeInterval = node.DeviceProbeInterval
	c.FaultCodesFile = node.FaultCodesFile
	c.Labels, err = program.Pairs("label", "KEY=VALUE", node.Labels)
	if err != nil {
		return err
	}
	c.Buckets, err = program.Pairs("bucket", "NAME=DIR", node.Buckets)
	return err
}

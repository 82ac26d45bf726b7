//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/cmd/internal/program"
	"github.com/candor-batch/candor/internal/agent"
	"github.com/candor-batch/candor/internal/agent/pod"
	"github.com/candor-batch/candor/internal/shared/podproto"
)

// podCommand is what the containers of a Kubernetes pool's pods run.
func podCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "pod", Short: "Run one container of a pool's pod", Hidden: true}
	c := agent.Config{DataDir: podproto.Dir + "/agent"}
	flags := cmd.Flags()
	flags.StringVar(&c.Server, "server", "", "the server's URL")
	flags.StringVar(&c.Token, "token", "", "the pod's token")
	flags.StringVar(&c.CAFile, "ca-file", "", "the certificates to trust for the server, in PEM")
	flags.StringVar(&c.Name, "name", "", "the pod's name")
	sidecar := flags.Int("sidecar", -1, "be this sidecar, not the agent")
	return program.Daemon(cmd, func(ctx context.Context, logger *slog.Logger) error {
		if *sidecar >= 0 {
			return pod.Serve(ctx, *sidecar)
		}
		var layout podproto.Config
		if err := json.Unmarshal([]byte(os.Getenv(podproto.ConfigVariable)), &layout); err != nil {
			return fmt.Errorf("%s: %w", podproto.ConfigVariable, err)
		}
		ownPod, ctx, err := pod.Open(ctx, layout)
		if err != nil {
			return err
		}
		size := layout.Size()
		c.Pod = ownPod
		c.CPUs = float64(size.CPUMilli) / 1000
		c.MemoryMiB = size.MemoryMiB
		c.Logger = logger
		return agent.Run(ctx, c)
	})
}

//go:build linux

package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/agent"
	"github.com/candor-batch/candor/internal/shared/datadir"
)

// unattendedCommand is how a server deals with the tasks of its local node while no agent runs.
func unattendedCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "unattended", Short: "Deal with the tasks that an agent has left in its data folder", Hidden: true}
	cmd.AddCommand(&cobra.Command{
		Use: "node DIR", Short: "Print the name of their node, if there are any", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), agent.BusyNode(cmd.Context(), datadir.Dir(args[0])))
			return err
		},
	})
	cmd.AddCommand(&cobra.Command{
		Use: "stop DIR", Short: "Stop them", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return agent.StopTasks(cmd.Context(), datadir.Dir(args[0]))
		},
	})
	return cmd
}

//go:build linux

package main

import (
	"context"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/cmd/internal/program"
	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/server"
)

func restoreCommand() *cobra.Command {
	var c server.Config
	cmd := program.Restore.New()
	cmd.Flags().StringVar((*string)(&c.DataDir), "data-dir", string(datadir.Default()), "the data folder")
	cmd.Flags().StringVar(&c.DatabaseURL, "database-url", "", "an empty database to use in place of the data folder's")
	withoutKey := cmd.Flags().Bool("without-key", false, "go on though the secrets cannot be read")
	program.Daemon(cmd, func(ctx context.Context, logger *slog.Logger) error {
		c.SecretKey = strings.TrimSpace(os.Getenv("CANDOR_SECRET_KEY"))
		err := server.Restore(ctx, c, cmd.Flags().Arg(0), *withoutKey)
		if err == nil {
			logger.Info("restored; `candor serve` on this folder takes it from here", "data", c.DataDir)
		}
		return err
	}).Args = cobra.ExactArgs(1)
	return cmd
}
